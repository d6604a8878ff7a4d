"""The filters for site, funcloc and period."""

from typing import Any

import gradio as gr

from ui.app.visit import Visit
from ui.app.wiring import Updates, Wiring

AGES = ("7d", "30d", "90d", "1y")
YEARS = 12
FUNCLOCS = 300
"""So many of the busiest are offered. Any other can be typed."""


def site_filter(wiring: Wiring, name: str) -> gr.Dropdown:
    return wiring.label(gr.Dropdown(filterable=False, visible=False, elem_id=f"{name}-site"), label="filter.site")


def site_choices(visit: Visit, chosen: str | None) -> Any:
    """One site needs no filter."""
    choices = [(visit.words("filter.all_sites"), ""), *((name, name) for name in visit.tenants if name)]
    return gr.update(choices=choices, value=chosen or "", visible=len(visit.tenants) > 1)


class Filters:
    def __init__(self, wiring: Wiring, name: str, funcloc_label: str) -> None:
        with gr.Row(elem_classes="filters"):
            self.site = site_filter(wiring, name)
            self.funcloc = wiring.label(
                gr.Dropdown(allow_custom_value=True, elem_id=f"{name}-funcloc"), label=funcloc_label
            )
            self.period = wiring.label(gr.Dropdown(filterable=False, elem_id=f"{name}-period"), label="filter.period")
        self.components = [self.site, self.funcloc, self.period]
        self.changed = [component.input for component in self.components]
        wiring.on([self.site.input], self.funclocs, [self.site], [self.funcloc])

    def offer(self, visit: Visit, site: str | None = "", funcloc: str | None = "", period: str | None = "") -> Updates:
        """The choices come from the visitor's view, so none of them is in the page that everybody gets."""
        t = visit.words
        spans = [range(tenant.first.year, tenant.latest.year + 1) for tenant in visit.store.info().tenants]
        years = sorted({str(year) for span in spans for year in span}, reverse=True)[:YEARS]
        periods = [(t("filter.any_time"), ""), *((t(f"filter.{age}"), age) for age in AGES), *years]
        return {
            self.site: site_choices(visit, site),
            self.funcloc: self.funclocs(visit, site)[self.funcloc] | {"value": funcloc or ""},
            self.period: gr.update(choices=periods, value=period or ""),
        }

    def funclocs(self, visit: Visit, site: str | None) -> Updates:
        busiest = visit.store.funclocs(tenant=site or None).index[:FUNCLOCS]
        return {self.funcloc: gr.update(choices=[(visit.words("filter.anywhere"), ""), *sorted(busiest)])}


def scope(site: str | None, funcloc: str | None, period: str | None) -> dict[str, Any]:
    """The filters' values as arguments for a store."""
    since, until = (f"{period}-01-01", f"{period}-12-31") if period and period.isdigit() else (period or None, None)
    return {"tenant": site or None, "funcloc": funcloc or "", "since": since, "until": until}
