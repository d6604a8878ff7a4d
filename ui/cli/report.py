"""`recommender report`: what is new, fixed and unresolved, and what keeps coming back."""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from recommender import InputError
from ui.cli.console import err, one_line, out
from ui.cli.flags import Json, Overwrite, Until
from ui.cli.stores import StoreFolder, Tenant

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 50
TEXT_WIDTH = 100


def report(
    store: StoreFolder,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="Write the morning report: .html or .xlsx.")
    ] = None,
    language: Annotated[Literal["en", "de"], typer.Option(help="That of the morning report.")] = "en",
    tenant: Tenant = None,
    funcloc: Annotated[str, typer.Option(metavar="CODE", help="Only this funcloc or tag, and what is below it.")] = "",
    craft: Annotated[str, typer.Option(metavar="NAME", help="Only what this craft reported or worked on.")] = "",
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="2024-05-03, 72h. With -o: what counts as new. Else a filter.")
    ] = None,
    until: Until = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="The problems shown of each kind.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """List the problems that are unresolved and those that recur, or write the sheet for the morning meeting."""
    from recommender import Store

    asked: dict[str, Any] = {"tenant": tenant, "funcloc": funcloc, "craft": craft, "until": until}
    if output:
        from ui.report import MorningReport, check_output
        from ui.words import words_of

        if as_json:
            raise InputError("--json does not go with --output. Leave out one of them.")
        check_output(output, overwrite)
        found = Store.open(store).report(**asked, new_since=since)
        if funcloc and found.equipment.empty and Store.open(store).report(funcloc=funcloc).equipment.empty:
            raise InputError(f"No problem was ever logged at {funcloc!r}. Check the funcloc, or give one further up.")
        filters = list(filter(None, [tenant, funcloc, craft, until and f"≤ {until}"]))
        MorningReport(found, words_of(language), filters, limit).write(output)
        err.print(
            f"Wrote {output}: {len(found.new):,} new, {len(found.fixed):,} fixed, {len(found.open):,} unresolved."
        )
        return
    found = Store.open(store).report(**asked, since=since)
    if as_json:
        typer.echo(json.dumps({name: _as_json(part) for name, part in vars(found).items()}))
        return
    latest = found.open.nlargest(limit or SHOWN, "datetime").sort_index()
    _show("Open problems", "latest", latest, len(found.open), _open)
    out.print()
    _show("Recurring problems", "most frequent", found.recurring.head(limit or SHOWN), len(found.recurring), _recurring)


def _as_json(part: "pd.DataFrame | datetime") -> Any:
    if isinstance(part, datetime):
        return part.isoformat()
    return json.loads(part.to_json(orient="records", date_format="iso", date_unit="s"))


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
