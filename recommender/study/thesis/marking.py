"""Builds chains from a run's scores at each linkage and threshold, marks them, and chooses on dev."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pandas as pd

from recommender import options
from recommender.study.thesis.corpus import DEV, TEST
from recommender.study.thesis.grid import OURS, Setup
from recommender.study.thesis.runs import Run
from rerank.clustering import Graph, Linkage, agglomerate, best_antecedents, with_siblings
from rerank.metrics import ABSENT, coreference, ratio, without_singletons
from rerank.scorers.architectures import DESIGNS

RANKING = "best antecedent"
"""In place of a linkage, for the models that rank."""
THRESHOLDS = np.arange(1, 10) / 10
QUANTILES = np.arange(20) / 20
"""Of the best scores on dev. They are tried too, since a briefly trained model may use only a sliver of the scale."""


@dataclass(frozen=True)
class Paper:
    """What a run says about one part: its mentions, and the problems of other parts that they were offered."""

    graph: Graph
    own: np.ndarray
    problem: np.ndarray
    true: np.ndarray
    shifts: np.ndarray

    @classmethod
    def of(cls, run: Run, mentions: pd.DataFrame, part: str) -> Self:
        own = mentions.index[mentions["part"] == part]
        asked = np.isin(run.solutions, own)
        rows = np.union1d(own, run.problems[asked])
        solutions, problems = (np.searchsorted(rows, side[asked]) for side in (run.solutions, run.problems))
        columns = (mentions[name].loc[rows].to_numpy() for name in ("problem", "chain", "shift"))
        return cls(Graph(len(rows), solutions, problems, run.scores[asked]), np.isin(rows, own), *columns)

    def merges(self, linkage: Linkage | None) -> Graph:
        return agglomerate(with_siblings(self.graph), linkage) if linkage else best_antecedents(self.graph)

    def mark(self, chains: np.ndarray) -> dict[str, float]:
        """As `evaluate` scores a gold file that holds this part alone."""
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
        """The right, the true and the predicted links, of those whose two records are alike in this too."""

        def sharing(*keys: np.ndarray) -> int:
            group = np.unique(np.column_stack([*keys, *alike]), axis=0, return_inverse=True)[1]
            return int(np.bincount(group, self.problem)[group[~self.problem]].sum())

        return sharing(self.true, chains), sharing(self.true), sharing(chains)

    def _confusion(self, chains: np.ndarray) -> dict[str, float]:
        """Over the pairs that were scored. `reach` is the share of the true links that are among them."""
        true, found = (each[self.graph.first] == each[self.graph.second] for each in (self.true, chains))
        counts = np.bincount(2 * found + true, minlength=4).tolist()
        names = ("true_negatives", "false_negatives", "false_positives", "true_positives")
        return dict(zip(names, counts, strict=True)) | {"reach": ratio(true.sum(), self._link_counts(chains)[1])}


def mark_run(setup: Setup, run: Run, mentions: pd.DataFrame, linkages: Sequence[Linkage]) -> pd.DataFrame:
    """A row for each linkage, threshold and part.

    `tuned` marks the threshold that gives a linkage its best link F1 on dev, and `chosen` the best of those. Our
    default keeps the threshold that it ships with.
    """
    papers = {part: Paper.of(run, mentions, part) for part in (DEV, TEST)}
    best = best_antecedents(papers[DEV].graph).scores
    thresholds = np.unique(np.r_[THRESHOLDS, options.THRESHOLD, np.quantile(best, QUANTILES) if len(best) else []])
    ours, rows = setup.architecture == OURS, []
    for linkage in [None] if ours or DESIGNS[setup.architecture].ranks else list(dict.fromkeys(linkages)):
        for part, paper in papers.items():
            merges, key = paper.merges(linkage), asdict(setup) | {"linkage": linkage or RANKING, "part": part}
            rows += [key | {"threshold": each} | paper.mark(merges.cut(each)) for each in thresholds]
    table = pd.DataFrame(rows)
    tried = table[(table["part"] == DEV) & ((table["threshold"] == options.THRESHOLD) | (not ours))]
    tuned = tried.loc[tried.groupby("linkage")["link_f1"].idxmax()]
    table["tuned"] = table["threshold"] == table["linkage"].map(tuned.set_index("linkage")["threshold"])
    table["chosen"] = table["tuned"] & (table["linkage"] == tuned.set_index("linkage")["link_f1"].idxmax())
    return table.assign(**asdict(run.effort)) if run.effort else table
