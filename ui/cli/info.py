"""`recommender info`: what a store holds, and how fresh it is."""

import json
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from ui.cli.console import out
from ui.cli.flags import Json
from ui.cli.stores import StoreFolder

if TYPE_CHECKING:
    from recommender.store.results import Info

_COUNTS = ("problems", "solutions", "information", "known", "linked", "review", "unlinked", "decisions", "waiting")


def info(store: StoreFolder, as_json: Json = False) -> None:
    """Describe a store, and how fresh each tenant's records are."""
    from recommender import Store

    described = Store.open(store).info()
    if as_json:
        out.print(json.dumps(asdict(described), default=datetime.isoformat))
    else:
        _show(described)


def _show(described: "Info") -> None:
    out.print(f"Format {described.format_version}, embedded with {described.encoder}.")
    out.print(
        f"Window {described.window_hours / 24:g} days, threshold {described.threshold:g}, "
        f"{'a' if described.has_model else 'no'} model of its own."
    )
    out.print(
        f"Run {described.run} ended {described.run_time:%Y-%m-%d %H:%M} UTC."
        if described.run_time
        else "Not linked yet."
    )
    if described.omitted:
        out.print(f"Never stored: {', '.join(described.omitted)}.")
    for tenant in described.tenants:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        table.add_column(Text(tenant.tenant_id or "Records"))
        table.add_column(justify="right")
        for name in _COUNTS:
            table.add_row(name, f"{getattr(tenant, name):,}")
        table.add_row("latest record", f"{tenant.latest:%Y-%m-%d %H:%M}")
        table.add_row("last ingested (UTC)", f"{tenant.ingested:%Y-%m-%d %H:%M}")
        out.print(table)
