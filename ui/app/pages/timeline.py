"""The history of some equipment: its problems with their steps, and what else was logged there."""

from typing import Any

import pandas as pd

from ui.app.context import RequestContext, View
from ui.app.filters import scope
from ui.charts import TimeAxis

PLOTTED = 30
"""Problems in the plot. With more, their marks would run together on a tablet."""
SOLUTIONS = 5
"""Shown for one problem. Its case has the others."""
FILTERS = {"site": "filter.site", "funcloc": "filter.funcloc", "period": "filter.period"}


def show(context: RequestContext) -> View:
    timeline = context.casebook.timeline(**scope(context))
    problems, solutions = timeline.problems, timeline.solutions
    alone = solutions[solutions["linked_to"] == ""]
    unresolved = problems[problems["state"] != "fixed"]
    tables = {"history": problems, "open": unresolved, "alone": alone, "information": timeline.information}
    counts = {name: len(rows) for name, rows in tables.items()}
    if not any(counts.values()):
        return View(context.render("empty", key="timeline.empty"), filters=FILTERS)
    table = context.params.get("table", "")
    table = table if table in tables else next(name for name, count in counts.items() if count)
    rows = context.paged(tables[table])
    start = rows.first // PLOTTED * PLOTTED if table == "history" else 0
    page = context.render(
        "timeline",
        counts=counts,
        table=table,
        rows=rows,
        chains=_chains(rows.frame, solutions) if table in ("history", "open") else None,
        most=SOLUTIONS,
        plot=_plot(problems[start : start + PLOTTED], solutions, alone, whole=len(problems) <= PLOTTED),
    )
    return View(page, filters=FILTERS)


def _chains(problems: pd.DataFrame, solutions: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return each problem as a dict, with its `solutions` in their order."""
    theirs: dict[tuple[str, str], list[dict[Any, Any]]] = {}
    for solution in solutions[solutions["linked_to"].isin(problems["record_id"])][::-1].to_dict("records"):
        theirs.setdefault((solution["tenant_id"], solution["linked_to"]), []).append(solution)
    rows = problems.to_dict("records")
    return [row | {"solutions": theirs.get((row["tenant_id"], row["record_id"]), [])} for row in rows]


def _plot(problems: pd.DataFrame, solutions: pd.DataFrame, alone: pd.DataFrame, whole: bool) -> dict[str, Any] | None:
    if not whole:
        alone = alone[alone["datetime"].between(problems["datetime"].min(), problems["datetime"].max())]
    chains, loose = _chains(problems, solutions), alone.head(PLOTTED).to_dict("records")
    marks = [*chains, *(solution for chain in chains for solution in chain["solutions"][:SOLUTIONS]), *loose]
    if not marks:
        return None
    times = pd.Series([mark["datetime"] for mark in marks])
    return {"chains": chains, "alone": loose, "axis": TimeAxis.over(times), "span": (times.min(), times.max())}
