"""Runs the grid, evaluates each run's chains at every linkage and threshold, chooses on dev, and writes the results."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from index.devices import Device, using
from index.encoders import load_encoder
from index.models import locate
from index.progress import Progress, silent
from recommender import options
from recommender.enrich.preparation import prepare
from recommender.errors import InputError
from recommender.folders import held, write_text
from recommender.logs import Profile, input_files, read_log, write_table
from recommender.logs.inputs import LogSource
from recommender.logs.log import INFORMATION
from recommender.research.clustering import Graph, Linkage, agglomerate, best_antecedents, with_siblings
from recommender.research.thesis.corpus import DEV, TEST, StudyLog
from recommender.research.thesis.grid import OURS, Setup, StudyGrid, ThesisSettings, Variant
from recommender.research.thesis.report import render
from recommender.research.thesis.runs import Experiment, ThesisRun
from rerank.metrics import ABSENT, coreference, ratio, without_singletons
from rerank.models.architectures import ARCHITECTURES
from rerank.models.networks import load_transformer

logger = logging.getLogger(__name__)

RANKING = "best antecedent"
"""In place of a linkage, for the models that rank."""
THRESHOLDS = np.arange(1, 10) / 10
QUANTILES = np.arange(20) / 20
"""Of the best scores on dev. They are tried too, since a briefly trained model may use only a sliver of the scale."""


@dataclass(frozen=True)
class Predictions:
    """What a run says about one part: its mentions, and the problems of other parts that they were offered."""

    graph: Graph
    own: np.ndarray
    problem: np.ndarray
    true: np.ndarray
    shifts: np.ndarray

    @classmethod
    def of(cls, run: ThesisRun, mentions: pd.DataFrame, part: str) -> Self:
        own = mentions.index[mentions["part"] == part]
        asked = np.isin(run.solutions, own)
        rows = np.union1d(own, run.problems[asked])
        solutions, problems = (np.searchsorted(rows, side[asked]) for side in (run.solutions, run.problems))
        columns = (mentions[name].loc[rows].to_numpy() for name in ("problem", "chain", "shift"))
        return cls(Graph(len(rows), solutions, problems, run.scores[asked]), np.isin(rows, own), *columns)

    def merges(self, linkage: Linkage | None) -> Graph:
        return agglomerate(with_siblings(self.graph), linkage) if linkage else best_antecedents(self.graph)

    def evaluate(self, chains: np.ndarray) -> dict[str, float]:
        """Return the link and coreference scores of `chains`, as `evaluate` would with this part alone as gold."""
        true = np.where(self.own, self.true, ABSENT)
        found = np.where(np.isin(chains, chains[self.own]), chains, ABSENT)
        full, sparse = coreference(true, found), coreference(without_singletons(true), without_singletons(found))
        (right, wanted, given), within = self._link_counts(chains), self._link_counts(chains, self.shifts)
        across = np.subtract((right, wanted, given), within)
        return {
            "link_precision": ratio(right, given),
            "link_recall": ratio(right, wanted),
            "link_f1": ratio(2 * right, wanted + given),
            "conll_f1": full.conll,
            "conll_f1_without_singletons": sparse.conll,
            "muc_f1": full.muc.f1,
            "b_cubed_f1": full.b_cubed.f1,
            "ceaf_e_f1": full.ceaf_e.f1,
            "links_within_shifts": within[1],
            "links_across_shifts": across[1],
            "link_f1_within_shifts": ratio(2 * within[0], within[1] + within[2]),
            "link_f1_across_shifts": ratio(2 * across[0], across[1] + across[2]),
        } | self._confusion(chains)

    def _link_counts(self, chains: np.ndarray, *alike: np.ndarray) -> tuple[int, int, int]:
        """Count the right, the true and the predicted links whose two records agree in each array of `alike`."""

        def sharing(*keys: np.ndarray) -> int:
            group = np.unique(np.column_stack([*keys, *alike]), axis=0, return_inverse=True)[1]
            return int(np.bincount(group, self.problem)[group[~self.problem]].sum())

        return sharing(self.true, chains), sharing(self.true), sharing(chains)

    def _confusion(self, chains: np.ndarray) -> dict[str, float]:
        """Return the confusion matrix of the scored pairs, and `reach`: the share of the true links among them."""
        true, found = (each[self.graph.first] == each[self.graph.second] for each in (self.true, chains))
        counts = np.bincount(2 * found + true, minlength=4).tolist()
        names = ("true_negatives", "false_negatives", "false_positives", "true_positives")
        return dict(zip(names, counts, strict=True)) | {"reach": ratio(true.sum(), self._link_counts(chains)[1])}


def evaluate_run(setup: Setup, run: ThesisRun, mentions: pd.DataFrame, linkages: Sequence[Linkage]) -> pd.DataFrame:
    """Evaluate a run, and return a row for each linkage, threshold and part.

    `tuned` marks the threshold that gives a linkage its best link F1 on dev, and `chosen` the best of those. Our
    default keeps the threshold that it ships with.
    """
    readings = {part: Predictions.of(run, mentions, part) for part in (DEV, TEST)}
    best = best_antecedents(readings[DEV].graph).scores
    thresholds = np.unique(np.r_[THRESHOLDS, options.THRESHOLD, np.quantile(best, QUANTILES) if len(best) else []])
    ours, rows = setup.architecture == OURS, []
    for linkage in [None] if ours or ARCHITECTURES[setup.architecture].ranks else list(dict.fromkeys(linkages)):
        for part, predictions in readings.items():
            merges, key = predictions.merges(linkage), asdict(setup) | {"linkage": linkage or RANKING, "part": part}
            rows += [key | {"threshold": each} | predictions.evaluate(merges.cut(each)) for each in thresholds]
    table = pd.DataFrame(rows)
    tried = table[(table["part"] == DEV) & ((table["threshold"] == options.THRESHOLD) | (not ours))]
    tuned = tried.loc[tried.groupby("linkage")["link_f1"].idxmax()]
    table["tuned"] = table["threshold"] == table["linkage"].map(tuned.set_index("linkage")["threshold"])
    table["chosen"] = table["tuned"] & (table["linkage"] == tuned.set_index("linkage")["link_f1"].idxmax())
    return table.assign(**asdict(run.effort)) if run.effort else table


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
    grid: StudyGrid,
    settings: ThesisSettings,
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
        whole = StudyLog.of(prepare(log, encoder, progress=progress), encoder, progress)
        whole.check()
        _check_base(grid, settings.base)
        (grid, skipped), (corpora, missing) = _worthwhile(grid, whole.records), _variants(whole, grid)
        notes = missing + skipped
        with _claimed(folder):
            experiments = {
                name: Experiment(corpus, settings, folder / RUNS_FOLDER, progress) for name, corpus in corpora.items()
            }
            planned = [
                (experiment, setup) for variant, experiment in experiments.items() for setup in grid.setups(variant)
            ]
            table = pd.concat(_marked(planned, grid), ignore_index=True)
            write_table(table.round(4), folder / TABLE_FILE)
            names = [Path(file).name for file in input_files(source, None)]
            sizes = {variant: corpus.sizes for variant, corpus in corpora.items()}
            write_text(folder / REPORT_FILE, render(table, sizes, settings, names, notes))
    return Study(table, tuple(notes))


def _marked(planned: list[tuple[Experiment, Setup]], grid: StudyGrid) -> Iterator[pd.DataFrame]:
    for number, (experiment, setup) in enumerate(planned, 1):
        kept, lacking = experiment.kept(setup), "" if setup.ablation == "none" else f", without {setup.ablation}"
        ending = ", kept from before" if kept else ""
        logger.info("Run %d of %d: %s%s (%s)%s.", number, len(planned), setup.title, lacking, setup.variant, ending)
        yield evaluate_run(setup, kept or experiment.run(setup), experiment.corpus.mentions, grid.linkages)


def _check_base(grid: StudyGrid, base: str) -> None:
    transformer, _ = load_transformer(locate(base))
    for name in grid.architectures:
        ARCHITECTURES[name].check(transformer)


def _variants(whole: StudyLog, grid: StudyGrid) -> tuple[dict[Variant, StudyLog], list[str]]:
    corpora: dict[Variant, StudyLog] = {"with-overlap": whole} if "with-overlap" in grid.variants else {}
    if "without-overlap" not in grid.variants:
        return corpora, []
    apart = whole.without_overlap()
    if apart.shortage and not corpora:
        raise InputError(
            "Without funcloc overlap the log has {shortage}. Choose --variant with-overlap.", shortage=apart.shortage
        )
    if apart.shortage:
        return corpora, [f"The variant without funcloc overlap is left out: it has {apart.shortage}."]
    if corpora and apart.sizes.equals(whole.sizes):
        return corpora, ["The variant without funcloc overlap is left out: no link was written as one entry."]
    return corpora | {"without-overlap": apart}, []


def _worthwhile(grid: StudyGrid, records: pd.DataFrame) -> tuple[StudyGrid, list[str]]:
    """Return the grid without the runs that would only repeat others, and the reasons."""
    notes = []
    if "funcloc" in grid.ablations and (records["funcloc"] == "").all():
        grid = replace(grid, ablations=tuple(each for each in grid.ablations if each != "funcloc"))
        notes.append("The ablation of funcloc is left out: the log has no funclocs.")
    if {"advanced", "none"} <= set(grid.contexts) and not (records["type"] == INFORMATION).any():
        grid = replace(grid, contexts=tuple(each for each in grid.contexts if each != "advanced"))
        notes.append("The advanced context is left out: the log has no information records, so it would be empty.")
    return grid, notes


def _claimed(folder: Path) -> AbstractContextManager[None]:
    """Return the lock on a folder, which must be new or a study's, so that no other file is written over."""
    runs = folder / RUNS_FOLDER
    if folder.is_file() or (not runs.is_dir() and any((folder / name).exists() for name in (REPORT_FILE, TABLE_FILE))):
        raise InputError("{folder} exists and holds no study. Give a new or empty folder.", folder=folder)
    return held(folder, runs / ".lock", "study")
