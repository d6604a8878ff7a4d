"""The board: the morning report, live."""

from datetime import timedelta
from typing import Any

import pandas as pd

from recommender.sync.status import Status
from ui.app.context import Action, Plot, RequestContext, View
from ui.app.filters import NEWS_HOURS
from ui.report import SURE, WORST, MorningReport
from ui.translation import Translator

REFRESH_SECONDS = 30
SUGGESTED, MAX_DRAFT = 3, 2000
FILTERS = {"site": "filter.site", "funcloc": "filter.funcloc", "craft": "field.craft", "news": "filter.news"}
COLOURS = ("#c9781a", "#3d9a6a")


def morning_report(context: RequestContext) -> MorningReport:
    """Return the report that the board shows at this address, and so the one that it downloads."""
    funcloc, craft = context.params.get("funcloc", ""), context.params.get("craft", "")
    looks_back = timedelta(hours=NEWS_HOURS.get(context.params.get("news", ""), NEWS_HOURS[""]))
    new_since = context.casebook.as_of(tenant=context.site) - looks_back
    report = context.store.report(tenant=context.site, funcloc=funcloc, craft=craft, new_since=new_since)
    return MorningReport(report, context.words, [each for each in (context.site, funcloc, craft) if each])


def show(context: RequestContext) -> View:
    status = Status.of(context.store.folder)
    if not context.tenants:
        return View(
            context.render("arrivals", status=status)
            + context.render("empty", key="search.empty", refresh=REFRESH_SECONDS)
        )
    sheet = morning_report(context)
    report = sheet.report
    tables = sheet.tables | {"equipment": report.equipment[report.equipment["problems"] > 1].head(WORST)}
    rows = {name: context.paged(table, name) for name, table in tables.items()}
    states = report.open["state"].value_counts()
    draft, funcloc = context.session.entry, context.params.get("funcloc", "")
    suggestions = draft and context.store.suggest(draft, tenant=context.site, funcloc=funcloc, k=SUGGESTED)
    live = {"status": status, "draft": draft, "suggestions": suggestions, "refresh": REFRESH_SECONDS}
    main = context.render("board", report=report, rows=rows, states=states, sure=SURE, **live)
    return View(main, _weeks(context.words, report.weeks), context.render("board_rest", rows=rows), FILTERS)


def suggest(context: RequestContext, data: dict[str, Any]) -> None:
    context.session.entry = data["form"]["text"].strip()[:MAX_DRAFT]


ACTIONS: dict[str, Action] = {"suggest": suggest}


def _weeks(t: Translator, weeks: pd.DataFrame) -> Plot:
    labels = [t.day(week, "MMMd") for week in weeks["week"]]
    lines = {t("report.reported"): weeks["reported"], t("state.fixed"): weeks["fixed"]}
    points = [(*point, name) for name, counts in lines.items() for point in zip(labels, counts, strict=True)]
    table = pd.DataFrame(points, columns=[t("board.week"), t("timeline.problems"), " "])
    options: dict[str, Any] = {
        "sort": labels,
        "color_map": dict(zip(lines, COLOURS, strict=True)),
        "x_label_angle": -45,
    }
    options["y_lim"] = [0, max(int(count) for _, count, _ in points) + 1]
    return Plot("line", t("report.per_week"), table, options)
