"""The dropdowns above a page. Each shows a parameter of the address, and choosing in it changes the address."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from ui.app.context import RequestContext

NAMES = ("site", "funcloc", "craft", "period", "news")
AGES = ("7d", "30d", "90d", "1y")
NEWS_HOURS = {"8h": 8, "": 24, "3d": 72, "7d": 168}
"""How far the board looks back for what is new or fixed."""
YEARS = 12
FUNCLOCS = 300
"""So many of the busiest are offered. Any other, or a tag, can be typed."""


def filled(context: RequestContext, name: str, labels: Mapping[str, str]) -> Any:
    """Return the update that fills a filter from the user's view of the store, or hides one that offers nothing."""
    choices = _choices(context, name) if name in labels else []
    value = context.params.get(name, "")
    if name == "funcloc" and name in labels and context.tenants:
        choices = choices if any(value == choice for _, choice in choices) else [*choices, (value, value)]
    elif len(choices) < 2:
        return gr.update(visible=False)
    value = value if any(value == choice for _, choice in choices) else ""
    return gr.update(choices=choices, value=value, label=context.words(labels[name]), visible=True)


def _choices(context: RequestContext, name: str) -> list[tuple[str, str]]:
    t = context.words
    match name:
        case "site":
            blank, names = t("filter.all_sites"), context.tenants * (len(context.tenants) > 1)
        case "funcloc" | "craft":
            blank = t("filter.anywhere" if name == "funcloc" else "filter.all_crafts")
            names = sorted(context.casebook.counts(name, tenant=context.site).index[:FUNCLOCS])
        case "period":
            spans = [range(tenant.first.year, tenant.latest.year + 1) for tenant in context.store.info().tenants]
            years = sorted({str(year) for span in spans for year in span}, reverse=True)[:YEARS]
            return [
                (t("filter.any_time"), ""),
                *((t(f"filter.{age}"), age) for age in AGES),
                *zip(years, years, strict=True),
            ]
        case _:
            return [(t.duration(hours), key) for key, hours in NEWS_HOURS.items()]
    return [(blank, ""), *((each, each) for each in names if each)]


def scope(context: RequestContext) -> dict[str, Any]:
    """Return site, funcloc and period as keyword arguments for a store."""
    period = context.params.get("period")
    since, until = (f"{period}-01-01", f"{period}-12-31") if period and period.isdigit() else (period or None, None)
    return {"tenant": context.site, "funcloc": context.params.get("funcloc", ""), "since": since, "until": until}
