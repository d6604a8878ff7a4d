"""The controls that several tabs share: the filters for site, funcloc and period, and the pages of a long table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import gradio as gr
import pandas as pd

from ui.app.context import RequestContext
from ui.app.wiring import Trigger, Updates, Wiring

AGES = ("7d", "30d", "90d", "1y")
YEARS = 12
FUNCLOCS = 300
"""So many of the busiest are offered. Any other can be typed."""


def dropdown(wiring: Wiring, name: str, label: str, **options: Any) -> gr.Dropdown:
    """Return a labelled dropdown that starts blank.

    Only the user sets it, so `change` means a choice. `input` also fires on leaving it.
    """
    return wiring.label(gr.Dropdown([""], value="", elem_id=name, **options), label=label)


def site_filter(wiring: Wiring, tab: str) -> gr.Dropdown:
    return dropdown(wiring, f"{tab}-site", "filter.site", filterable=False, visible=False)


def site_choices(context: RequestContext) -> Any:
    """Return the update that fills the site filter, and hides it if there is only one site."""
    choices = [(context.words("filter.all_sites"), ""), *((name, name) for name in context.tenants if name)]
    return gr.update(choices=choices, visible=len(context.tenants) > 1)


class Filters:
    def __init__(self, wiring: Wiring, tab: str, funcloc_label: str, entering: Sequence[Trigger]) -> None:
        with gr.Row(elem_classes="filters"):
            self.site = site_filter(wiring, tab)
            self.funcloc = dropdown(wiring, f"{tab}-funcloc", funcloc_label, allow_custom_value=True)
            self.period = dropdown(wiring, f"{tab}-period", "filter.period", filterable=False)
        self.components = [self.site, self.funcloc, self.period]
        self.changed = [component.change for component in self.components]
        wiring.on([*entering, self.site.change], self.offer, [self.site], self.components)

    def offer(self, context: RequestContext, site: str | None) -> Updates:
        """Fill the filters from the user's view of the store, so that no choice is in the page that everybody gets."""
        t, busiest = context.words, sorted(context.timelines.funclocs(tenant=site or None).index[:FUNCLOCS])
        spans = [range(tenant.first.year, tenant.latest.year + 1) for tenant in context.store.info().tenants]
        years = sorted({str(year) for span in spans for year in span}, reverse=True)[:YEARS]
        periods = [(t("filter.any_time"), ""), *((t(f"filter.{age}"), age) for age in AGES), *years]
        return {
            self.site: site_choices(context),
            self.funcloc: gr.update(choices=[(t("filter.anywhere"), ""), *busiest], visible=bool(busiest or site)),
            self.period: gr.update(choices=periods),
        }


def scope(site: str | None, funcloc: str | None, period: str | None) -> dict[str, Any]:
    """Return the filters' values as keyword arguments for a store."""
    since, until = (f"{period}-01-01", f"{period}-12-31") if period and period.isdigit() else (period or None, None)
    return {"tenant": site or None, "funcloc": funcloc or "", "since": since, "until": until}


ROWS = 15


@dataclass(frozen=True)
class Page:
    frame: pd.DataFrame
    number: int
    first: int
    total: int

    @classmethod
    def of(cls, table: pd.DataFrame, number: int | str = 0, size: int = ROWS) -> Self:
        """Return one page of a table. A number beyond its end gives the last, since the table may have shrunk."""
        number = max(0, min(int(number), math.ceil(len(table) / size) - 1))
        return cls(table.iloc[number * size : (number + 1) * size], number, number * size, len(table))

    @property
    def rows(self) -> list[dict[Any, Any]]:
        return self.frame.to_dict("records")

    @property
    def last(self) -> int:
        return self.first + len(self.frame)
