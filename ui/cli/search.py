"""The commands that ask a store: `search`, `report` and `marks`."""

import dataclasses
import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.text import Text

import recommender
from recommender import InputError
from recommender.kinds import ROLES
from recommender.options import prefer
from recommender.search.answer import RESULTS, Answer, Fix, Note, Source
from ui.cli.common import Json, OnDevice, Overwrite, Since, Until, err, one_line, out
from ui.cli.store import StoreFolder, Tenant

if TYPE_CHECKING:
    import pandas as pd

SOURCES_SHOWN = 3
ROLE_NAMES = {role: role for role in ROLES} | {"temporary": "stopgap"}


def search(
    store: StoreFolder,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="The new problem, or a tag alone.")] = None,
    queries: Annotated[Path | None, typer.Option(metavar="FILE", help="A table with query_id and text.")] = None,
    tenant: Tenant = None,
    funcloc: Annotated[str, typer.Option(metavar="CODE", help="Where it is. Nearby fixes rank higher.")] = "",
    since: Since = None,
    until: Until = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many fixes to give at most.")] = RESULTS,
    as_json: Json = False,
    device: OnDevice = "auto",
) -> None:
    """Show what was done about problems like a new one."""
    prefer(device)
    if text is not None and queries is None:
        answers = {
            "1": recommender.Store.open(store).search(
                text, tenant=tenant, funcloc=funcloc, since=since, until=until, k=k
            )
        }
    elif text is None and queries is not None:
        answers = recommender.Store.open(store).search_many(
            queries, tenant=tenant, funcloc=funcloc, since=since, until=until, k=k
        )
    else:
        raise InputError('Give either the problem, such as "pump is leaking", or --queries FILE.')
    for query_id, answer in answers.items():
        if as_json:
            typer.echo(json.dumps({"query_id": query_id, **dataclasses.asdict(answer)}, default=datetime.isoformat))
            continue
        if queries:
            out.print(f"Query {one_line(query_id)}", style="bold underline")
        _show(answer)


def _show(answer: Answer) -> None:
    if answer.corrections:
        out.print("Searched for " + ", ".join(f"{meant} (you typed {typed})" for typed, meant in answer.corrections))
    out.print(one_line(answer.message) or "What was done before. This is history, not an instruction.")
    for rank, fix in enumerate(answer.results, start=1):
        _show_fix(rank, fix)
    aside = {"Problems without a solution": answer.unsolved, "Information": answer.information}
    for title, notes in (aside | {"Routine work": answer.routine}).items():
        if notes:
            out.print(f"\n{title}", style="bold")
        for note in notes:
            out.print(Text.assemble("   ", _origin(note), " ", _marked(note)))


def _show_fix(rank: int, fix: Fix) -> None:
    role = (f" ({ROLE_NAMES[fix.role]})", "dim")
    out.print(Text.assemble(f"\n{rank}. ", _warning(fix.discouraged), (one_line(fix.text), "bold"), role))
    helped = f"; marked as helpful by {fix.helped}" if fix.helped else ""
    out.print(f"   {fix.summary}{helped}", style="yellow" if fix.came_back or fix.outcome.kind == "came_back" else None)
    for source in fix.sources[:SOURCES_SHOWN]:
        problem = Text.assemble(" for: ", _marked(source.problem)) if source.problem else ""
        out.print(Text.assemble("   ", _origin(source, _link(source)), problem))
    for number, step in enumerate(fix.steps if len(fix.steps) > 1 else (), start=1):
        label = f"   Step {number}, {step.datetime:%Y-%m-%d}, {ROLE_NAMES[step.role]}: "
        out.print(Text.assemble((label, "dim"), _warning(step.discouraged), one_line(step.text)))


def _warning(discouraged: bool) -> tuple[str, str]:
    return "DO NOT RECOMMEND: " if discouraged else "", "bold red"


def _link(source: Source) -> str:
    if source.link == "none":
        return "no problem linked"
    return f"{source.link} link" + ("" if source.confidence is None else f" {source.confidence:.0%}")


def _origin(record: Note | Source, *more: str) -> tuple[str, str]:
    place = record.funcloc or (record.problem.funcloc if isinstance(record, Source) and record.problem else "")
    parts = filter(None, [record.datetime.date().isoformat(), record.tenant_id, place, record.record_id, *more])
    return one_line(f"[{', '.join(parts)}]"), "dim"


def _marked(note: Note) -> Text:
    text = Text(one_line(note.text))
    for start, end in note.matches:
        text.stylize("underline", start, end)
    return text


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
    asked: dict[str, Any] = {"tenant": tenant, "funcloc": funcloc, "craft": craft, "until": until}
    if output:
        from ui.report import MorningReport, check_output
        from ui.translation import translator_for

        if as_json:
            raise InputError("--json does not go with --output. Leave out one of them.")
        check_output(output, overwrite)
        opened = recommender.Store.open(store)
        found = opened.report(**asked, new_since=since)
        if funcloc and found.equipment.empty and opened.report(funcloc=funcloc).equipment.empty:
            raise InputError(
                "No problem was ever logged at {funcloc!r}. Check the funcloc, or give one further up.", funcloc=funcloc
            )
        filters = list(filter(None, [tenant, funcloc, craft, until and f"≤ {until}"]))
        MorningReport(found, translator_for(language), filters, limit).write(output)
        err.print(
            f"Wrote {output}: {len(found.new):,} new, {len(found.fixed):,} fixed, {len(found.open):,} unresolved."
        )
        return
    found = recommender.Store.open(store).report(**asked, since=since)
    if as_json:
        typer.echo(json.dumps({name: _as_json(part) for name, part in vars(found).items()}))
        return
    latest = found.open.nlargest(limit or SHOWN, "datetime").sort_index()
    _show_problems("Open problems", "latest", latest, len(found.open), _open)
    out.print()
    _show_problems(
        "Recurring problems", "most frequent", found.recurring.head(limit or SHOWN), len(found.recurring), _recurring
    )


def _as_json(part: "pd.DataFrame | datetime") -> Any:
    if isinstance(part, datetime):
        return part.isoformat()
    return json.loads(part.to_json(orient="records", date_format="iso", date_unit="s"))


def _show_problems(title: str, choice: str, rows: "pd.DataFrame", total: int, line: Callable[[Any], str]) -> None:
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


def marks(
    store: StoreFolder,
    tenant: Tenant = None,
    undo: Annotated[str | None, typer.Option(metavar="ID", help="Take back the mark with this id.")] = None,
    as_json: Json = False,
) -> None:
    """List the marks "helped" and "do not recommend", or take one back."""
    opened = recommender.Store.open(store)
    if undo is not None:
        opened.limited_to(tenant).undo(undo)
        err.print("The mark is taken back.")
        return
    given = opened.marks(tenant=tenant)
    if as_json:
        typer.echo(given.to_json(orient="records", date_format="iso", date_unit="s"))
        return
    for row in given.to_dict("records"):
        origin = ", ".join(filter(None, [row["tenant_id"], row["solution_id"], row["by"]]))
        out.print(one_line(f"{row['decision_id']}  {row['decided']:%Y-%m-%d}  {row['mark']}  [{origin}] {row['text']}"))
    err.print(f"Marks: {len(given):,}.")
