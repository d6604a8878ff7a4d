"""`recommender study events`: CorefNet and its rivals on an event corpus."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from recommender.study.events.lineup import MODELS, Settings
from ui.cli.console import err, out, progress_bars
from ui.cli.flags import JsonScores, OnDevice, Overwrite

if TYPE_CHECKING:
    from recommender.study.events.marking import Row


def events(
    corpus: Annotated[Path, typer.Argument(metavar="DIR", help="The six files of ECB+.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write a table.")] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="|".join(MODELS), help="Only this one. Repeatable.")
    ] = None,
    epochs: Annotated[int, typer.Option(metavar="N", help="The most for each training.")] = Settings.epochs,
    max_minutes: Annotated[float, typer.Option(metavar="N", help="The limit for each.")] = Settings.max_minutes,
    base: Annotated[str, typer.Option(metavar="NAME|DIR", help="The encoder to start from.")] = Settings.base,
    seed: Annotated[int, typer.Option(metavar="N", help="Makes a run repeatable.")] = Settings.seed,
    overwrite: Overwrite = False,
    as_json: JsonScores = False,
    device: OnDevice = "auto",
) -> None:
    """Train and score CorefNet (Fang et al. 2019) on an event corpus with gold mentions."""
    settings = Settings(tuple(models or MODELS), base, epochs, max_minutes, seed)

    from recommender.logs import Output, check_output, write_table
    from recommender.study.events.study import as_table, study_events

    if output:
        check_output(output, Output.SCORES, overwrite=overwrite)
    with progress_bars() as progress:
        rows = study_events(corpus, settings, progress, device)
    best = max(rows, key=lambda row: row.dev_conll)
    if as_json:
        typer.echo(json.dumps({"best_on_dev": best.model, "rows": list(map(asdict, rows))}, indent=2))
    else:
        out.print("F1 in percent on test, within documents and with singletons.\n")
        out.print(_table(rows))
        out.print(f"\nBest on dev: {best.title}. Its CoNLL F1 less that of the same lemma lies", end=" ")
        out.print(f"between {100 * best.gain_low:+.1f} and {100 * best.gain_high:+.1f} (95%).")
    for row in rows:
        if row.effort and row.effort.cut_short:
            err.print(f"The time limit shortened the training of {row.title}.")
    if output:
        write_table(as_table(rows), output)
        err.print(f"Wrote {output}.")


def _table(rows: list["Row"]) -> Table:
    columns = (Column(title, justify="right", no_wrap=True) for title in ("MUC", "B³", "BLANC", "CoNLL", "On dev"))
    table = Table(Column(overflow="fold"), *columns, box=None, pad_edge=False)
    for row in rows:
        shares = row.test.muc.f1, row.test.b_cubed.f1, row.test.blanc.f1, row.test.conll, row.dev_conll
        table.add_row(row.title, *(f"{100 * share:.1f}" for share in shares))
    return table
