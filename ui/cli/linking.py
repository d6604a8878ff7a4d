"""The commands `link`, `duplicates`, `train` and `evaluate`."""

import json
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Column, Table

import recommender
from recommender import InputError, options
from recommender.linking.backend import EngineName
from ui.cli.common import (
    Encoder,
    Json,
    JsonScores,
    Language,
    Model,
    OnDevice,
    Overwrite,
    Split,
    Window,
    err,
    one_line,
    out,
    progress_bars,
)
from ui.cli.reading import Files, FilesUnlessStore, with_profile
from ui.cli.store import OptionalStore, given, link_store, needs_files

if TYPE_CHECKING:
    import pandas as pd

    from recommender import Profile
    from recommender.evaluation import Evaluation
    from recommender.linking.partitions import Summary
    from recommender.training import Card


@with_profile
def link(
    call: typer.Context,
    profile: "Profile",
    files: FilesUnlessStore = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv, .xlsx or .parquet file.")
    ] = None,
    store: OptionalStore = None,
    refit: Annotated[bool, typer.Option("--refit", help="With --store: learn afresh and link everything.")] = False,
    model: Model = None,
    window: Window = options.WINDOW,
    threshold: Annotated[
        float, typer.Option(metavar="P", help="The confidence that a link needs.")
    ] = options.THRESHOLD,
    rerank: Annotated[
        options.Rerank, typer.Option(help="auto rereads the most doubtful pairs, always all of them.")
    ] = "auto",
    split: Split = False,
    merge_duplicates: Annotated[
        bool, typer.Option("--merge-duplicates", help="Put problems that report one event in one chain.")
    ] = False,
    changes: Annotated[bool, typer.Option("--changes", help="Write only the new links.")] = False,
    language: Language = "en",
    overwrite: Overwrite = False,
    encoder: Encoder = options.ENCODER,
    cross_encoder: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="Another pretrained reranker.")
    ] = options.CROSS_ENCODER,
    device: OnDevice = "auto",
    engine: Annotated[EngineName, typer.Option(help="ray spreads the work over a Ray cluster.")] = "local",
    ray_address: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The cluster to join. Without it, Ray is started here.")
    ] = None,
) -> None:
    """Back-fill the missing links of a log, or of what is new in a store."""
    if store and merge_duplicates:
        raise InputError("A store needs no --merge-duplicates: its search and report always count them once.")
    if store:
        link_store(store, given(call, "refit", "window", "threshold", "rerank", "device"))
        return
    files, output = needs_files(call, files, output, only_for_stores=("refit",))

    from recommender.linking.backend import choose_backend
    from recommender.linking.partitions import Partitioning, Summary
    from recommender.logs import Output, check_output, input_files

    check_output(output, Output.LINKS if changes else Output.LOG, input_files(files, profile), overwrite)
    settings: dict[str, Any] = {"model": model, "encoder": encoder, "cross_encoder": cross_encoder, "device": device}
    settings |= {"window": window, "threshold": threshold, "rerank": rerank}
    settings |= {"split": split, "merge_duplicates": merge_duplicates}
    writer = _Writer(language, changes, overwrite)
    with progress_bars() as progress:
        if partitions := Partitioning.of(files, output, profile):
            with choose_backend(engine, ray_address, device, (encoder, cross_encoder, model)) as backend:
                summary = partitions.link(output, settings, writer, backend, progress)
        else:
            placed: dict[str, Any] = {"engine": engine, "ray_address": ray_address, "progress": progress}
            linking = recommender.link(
                files, **settings, **placed, profile=profile, deliver=partial(writer, path=output)
            )
            summary = Summary.of(linking, merged=merge_duplicates)
    if merge_duplicates:
        err.print(f"Problems that report an event again: {summary.duplicates:,}.")
    _summarise(summary, output)


@dataclass(frozen=True)
class _Writer:
    language: str
    only_changes: bool
    overwrite: bool

    def __call__(self, linking: "recommender.Linking", path: Path) -> None:
        _in_language(linking, self.language).write(path, only_changes=self.only_changes, overwrite=self.overwrite)


def _in_language(linking: "recommender.Linking", language: str) -> "recommender.Linking":
    if language == "en":
        return linking
    from recommender.linking.result import worded
    from ui.translation import translator_for

    return worded(linking, translator_for(language))


def _summarise(summary: "Summary", output: Path) -> None:
    counts, seconds = summary.counts, summary.seconds
    err.print(
        f"Solutions: {counts['linked']:,} linked, {counts['review']:,} to review, {counts['unlinked']:,} unlinked, "
        f"{counts['known']:,} known before."
    )
    err.print("Seconds: " + ", ".join(f"{stage} {spent:.1f}" for stage, spent in seconds.items()) + ".")
    err.print(f"Wrote {output}.")


@with_profile
def duplicates(
    profile: "Profile",
    files: Files,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="Write the list to a file instead.")
    ] = None,
    overwrite: Overwrite = False,
    model: Model = None,
    encoder: Encoder = options.ENCODER,
    device: OnDevice = "auto",
    as_json: Json = False,
) -> None:
    """List the problems that report an event again, as distinct from faults that came back after a fix."""
    from recommender.logs import Output, check_output, input_files

    if output:
        check_output(output, Output.DUPLICATES, input_files(files, profile), overwrite)
    with progress_bars() as progress:
        linking = recommender.link(
            files,
            model=model,
            rerank="auto" if model else "never",
            merge_duplicates=True,
            encoder=encoder,
            profile=profile,
            progress=progress,
            device=device,
        )
    found = linking.duplicates
    if output:
        linking.write_duplicates(output, overwrite=overwrite)
    if as_json:
        typer.echo(found.to_json(orient="records", date_format="iso", date_unit="s"))
    elif not output:
        _show(found)
    err.print(f"Problems that report an event again: {len(found):,}." + (f" Wrote {output}." if output else ""))


