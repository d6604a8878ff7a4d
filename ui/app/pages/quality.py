"""The page of audits, held-out scores, and what has been learnt."""

from typing import Any

import pandas as pd

from recommender.review.results import HeldOut
from ui.app.context import Action, Notice, Plot, RequestContext, View
from ui.app.jobs import Job
from ui.charts import Bars

SIZES = (30, 100, 300)
SITES = 6
"""The most tenants whose priors or precision are shown at once. The filter reaches the others."""


def show(context: RequestContext) -> View:
    session, store, site = context.session, context.store, context.site
    if context.arrived or not session.measuring:
        session.measuring = Job("measuring", lambda progress: store.held_out(tenant=site))
    measuring, scores = session.measuring.running, session.measuring.result
    priors = filter(None, map(store.habits, [site] if site else context.tenants[:SITES]))
    return View(
        _audits(context) + context.render("held_out", job=session.measuring, measuring=measuring, scores=scores),
        _curve(context, scores) if scores and scores.curve else None,
        context.render("habits", habits=[(each, Bars.of([100 * share for share in each.delays])) for each in priors]),
        {"site": "filter.site"},
    )


def _audits(context: RequestContext) -> str:
    """Render the audit that the address names, or else the latest, and the list of all."""
    audits = context.store.audits(tenant=context.site)
    audit = next((each for each in audits if each.audit_id == context.params.get("audit")), next(iter(audits), None))
    items, asked = audit.items if audit else (), None
    if audit and not context.caller.writing.store.read_only:
        with context.sessions.assigning(context.session, "audit") as taken:
            free = (item for item in items if not item.answer and (audit.audit_id, item.item_id) not in taken)
            if asked := next(free, None):
                context.session.claim("audit", (audit.audit_id, asked.item_id))
    answered = {item.item_id: item for item in items if item.answer}
    own = (item for audit_id, item in reversed(context.session.audited) if audit and audit_id == audit.audit_id)
    return context.render(
        "audit",
        audits=audits,
        audit=audit,
        asked=asked,
        answered=list(answered.values()),
        last=next((answered[item] for item in own if item in answered), None),
        uncovered=[name for name in context.tenants if audit and name not in audit.tenants and not context.site],
        most=SITES,
        sizes=SIZES,
    )


def _curve(context: RequestContext, scores: HeldOut) -> Plot:
    t = context.words
    points = [(round(100 * point.coverage), round(100 * point.precision)) for point in scores.curve]
    table = pd.DataFrame(points, columns=[t("held_out.coverage_axis"), t("held_out.precision_axis")])
    lowest = min(precision for _, precision in points) // 10 * 10
    options = {"x_lim": [0, 100], "y_lim": [min(lowest, 90), 100]}
    return Plot("line", t("held_out.curve"), table.drop_duplicates(table.columns[0]), options)


def draw(context: RequestContext, data: dict[str, Any]) -> Notice:
    audit = context.store.draw_audit(int(data["form"]["size"]), tenant=context.site)
    return Notice(context.words("audit.drew", n=len(audit.items)))


def answer(context: RequestContext, data: dict[str, Any]) -> Notice | None:
    answers = {data["id"]: data["answer"] or None}
    audit = context.store.answer_audit(data["audit"], answers, by=context.caller.by, replace=False)
    context.session.audited.append((data["audit"], data["id"]))
    if any(item.overruled for item in audit.items if item.item_id == data["id"]):
        return Notice(context.words("audit.overruled"), "warn")
    return None


ACTIONS: dict[str, Action] = {"draw": draw, "answer": answer}
