"""Divides a log's links into those to learn from and those to be measured on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from index.progress import Progress
from rerank.linkage.linker import Linker
from rerank.linkage.scored import ScoredPairs
from rerank.records import Pairs, Slice

BLOCKS, HELD_OUT_BLOCKS = 20, (3, 10, 17)
"""Links are held out in stretches of time, which is how they are missing from a log."""
SURE = 0.97
MAX_HELD_OUT = 1500
MIN_KNOWN = 200
"""With fewer known links, too few could be held out, and sure inferred ones stand in if there are more of those."""


@dataclass(frozen=True)
class TenantSplit:
    """One tenant's share of the training."""

    scored: ScoredPairs
    """The linker's predictions without the held-out links."""
    blind: ScoredPairs
    """Its predictions without any links. Their mistakes are the hard negatives."""
    training: Pairs
    held_out: Pairs

    @property
    def part(self) -> Slice:
        return self.scored.part


@dataclass(frozen=True)
class TrainingData:
    tenant_splits: list[TenantSplit]
    labels: Literal["known", "inferred"]
    """What the held-out links are."""

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of training links and of held-out links."""
        return sum(len(each.training) for each in self.tenant_splits), sum(
            len(each.held_out) for each in self.tenant_splits
        )


def split_links(slices: list[Slice], window: float, progress: Progress) -> TrainingData:
    """Split the links into training and held-out ones. Training has the known links and the sure inferred ones."""
    testable = [_testable(part, window) for part in slices]
    if (known := sum(map(len, testable))) < MIN_KNOWN:
        predictions, blinds = _predict(slices, window, progress)
        inferred = [_sure(scored) for scored in predictions]
        if sum(map(len, inferred)) > known:
            return TrainingData(list(map(_tenant_split, predictions, blinds, _hold_out(inferred))), "inferred")
    held_out = _hold_out(testable)
    hidden = [
        replace(part, known=part.known[~np.isin(part.known.problems, pairs.problems)])
        for part, pairs in zip(slices, held_out, strict=True)
    ]
    return TrainingData(list(map(_tenant_split, *_predict(hidden, window, progress), held_out)), "known")


def _predict(slices: list[Slice], window: float, progress: Progress) -> tuple[list[ScoredPairs], list[ScoredPairs]]:
    linker = Linker.fit(slices, window, progress)
    return linker.predict(slices), linker.predict([replace(part, known=Pairs()) for part in slices])


def _tenant_split(scored: ScoredPairs, blind: ScoredPairs, held_out: Pairs) -> TenantSplit:
    links = Pairs.union(scored.part.known, _sure(scored))
    unseen = np.isin(links.problems, held_out.problems) | np.isin(links.solutions, held_out.solutions)
    return TenantSplit(scored, blind, links[~unseen], held_out)


def _testable(part: Slice, window: float) -> Pairs:
    """Return the known links that linking would have had to find, and could have."""
    known = part.known
    return known[~part.one_entry(known) & part.windows(window).holds(known.solutions, known.problems)]


def _sure(scored: ScoredPairs) -> Pairs:
    return scored.pairs[~scored.known & (scored.decoding.probabilities >= SURE)]


def _hold_out(links: list[Pairs]) -> list[Pairs]:
    """Return each tenant's links to hold out: whole chains, from the same stretches of its time."""
    width = min(MAX_HELD_OUT * BLOCKS / len(HELD_OUT_BLOCKS) / max(sum(map(len, links)), 1), 1)
    held_out = []
    for pairs in links:
        problems = np.unique(pairs.problems)
        block, within = np.divmod(np.arange(len(problems)) * BLOCKS / max(len(problems), 1), 1)
        held_out.append(pairs[np.isin(pairs.problems, problems[np.isin(block, HELD_OUT_BLOCKS) & (within < width)])])
    return held_out
