"""Runs the grid and writes what came of it."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from index.devices import Device, using
from index.encoders import load_encoder
from index.models import locate
from index.progress import Progress, silent
from recommender.enrich.preparation import prepare
from recommender.errors import InputError
from recommender.folders import held, write_text
from recommender.logs import Profile, input_files, read_log, write_table
from recommender.logs.inputs import LogSource
from recommender.logs.log import INFORMATION
from recommender.study.thesis.corpus import Corpus
from recommender.study.thesis.grid import Grid, Settings, Setup, Variant
from recommender.study.thesis.marking import mark_run
from recommender.study.thesis.report import render
from recommender.study.thesis.runs import Bench
from rerank.scorers.architectures import DESIGNS
from rerank.scorers.networks import load_transformer

logger = logging.getLogger(__name__)

REPORT_FILE, TABLE_FILE, RUNS_FOLDER = "report.html", "results.csv", "runs"


@dataclass(frozen=True)
class Study:
    table: pd.DataFrame
    """The content of `TABLE_FILE`."""
    notes: tuple[str, ...]
    """What was left out of the grid, and why."""


def study_thesis(
    source: LogSource,
    folder: Path,
    grid: Grid,
    settings: Settings,
    *,
    profile: Profile | None = None,
    progress: Progress = silent,
    device: Device = "auto",
) -> Study:
    """Train, score and report each set-up of the grid. The runs that `folder` holds already are not made again.

    Raises:
        InputError: The log has too few known links, or it or the folder cannot be used.
        ModelError: A model cannot be found, or the base lacks what an architecture needs.
    """
    with using(device):
        log, encoder = read_log(source, profile), load_encoder(settings.encoder)
        whole = Corpus.of(prepare(log, encoder, progress=progress), encoder, progress)
        whole.check()
        _check_base(grid, settings.base)
        (grid, skipped), (corpora, missing) = _worthwhile(grid, whole.records), _variants(whole, grid)
        notes = missing + skipped
        with _claimed(folder):
            benches = {
                name: Bench(corpus, settings, folder / RUNS_FOLDER, progress) for name, corpus in corpora.items()
            }
            planned = [(bench, setup) for variant, bench in benches.items() for setup in grid.setups(variant)]
            table = pd.concat(_marked(planned, grid), ignore_index=True)
            write_table(table.round(4), folder / TABLE_FILE)
            names = [Path(file).name for file in input_files(source, None)]
            sizes = {variant: corpus.sizes for variant, corpus in corpora.items()}
            write_text(folder / REPORT_FILE, render(table, sizes, settings, names, notes))
    return Study(table, tuple(notes))


def _marked(planned: list[tuple[Bench, Setup]], grid: Grid) -> Iterator[pd.DataFrame]:
    for number, (bench, setup) in enumerate(planned, 1):
        kept, lacking = bench.kept(setup), "" if setup.ablation == "none" else f", without {setup.ablation}"
        ending = ", kept from before" if kept else ""
        logger.info("Run %d of %d: %s%s (%s)%s.", number, len(planned), setup.title, lacking, setup.variant, ending)
        yield mark_run(setup, kept or bench.run(setup), bench.corpus.mentions, grid.linkages)


def _check_base(grid: Grid, base: str) -> None:
    transformer, _ = load_transformer(locate(base))
    for name in grid.architectures:
        DESIGNS[name].check(transformer)


def _variants(whole: Corpus, grid: Grid) -> tuple[dict[Variant, Corpus], list[str]]:
    corpora: dict[Variant, Corpus] = {"with-overlap": whole} if "with-overlap" in grid.variants else {}
    if "without-overlap" not in grid.variants:
        return corpora, []
    apart = whole.without_overlap()
    if apart.shortage and not corpora:
        raise InputError(f"Without funcloc overlap the log has {apart.shortage}. Choose --variant with-overlap.")
    if apart.shortage:
        return corpora, [f"The variant without funcloc overlap is left out: it has {apart.shortage}."]
    if corpora and apart.sizes.equals(whole.sizes):
        return corpora, ["The variant without funcloc overlap is left out: no link was written as one entry."]
    return corpora | {"without-overlap": apart}, []


def _worthwhile(grid: Grid, records: pd.DataFrame) -> tuple[Grid, list[str]]:
    """The grid without the runs that would only repeat others, and the reasons."""
    notes = []
    if "funcloc" in grid.ablations and (records["funcloc"] == "").all():
        grid = replace(grid, ablations=tuple(each for each in grid.ablations if each != "funcloc"))
        notes.append("The ablation of funcloc is left out: the log has no funclocs.")
    if {"advanced", "none"} <= set(grid.contexts) and not (records["type"] == INFORMATION).any():
        grid = replace(grid, contexts=tuple(each for each in grid.contexts if each != "advanced"))
        notes.append("The advanced context is left out: the log has no information records, so it would be empty.")
    return grid, notes


def _claimed(folder: Path) -> AbstractContextManager[None]:
    """Hold a folder that is new or a study's. No file of another origin is written over."""
    runs = folder / RUNS_FOLDER
    if folder.is_file() or (not runs.is_dir() and any((folder / name).exists() for name in (REPORT_FILE, TABLE_FILE))):
        raise InputError(f"{folder} exists and holds no study. Give a new or empty folder.")
    return held(folder, runs / ".lock", "study")
