"""The filters for site, funcloc and period."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from ui.app.visit import Visit
from ui.app.wiring import Trigger, Updates, Wiring

AGES = ("7d", "30d", "90d", "1y")
YEARS = 12
FUNCLOCS = 300
"""So many of the busiest are offered. Any other can be typed."""


def dropdown(wiring: Wiring, name: str, label: str, **options: Any) -> gr.Dropdown:
    """It starts blank and only the visitor sets it, so `change` means a choice. `input` also fires on leaving it."""
    return wiring.label(gr.Dropdown([""], value="", elem_id=name, **options), label=label)


def site_filter(wiring: Wiring, tab: str) -> gr.Dropdown:
    return dropdown(wiring, f"{tab}-site", "filter.site", filterable=False, visible=False)


def site_choices(visit: Visit) -> Any:
    """One site needs no filter."""
    choices = [(visit.words("filter.all_sites"), ""), *((name, name) for name in visit.tenants if name)]
    return gr.update(choices=choices, visible=len(visit.tenants) > 1)


class Filters:
    def __init__(self, wiring: Wiring, tab: str, funcloc_label: str, entering: Sequence[Trigger]) -> None:
        with gr.Row(elem_classes="filters"):
            self.site = site_filter(wiring, tab)
            self.funcloc = dropdown(wiring, f"{tab}-funcloc", funcloc_label, allow_custom_value=True)
            self.period = dropdown(wiring, f"{tab}-period", "filter.period", filterable=False)
        self.components = [self.site, self.funcloc, self.period]
        self.changed = [component.change for component in self.components]
        wiring.on([*entering, self.site.change], self.offer, [self.site], self.components)

    def offer(self, visit: Visit, site: str | None) -> Updates:
        """The choices come from the visitor's view, so none of them is in the page that everybody gets."""
        t, busiest = visit.words, sorted(visit.timelines.funclocs(tenant=site or None).index[:FUNCLOCS])
        spans = [range(tenant.first.year, tenant.latest.year + 1) for tenant in visit.store.info().tenants]
        years = sorted({str(year) for span in spans for year in span}, reverse=True)[:YEARS]
        periods = [(t("filter.any_time"), ""), *((t(f"filter.{age}"), age) for age in AGES), *years]
        return {
            self.site: site_choices(visit),
            self.funcloc: gr.update(choices=[(t("filter.anywhere"), ""), *busiest], visible=bool(busiest or site)),
            self.period: gr.update(choices=periods),
        }


def scope(site: str | None, funcloc: str | None, period: str | None) -> dict[str, Any]:
    """The filters' values as arguments for a store."""
    since, until = (f"{period}-01-01", f"{period}-12-31") if period and period.isdigit() else (period or None, None)
    return {"tenant": site or None, "funcloc": funcloc or "", "since": since, "until": until}
