"""`recommender search`: what fixed this before?"""

import dataclasses
import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from recommender import InputError
from recommender.enrich.kinds import ROLES
from recommender.options import prefer
from recommender.search.answer import RESULTS, Answer, Fix, Note, Source
from ui.cli.console import one_line, out
from ui.cli.flags import Json, OnDevice, Since, Until
from ui.cli.stores import StoreFolder, Tenant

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
    from recommender import Store

    prefer(device)
    if text is not None and queries is None:
        answers = {"1": Store.open(store).search(text, tenant=tenant, funcloc=funcloc, since=since, until=until, k=k)}
    elif text is None and queries is not None:
        answers = Store.open(store).search_many(queries, tenant=tenant, funcloc=funcloc, since=since, until=until, k=k)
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
