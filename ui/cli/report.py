"""`recommender report`: the problems that are still open, and those that recur."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ui.cli.console import one_line, out
from ui.cli.flags import Json, Since, Until
from ui.cli.stores import StoreFolder, Tenant

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 50
TEXT_WIDTH = 100


def report(
    store: StoreFolder,
    tenant: Tenant = None,
    funcloc: Annotated[str, typer.Option(metavar="CODE", help="Only this funcloc and those below it.")] = "",
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The problems shown of each kind.")] = SHOWN,
    as_json: Json = False,
) -> None:
    """List the problems that are still open, and those that recur, by funcloc."""
    from recommender import Store

    found = Store.open(store).report(tenant=tenant, funcloc=funcloc, since=since, until=until)
    if as_json:
        parts = (table.to_json(orient="records", date_format="iso", date_unit="s") for table in vars(found).values())
        typer.echo('{{"open":{},"recurring":{}}}'.format(*parts))
        return
    latest = found.open.nlargest(limit, "datetime").sort_index()
    _show("Open problems", "latest", latest, len(found.open), _open)
    out.print()
    _show("Recurring problems", "most frequent", found.recurring.head(limit), len(found.recurring), _recurring)


def _show(title: str, choice: str, rows: "pd.DataFrame", total: int, line: Callable[[Any], str]) -> None:
    cut = f" (the {len(rows):,} {choice} are shown; --limit shows more)" if len(rows) < total else ""
    out.print(f"{title}: {total:,}{cut}", style="bold")
    for (tenant, funcloc), here in rows.groupby(["tenant_id", "funcloc"], sort=False):
        out.print(one_line("  " + ", ".join(filter(None, [str(tenant), str(funcloc) or "no funcloc"]))))
        for row in here.to_dict("records"):
            out.print(one_line(f"    {line(row)}"))


def _open(row: dict[str, Any]) -> str:
    waiting = " (it may be fixed: to review)" if row["to_review"] else ""
    again = f" (reported {row['reports']} times)" if row["reports"] > 1 else ""
    return f"{row['datetime'].date()}  {row['record_id']}  {row['state']:7}  {_short(row['text'])}{again}{waiting}"


def _recurring(row: dict[str, Any]) -> str:
    details = [f"{row['count']} times from {row['first'].date()} to {row['last'].date()}"]
    details += [
        f"{row[name]} {what}" for name, what in (("came_back", "soon after a fix"), ("open", "open")) if row[name]
    ]
    return f"{', '.join(details)}: {_short(row['text'])}"


def _short(text: str) -> str:
    return text if len(text) <= TEXT_WIDTH else text[: TEXT_WIDTH - 3] + "..."