def _show(found: "pd.DataFrame") -> None:
    for row in found.to_dict("records"):
        tenant = f"{row['tenant_id']}: " if row["tenant_id"] else ""
        out.print(one_line(f"{tenant}{row['record_id']} repeats {row['duplicate_of']} ({row['confidence']:.0%})"))
        for line in (f"{row['first_datetime']}  {row['first_text']}", f"{row['datetime']}  {row['text']}"):
            out.print(one_line(f"  {line}"))
        out.print(one_line(f"  {row['reason']}"), style="dim")


@with_profile
def train(
    call: typer.Context,
    profile: "Profile",
    files: FilesUnlessStore = None,
    folder: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="The model's folder.")] = None,
    store: OptionalStore = None,
    architecture: Annotated[options.ArchitectureName, typer.Option(help="The kind of model.")] = "pr-cdlm",
    base: Annotated[str, typer.Option(metavar="NAME|DIR", help="The encoder to start from.")] = options.SBERT,
    context: Annotated[options.Context, typer.Option(help="The neighbouring entries to read too.")] = "none",
    max_minutes: Annotated[float, typer.Option(metavar="N", help="The time limit.")] = options.MAX_MINUTES,
    seed: Annotated[int, typer.Option(metavar="N", help="Makes a run repeatable.")] = 0,
    window: Window = options.WINDOW,
    encoder: Encoder = options.ENCODER,
    split: Split = False,
    device: OnDevice = "auto",
) -> None:
    """Train a reranker on a log's own links. An interrupted run resumes."""
    if store:
        settings = given(call, "architecture", "base", "context", "max_minutes", "seed", "device")
        with progress_bars() as progress:
            _summarise_training(recommender.Store.open(store).train(**settings, progress=progress), store)
        return
    files, folder = needs_files(call, files, folder)
    with progress_bars() as progress:
        card = recommender.train(
            files,
            folder,
            architecture=architecture,
            base=base,
            context=context,
            max_minutes=max_minutes,
            seed=seed,
            window=window,
            encoder=encoder,
            split=split,
            profile=profile,
            progress=progress,
            device=device,
        )
    _summarise_training(card, folder)


def _summarise_training(card: "Card", folder: Path) -> None:
    scores, limited = card.held_out, ", shortened by the time limit" if card.cut_short else ""
    err.print(f"Wrote {folder} after {card.minutes:.1f} minutes{limited}.")
    err.print(
        f"Held-out link F1 on {card.data.held_out_links:,} links: "
        f"{100 * scores.f1_with:.1f} with the model, {100 * scores.f1_without:.1f} without."
    )
    if card.data.labels == "inferred":
        err.print("Those links are inferred, so this shows agreement with the cold run and not accuracy.")
    if not (card.weights.pr_cdlm or card.weights.encoder):
        err.print("The model added too little to get any weight, so it changes no link. Train again with more links.")


METRICS = {"muc": "MUC", "b_cubed": "B³", "ceaf_e": "CEAF-e", "lea": "LEA", "blanc": "BLANC"}


@with_profile
def evaluate(
    gold: Annotated[Path, typer.Argument(metavar="GOLD", help="The true chains, of the whole log or a part of it.")],
    predicted: Annotated[Path, typer.Argument(metavar="PREDICTED", help="The linked log.")],
    profile: "Profile",
    as_json: JsonScores = False,
) -> None:
    """Score a linked log against true chains."""
    result = recommender.evaluate(gold, predicted, profile=profile)
    if as_json:
        typer.echo(json.dumps(asdict(result), indent=2))
        return
    out.print(f"{result.records:,} records scored. Scores are in percent.")
    for table in (_links(result), _coreference(result), _tenants(result), _coverage(result)):
        if table.row_count:
            out.print()
            out.print(table)


def _links(result: "Evaluation") -> Table:
    table = _table("Links", "Precision", "Recall", "F1", "True", "Predicted", "Right")
    rows = {"All": result.links}
    if result.open_links != result.links:
        rows["Not known before"] = result.open_links
    for name, score in rows.items():
        counts = (f"{count:,}" for count in (score.true, score.predicted, score.right))
        table.add_row(name, *_percent(score.precision, score.recall, score.f1), *counts)
    return table


def _coreference(result: "Evaluation") -> Table:
    table = _table("Chains", "With singletons: P", "R", "F1", "Without: P", "R", "F1")
    both = (result.with_singletons, result.without_singletons)
    for field, name in METRICS.items():
        scores = (getattr(scores, field) for scores in both)
        table.add_row(name, *(cell for each in scores for cell in _percent(each.precision, each.recall, each.f1)))
    table.add_row("CoNLL", *(cell for scores in both for cell in ("", "", *_percent(scores.conll))))
    return table


def _tenants(result: "Evaluation") -> Table:
    table = _table("Tenant", "Records", "Link F1", "Not known before", "CoNLL", "No singletons")
    if len(result.tenants) > 1:
        for name, own in result.tenants.items():
            shares = (own.links.f1, own.open_links.f1, own.with_singletons.conll, own.without_singletons.conll)
            table.add_row(name, f"{own.records:,}", *_percent(*shares))
    return table


def _coverage(result: "Evaluation") -> Table:
    table = _table("Confidence from", "Proposals", "Precision", "Coverage")
    for point in result.by_confidence:
        table.add_row(f"{point.threshold:.2f}", f"{point.proposals:,}", *_percent(point.precision, point.coverage))
    return table


def _table(subject: str, *figures: str) -> Table:
    return Table(subject, *(Column(title, justify="right") for title in figures), box=None, pad_edge=False)


def _percent(*shares: float) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]
