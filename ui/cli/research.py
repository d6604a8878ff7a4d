"""`recommender study`: published models and protocols, as baselines."""

import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer
from rich.table import Column, Table

from recommender import options
from recommender.research.anaphora import Setting, SpanRecipe, Task
from recommender.research.events.settings import MODELS, EventSettings
from recommender.research.thesis.grid import MAX_MINUTES, Ablation, Linkage, StudyGrid, ThesisSettings, Variant
from ui.cli.common import Encoder, JsonScores, OnDevice, Overwrite, Window, err, out, progress_bars
from ui.cli.reading import Files, with_profile

if TYPE_CHECKING:
    from recommender import Profile
    from recommender.research.anaphora.evaluation import SpanScores
    from recommender.research.events.study import ResultRow


def events(
    corpus: Annotated[Path, typer.Argument(metavar="DIR", help="The six files of ECB+.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write a table.")] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="|".join(MODELS), help="Only this one. Repeatable.")
    ] = None,
    epochs: Annotated[int, typer.Option(metavar="N", help="The most for each training.")] = EventSettings.epochs,
    max_minutes: Annotated[float, typer.Option(metavar="N", help="The limit for each.")] = EventSettings.max_minutes,
    base: Annotated[str, typer.Option(metavar="NAME|DIR", help="The encoder to start from.")] = EventSettings.base,
    seed: Annotated[int, typer.Option(metavar="N", help="Makes a run repeatable.")] = EventSettings.seed,
    overwrite: Overwrite = False,
    as_json: JsonScores = False,
    device: OnDevice = "auto",
) -> None:
    """Train and score CorefNet (Fang et al. 2019) on an event corpus with gold mentions."""
    settings = EventSettings(tuple(models or MODELS), base, epochs, max_minutes, seed)

    from recommender.logs import Output, check_output, write_table
    from recommender.research.events.study import as_table, study_events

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


def _table(rows: list["ResultRow"]) -> Table:
    columns = (Column(title, justify="right", no_wrap=True) for title in ("MUC", "B³", "BLANC", "CoNLL", "On dev"))
    table = Table(Column(overflow="fold"), *columns, box=None, pad_edge=False)
    for row in rows:
        shares = row.test.muc.f1, row.test.b_cubed.f1, row.test.blanc.f1, row.test.conll, row.dev_conll
        table.add_row(row.title, *(f"{100 * share:.1f}" for share in shares))
    return table


anaphora = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Find typed links within procedures.")


@anaphora.command()
def train(
    corpus: Annotated[Path, typer.Argument(metavar="CORPUS", help="A file, or a folder with train and dev parts.")],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The model's folder.")],
    dev: Annotated[Path | None, typer.Option(metavar="FILE", help="The documents that choose the weights.")] = None,
    setting: Annotated[
        Setting, typer.Option(help="Keep the corpus's types, or merge them into two.")
    ] = SpanRecipe.setting,
    task: Annotated[Task, typer.Option(help="Learn both kinds of link, or one.")] = SpanRecipe.task,
    start_from: Annotated[Path | None, typer.Option(metavar="DIR", help="A span model to start from.")] = None,
    encoder: Annotated[str | None, typer.Option(metavar="NAME|DIR", help="The frozen source of word vectors.")] = None,
    steps: Annotated[int, typer.Option(metavar="N", help="How many documents to read in all.")] = SpanRecipe.steps,
    max_minutes: Annotated[
        float, typer.Option(metavar="N", help="The time limit for the steps.")
    ] = SpanRecipe.max_minutes,
    seed: Annotated[int, typer.Option(metavar="N", help="Makes a run repeatable.")] = SpanRecipe.seed,
    device: OnDevice = "auto",
) -> None:
    """Train the span model of Fang et al. (2022) on annotated procedures."""
    from recommender.research.anaphora import training

    recipe = SpanRecipe(setting, task, steps, max_minutes, seed)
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
    from recommender.research.anaphora import predicting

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
    from recommender.research.anaphora import evaluation

    setting, scores = evaluation.evaluate(gold, predicted, setting)
    if as_json:
        typer.echo(json.dumps({"setting": setting, **asdict(scores)}, indent=2))
        return
    precision, recall, f1 = (f"{100 * share:.1f}" for share in astuple(scores.mention))
    out.print(f"Scores are in percent, {setting}. Mentions: precision {precision}, recall {recall}, F1 {f1}.\n")
    out.print(_span_table(scores))


