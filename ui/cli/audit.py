"""`recommender audit`: measure the precision of a store's inferred links, through an Excel file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table
from rich.text import Text

import recommender
from recommender import InputError
from recommender.review.results import AUDIT_SIZE, Language
from ui.cli.common import err, out
from ui.cli.store import StoreFolder, Tenant

if TYPE_CHECKING:
    from recommender.review.results import Audit

_FIGURES = ("Precision", "95% interval", "Links", "Right", "Wrong", "Unsure", "Unanswered")


def audit(
    store: StoreFolder,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="An audit with answers, to be stored.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.xlsx", help="Draw a new sample into this file.")
    ] = None,
    size: Annotated[int | None, typer.Option(metavar="N", help=f"The links to draw.  [default: {AUDIT_SIZE}]")] = None,
    tenant: Tenant = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Makes the draw repeatable.")] = None,
    language: Annotated[Language, typer.Option(help="That of the new file.")] = "en",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with shares from 0 to 1.")] = False,
) -> None:
    """Draw a blind sample of inferred links with -o, or read its answers from FILE and print the precision.

    With neither, print the latest audit's.
    """
    from recommender.review.sheet import check_sheet

    if file and output:
        raise InputError("FILE does not go with --output. Give -o to draw a sample, or FILE to read its answers.")
    for name, value in {"--size": size, "--tenant": tenant, "--seed": seed}.items():
        if value is not None and not output:
            raise InputError(
                "{name} needs --output, since it is for drawing a sample. Give -o, or leave it out.", name=name
            )
    opened = recommender.Store.open(store)
    if output:
        check_sheet(output, overwrite)
        drawn = opened.draw_audit(AUDIT_SIZE if size is None else size, tenant=tenant, seed=seed)
        drawn.write(output, language=language, overwrite=overwrite)
        err.print(
            f"Drew {len(drawn.items):,} of {drawn.precision.links:,} inferred links into {output}. "
            "Fill in its first column, then give the file to `recommender audit`."
        )
        if as_json:
            _print_json(drawn)
    elif answered := opened.import_audit(file) if file else opened.audit():
        _print_json(answered) if as_json else _show(answered)
    else:
        raise InputError("The store {store} has no audit yet. Draw one with -o FILE.xlsx.", store=store)


def _print_json(result: "Audit") -> None:
    figures = {name: value for name, value in asdict(result).items() if name != "items"}
    typer.echo(json.dumps(figures | {"drawn": result.drawn.isoformat(), "size": len(result.items)}))


def _show(result: "Audit") -> None:
    whole = result.precision
    out.print(f"{result.audit_id}, drawn {result.drawn:%Y-%m-%d %H:%M} UTC.")
    if whole.estimate is None:
        out.print("No link has been called right or wrong yet. Fill in the file's first column.")
        return
    out.print(f"Precision {whole.estimate:.1%}, with a 95% interval from {whole.low:.1%} to {whole.high:.1%}.\n")
    table = Table("Tenant", *(Column(title, justify="right") for title in _FIGURES), box=None, pad_edge=False)
    for name, own in [*(result.tenants.items() if len(result.tenants) > 1 else ()), ("All", whole)]:
        share = "" if own.estimate is None else f"{own.estimate:.1%}"
        counts = (f"{count:,}" for count in (own.links, own.right, own.wrong, own.unsure, own.unanswered))
        table.add_row(Text(name), share, f"{100 * own.low:.1f}–{own.high:.1%}", *counts)
    out.print(table)
