"""The page that answers: what fixed this before?"""

import json
from typing import Any

from ui.app.context import Action, Notice, RequestContext, View
from ui.app.filters import scope

FIXES, MOST_FIXES = 5, 30
EXAMPLES = 4
EXAMPLE_LENGTH = (15, 70)
FILTERS = {"site": "filter.site", "funcloc": "filter.near", "period": "filter.period"}


def show(context: RequestContext) -> View:
    if not context.tenants:
        return View(context.render("empty", key="search.empty"))
    if not context.query:
        return View(context.render("search_start", examples=examples(context)), filters=FILTERS)
    k = min(max(context.number("k"), FIXES), MOST_FIXES)
    answer = context.store.search(context.query, **scope(context), k=k)
    more = k + FIXES if len(answer.results) == k < MOST_FIXES else 0
    return View(context.render("search", answer=answer, more=more), filters=FILTERS)


def examples(context: RequestContext) -> list[str]:
    """Return queries to try: the latest solved problems of the busiest funclocs, and the busiest funcloc itself."""
    problems = context.casebook.timeline(tenant=context.site).problems
    busiest = context.casebook.counts("funcloc", tenant=context.site)
    fitting = problems[(problems["state"] == "fixed") & problems["text"].str.len().between(*EXAMPLE_LENGTH)]
    fitting = fitting.drop_duplicates("funcloc") if len(busiest) >= EXAMPLES else fitting
    fitting = fitting.sort_values("funcloc", key=lambda funclocs: -funclocs.map(busiest).astype(float), kind="stable")
    return [*fitting["text"].drop_duplicates()[:EXAMPLES], *busiest.index[:1]]


def helped(context: RequestContext, data: dict[str, Any]) -> Notice:
    session, tenant = context.session, data["tenant"]
    mark_id = context.store.mark(data["id"], "helped", tenant=tenant, by=context.caller.by, voter=session.browser)
    session.helped[tenant, data["id"]] = mark_id
    return Notice(context.words("decisions.stored", id=data["id"]), undo=mark_id)


def discourage(context: RequestContext, data: dict[str, Any]) -> Notice:
    mark_id = context.store.mark(data["id"], "discouraged", tenant=data["tenant"], by=context.caller.by)
    return Notice(context.words("search.moved"), undo=mark_id)


def recommend(context: RequestContext, data: dict[str, Any]) -> Notice:
    """Clear the "do not recommend" mark from each use of a fix that has it."""
    for tenant, record_id in json.loads(data["marked"]):
        context.store.mark(record_id, "cleared", tenant=tenant, by=context.caller.by)
    return Notice(context.words("decisions.stored", id=data["id"]))


ACTIONS: dict[str, Action] = {"helped": helped, "discourage": discourage, "recommend": recommend}