def _span_table(scores: "SpanScores") -> Table:
    titles = "Anaphor\nP", "R", "F1", "Relation\nP", "R", "F1", "True\nlinks"
    columns = (Column(title, justify="right", no_wrap=True) for title in titles)
    table = Table(Column(overflow="fold"), *columns, box=None, pad_edge=False)
    rows = [("Coreference, surface", scores.surface), ("Coreference, atom", scores.atom), ("Bridging", scores.bridging)]
    rows += [(f"- {kind}", each) for kind, each in scores.types.items() if len(scores.types) > 1]
    for title, row in (*rows, ("Overall", scores.overall)):
        shares = (*astuple(row.anaphor), *astuple(row.relation))
        table.add_row(title, *(f"{100 * share:.1f}" for share in shares), f"{row.true_links:,}")
    return table


study = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Compare our method with published ones.")
study.command()(events)
study.add_typer(anaphora, name="anaphora")


def _axis(name: str, choices: object, description: str = "Only this one.") -> Any:
    """Return a repeatable option that narrows one axis of the grid."""
    return typer.Option(f"--{name}", metavar="|".join(get_args(choices)), help=f"{description} Repeatable.")


Architectures = Annotated[list[str] | None, _axis("architecture", options.ArchitectureName)]
Variants = Annotated[list[str] | None, _axis("variant", Variant)]
Contexts = Annotated[list[str] | None, _axis("context", options.Context)]
Linkages = Annotated[list[str] | None, _axis("linkage", Linkage)]
Ablations = Annotated[list[str] | None, _axis("ablation", Ablation, "Only this one; none skips them.")]


@study.command()
@with_profile
def thesis(
    profile: "Profile",
    files: Files,
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For the report and the runs.")],
    architectures: Architectures = None,
    variants: Variants = None,
    contexts: Contexts = None,
    linkages: Linkages = None,
    ablations: Ablations = None,
    max_minutes: Annotated[float, typer.Option(metavar="N", help="The limit for each training.")] = MAX_MINUTES,
    candidates: Annotated[
        int | None, typer.Option(metavar="N", help="Read only each solution's N likeliest problems, which is faster.")
    ] = None,
    base: Annotated[str, typer.Option(metavar="NAME|DIR", help="The encoder to start from.")] = options.SBERT,
    seed: Annotated[int, typer.Option(metavar="N", help="Makes a run repeatable.")] = 0,
    window: Window = options.STUDY_WINDOW,
    encoder: Encoder = options.ENCODER,
    device: OnDevice = "auto",
) -> None:
    """Run the study of Ebner (2022) on a log with known links. Finished runs are kept."""
    axes = {
        "architectures": architectures,
        "variants": variants,
        "contexts": contexts,
        "linkages": linkages,
        "ablations": ablations,
    }
    narrowed: dict[str, Any] = {name: tuple(chosen) for name, chosen in axes.items() if chosen}
    grid = StudyGrid(**narrowed)
    settings = ThesisSettings(base, encoder, options.window_hours(window), max_minutes, candidates, seed)

    from recommender.research.thesis.report import entrants
    from recommender.research.thesis.study import REPORT_FILE, TABLE_FILE, study_thesis

    with progress_bars() as progress:
        done = study_thesis(files, folder, grid, settings, profile=profile, progress=progress, device=device)
    for variant, rows in done.table.groupby("variant", sort=False):
        out.print(f"{variant:<32} Link F1  CoNLL F1")
        for each in entrants(rows):
            out.print(f"{each.title:<32} {100 * each.chosen['link_f1']:7.1f}  {100 * each.chosen['conll_f1']:8.1f}")
    for note in done.notes:
        err.print(note)
    err.print(f"Wrote {folder / REPORT_FILE} and {folder / TABLE_FILE}.")
