"""The Timeline tab: one funcloc's problems and solutions, and what is open or recurs."""

from typing import Any, cast

import gradio as gr
import pandas as pd

from ui.app.context import RequestContext
from ui.app.controls import Filters, Page, scope
from ui.app.wiring import Updates, Wiring, panel
from ui.charts import TimeAxis

PLOTTED = 30
"""Problems in the plot. With more, their marks would run together on a tablet."""
REPORTED = 5000
"""Of more problems, the open and recurring ones take a second to count, so that waits until they are asked for."""
SOLUTIONS = 5
"""Shown for one problem."""


class TimelineTab:
    def __init__(self, wiring: Wiring, tab: gr.Tab) -> None:
        self.filters = Filters(wiring, "timeline", "filter.funcloc", [tab.select])
        self.view = panel("timeline")
        filters = self.filters.components
        wiring.on([tab.select, *self.filters.changed], self.show, filters, [self.view])
        wiring.actions(self.view, {"page": self.page, "go": self.go}, filters, [self.filters.funcloc, self.view])

    def go(self, context: RequestContext, data: dict[str, str], site: str, funcloc: str, period: str) -> Updates:
        """Go to a funcloc by setting the filter, whose change redraws the tab. If it is set already, redraw now."""
        if data["funcloc"] == funcloc:
            return self.show(context, site, funcloc, period)
        return {self.filters.funcloc: data["funcloc"]}

    def page(self, context: RequestContext, data: dict[str, str], *filters: Any) -> Updates:
        return self.show(context, *filters, table=data["table"], number=data["page"])

    def show(self, context: RequestContext, *filters: Any, table: str = "history", number: str = "0") -> Updates:
        where = scope(*filters)
        timeline = context.timelines.timeline(**where)
        problems, solutions = timeline.problems, timeline.solutions
        alone = solutions[solutions["linked_to"] == ""]
        tables = {"history": problems, "open": None, "recurring": None, "alone": alone}
        if len(problems) <= REPORTED or tables[table] is None:
            report = context.store.report(**where)
            tables |= {"open": report.open.sort_values("datetime", ascending=False), "recurring": report.recurring}
        page = Page.of(cast(pd.DataFrame, tables[table]), number)
        start = page.first // PLOTTED * PLOTTED if table == "history" else 0
        view = context.render(
            "timeline",
            funcloc=where["funcloc"],
            counts={name: None if rows is None else len(rows) for name, rows in tables.items()},
            table=table,
            page=page,
            chains=_chains(page.frame, solutions) if table == "history" else [],
            most=SOLUTIONS,
            plot=_plot(problems[start : start + PLOTTED], solutions, alone, whole=len(problems) <= PLOTTED),
        )
        return {self.view: view}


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
