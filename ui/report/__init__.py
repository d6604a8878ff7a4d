"""The sheet for the morning meeting, as a workbook or as one printable page."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from recommender import InputError
from recommender.folders import write_text
from recommender.logs.write import Output, check_replaceable, write_workbook
from ui.charts import Bars
from ui.translation import Translator

if TYPE_CHECKING:
    from recommender.cases.report import Report

WORST = 10
"""So many of the equipment stand on the page. The workbook has all."""
SURE = 0.9
"""A step whose link has less confidence is shown with it."""
AGES_IN_DAYS = (0, 2, 7, 30, 90)
"""Where the bars of the chart of ages start."""

_COLUMNS = {
    "new": ["datetime", "equipment", "text", "state", "occurrence", "last_step", "record_id"],
    "fixed": ["fixed", "equipment", "text", "fix", "fix_confidence", "hours_to_fix", "record_id"],
    "open": ["state", "age_days", "equipment", "text", "last_step", "last_step_time", "last_step_confidence",
             "to_review", "occurrence", "datetime", "funcloc", "record_id"],
    "recurring": ["equipment", "text", "count", "days_between", "open", "first", "last", "last_fix", "record_ids"],
    "equipment": ["equipment", "problems", "open", "repeats", "days_between", "hours_to_fix", "last"],
}  # fmt: skip
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class MorningReport:
    report: "Report"
    words: Translator
    filters: list[str]
    """The tenant, funcloc and craft that it is limited to."""
    limit: int | None = None
    """The most rows in each of the page's lists."""

    def write(self, path: Path) -> None:
        if path.suffix.lower() == ".xlsx":
            write_workbook(self.sheets(), path)
        else:
            write_text(path, self.page())

    def page(self) -> str:
        report = self.report
        tables = self.tables
        ages = pd.cut(report.open["age_days"], [*AGES_IN_DAYS, float("inf")], right=False).value_counts(sort=False)
        return _TEMPLATES.get_template("page.html").render(
            t=self.words,
            report=report,
            filters=self.filters,
            sure=SURE,
            sites=len(self._tenants) > 1,
            rows={name: _rows(table.iloc[: self.limit]) for name, table in tables.items()},
            worst=_rows(report.equipment[report.equipment["problems"] > 1].head(WORST)),
            states=report.open["state"].value_counts(),
            weeks=_rows(report.weeks),
            week_bars=Bars.of([*report.weeks["reported"], *report.weeks["fixed"]]),
            ages=AGES_IN_DAYS,
            age_bars=Bars.of(ages),
        )

    def sheets(self) -> dict[str, pd.DataFrame]:
        t, report, site = self.words, self.report, ["tenant_id"] * (len(self._tenants) > 1)
        tables = self.tables
        about = {"as_of": report.as_of, "new_since": report.new_since, "filters": ", ".join(self.filters)}
        about |= {name: len(tables[name]) for name in ("new", "fixed", "open", "recurring")}
        about["made_by"] = "solution-recommender report"
        overview = pd.DataFrame({t("report.title"): [t(f"report.{name}") for name in about], "": list(about.values())})
        return {t("report.overview"): overview} | {
            t(f"report.{name}"): self._worded(tables[name][[*site, *columns]]) for name, columns in _COLUMNS.items()
        }

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables to show. Of the unresolved problems, those that nobody has acted on come first, newest on top."""
        unresolved = self.report.open.sort_values(["state", "datetime"], ascending=[True, False])
        return {name: getattr(self.report, name) for name in _COLUMNS} | {"open": unresolved}

    @property
    def _tenants(self) -> set[str]:
        return {name for table in _COLUMNS for name in getattr(self.report, table)["tenant_id"]}

    def _worded(self, table: pd.DataFrame) -> pd.DataFrame:
        t = self.words
        wordings = {
            "state": lambda state: t(f"state.{state}"),
            "to_review": lambda doubt: t("report.perhaps_fixed") * doubt,
            "record_ids": ", ".join,
        }
        table = table.assign(**{name: table[name].map(word) for name, word in wordings.items() if name in table})
        return table.rename(columns=lambda name: t(f"column.{name}"))


def check_output(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (".xlsx", ".html", ".htm"):
        raise InputError("Cannot tell which format {path} should have. End its name in .xlsx or .html.", path=path)
    check_replaceable(path, Output.REPORT, overwrite=overwrite)


def _rows(table: pd.DataFrame) -> list[dict]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
