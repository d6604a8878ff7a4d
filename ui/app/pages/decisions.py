"""Making decisions on any page, and the page that lists them and the marks, to take them back."""

import json
from typing import Any

import pandas as pd

from ui.app.context import Action, Notice, RequestContext, View


def show(context: RequestContext) -> View:
    marks = context.store.marks(tenant=context.site).rename(columns={"solution_id": "record_id", "mark": "verdict"})
    decisions = context.store.decisions(tenant=context.site)
    both = pd.concat([decisions, marks], ignore_index=True).sort_values("decided", ascending=False, kind="stable")
    return View(context.render("decisions", rows=context.paged(both)), filters={"site": "filter.site"})


def decide(context: RequestContext, data: dict[str, Any]) -> Notice:
    """Store the verdict that a button or a list names, unless the record was decided on since the page was drawn."""
    decision_id = context.store.decide(
        data["id"],
        data.get("verdict") or data["value"],
        json.loads(data.get("problems", "[]")),
        tenant=data["tenant"],
        by=context.caller.by,
        seen=data["seen"],
    )
    context.session.decided.append(decision_id)
    return Notice(context.words("decisions.stored", id=data["id"]), undo=decision_id)


def undo(context: RequestContext, data: dict[str, Any]) -> Notice:
    context.session.forget(data["id"])
    context.store.undo(data["id"])
    return Notice(context.words("decisions.undone"))


def cancel(context: RequestContext, data: dict[str, Any]) -> None:
    for job in context.session.jobs:
        if job.id == data["id"]:
            job.cancel()


ACTIONS: dict[str, Action] = {"decide": decide, "undo": undo, "cancel": cancel}
