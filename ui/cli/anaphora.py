"""`recommender study anaphora`: coreference and bridging in procedures."""

import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from recommender.study.anaphora import Recipe, Setting, Task
from ui.cli.console import err, out, progress_bars
from ui.cli.flags import JsonScores, OnDevice, Overwrite

if TYPE_CHECKING:
    from recommender.study.anaphora.evaluation import Scores

anaphora = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Find typed links within procedures.")


@anaphora.command()
def train(
    corpus: Annotated[Path, typer.Argument(metavar="CORPUS", help="A file, or a folder with train and dev parts.")],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The model's folder.")],
    dev: Annotated[Path | None, typer.Option(metavar="FILE", help="The documents that choose the weights.")] = None,
    setting: Annotated[Setting, typer.Option(help="Keep the corpus's types, or merge them into two.")] = Recipe.setting,
    task: Annotated[Task, typer.Option(help="Learn both kinds of link, or one.")] = Recipe.task,
    start_from: Annotated[Path | None, typer.Option(metavar="DIR", help="A span model to start from.")] = None,
    encoder: Annotated[str | None, typer.Option(metavar="NAME|DIR", help="The frozen source of word vectors.")] = None,
    steps: Annotated[int, typer.Option(metavar="N", help="How many documents to read in all.")] = Recipe.steps,
    max_minutes: Annotated[float, typer.Option(metavar="N", help="The time limit for the steps.")] = Recipe.max_minutes,
    seed: Annotated[int, typer.Option(metavar="N", help="Makes a run repeatable.")] = Recipe.seed,
    device: OnDevice = "auto",
) -> None:
    """Train the span model of Fang et al. (2022) on annotated procedures."""
    from recommender.study.anaphora import training

    recipe = Recipe(setting, task, steps, max_minutes, seed)
    with progress_bars() as progress:
        card = training.train(
            corpus, folder, recipe, dev=dev, start_from=start_from, encoder=encoder, progress=progress, device=device
        )
    limited = ", shortened by the time limit" if card.cut_short else ""
    err.print(f"Wrote {folder} after {card.steps:,} steps{limited}.")
    err.print(f"It learnt from {card.links:,} links in {card.documents:,} documents: {', '.join(card.kinds)}.")
    err.print(f"Relation F1 on dev: {100 * card.dev_f1:.1f}")


@anaphora.command()
def predict(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Plain texts, or corpora named *.jsonl.")],
    model: Annotated[Path, typer.Option(metavar="DIR", help="A trained span model.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="In place of stdout.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw the links on this page.")] = None,
    encoder: Annotated[str | None, typer.Option(metavar="NAME|DIR", help="The model's, if it has moved.")] = None,
    overwrite: Overwrite = False,
    device: OnDevice = "auto",
) -> None:
    """Find the links in texts, and write them as a corpus."""
    from recommender.folders import write_text
    from recommender.study.anaphora import predicting

    predicting.check_outputs(output, html, [*files, model], overwrite)
    outputs = [path for path in (output, html) if path]
    documents = predicting.read_inputs(files)
    with progress_bars() as progress:
        predicted = predicting.predict(documents, model, encoder=encoder, progress=progress, device=device)
    if output:
        write_text(output, predicted.lines())
    else:
        typer.echo(predicted.lines(escaped=True), nl=False)
    if html:
        write_text(html, predicted.page())
    written = f" Wrote {' and '.join(map(str, outputs))}." if outputs else ""
    err.print(f"Links found: {sum(len(document.links) for document in predicted.documents):,}.{written}")


@anaphora.command()
def evaluate(
    gold: Annotated[Path, typer.Argument(metavar="GOLD", help="An annotated corpus, or a folder with a test part.")],
    predicted: Annotated[Path, typer.Argument(metavar="PREDICTED", help="What `predict` made of it.")],
    setting: Annotated[Setting | None, typer.Option(help="By default, that of the predictions.")] = None,
    as_json: JsonScores = False,
) -> None:
    """Score predicted links against annotated ones."""
    from recommender.study.anaphora import evaluation

    setting, scores = evaluation.evaluate(gold, predicted, setting)
    if as_json:
        typer.echo(json.dumps({"setting": setting, **asdict(scores)}, indent=2))
        return
    precision, recall, f1 = (f"{100 * share:.1f}" for share in astuple(scores.mention))
    out.print(f"Scores are in percent, {setting}. Mentions: precision {precision}, recall {recall}, F1 {f1}.\n")
    out.print(_table(scores))


def _table(scores: "Scores") -> Table:
    titles = "Anaphor\nP", "R", "F1", "Relation\nP", "R", "F1", "True\nlinks"
    columns = (Column(title, justify="right", no_wrap=True) for title in titles)
    table = Table(Column(overflow="fold"), *columns, box=None, pad_edge=False)
    rows = [("Coreference, surface", scores.surface), ("Coreference, atom", scores.atom), ("Bridging", scores.bridging)]
    rows += [(f"- {kind}", each) for kind, each in scores.types.items() if len(scores.types) > 1]
    for title, row in (*rows, ("Overall", scores.overall)):
        shares = (*astuple(row.anaphor), *astuple(row.relation))
        table.add_row(title, *(f"{100 * share:.1f}" for share in shares), f"{row.true_links:,}")
    return table
