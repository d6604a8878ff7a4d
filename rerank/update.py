"""Judges a slice again when only some of its solutions are new.

A pair's evidence does not depend on other pairs. So it is weighed once and kept, and only decoding is repeated.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from index.progress import Progress, silent
from rerank import reranking
from rerank.apply import Judgement, apply
from rerank.decoding import decode
from rerank.evidence.delay import arrivals
from rerank.evidence.model import Evidence, EvidenceModel
from rerank.evidence.place import Relation
from rerank.records import Pairs, Slice

BLOCK = 2000
"""Solutions that are weighed at a time."""
CONTENDERS, KEPT = 32, 10
"""A solution's best candidates, before and after it has met all its rivals. A rival may take any of the first few."""
NEGLIGIBLE = 0.0005
"""A candidate that is more likely than this stays as well, or the others would gain its share."""


@dataclass(frozen=True)
class Weighed:
    """Pairs in any order, with their evidence."""

    solutions: np.ndarray
    problems: np.ndarray
    relations: np.ndarray
    evidence: np.ndarray
    """A column for each field of `Evidence`."""

    @classmethod
    def of(cls, judgement: Judgement) -> Self:
        pairs, evidence = judgement.pairs, np.column_stack(list(vars(judgement.evidence).values()))
        return cls(pairs.solutions, pairs.problems, judgement.relations, evidence)

    @classmethod
    def join(cls, some: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(each, column.name) for each in some]) for column in fields(cls)))

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.solutions, self.problems)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))


def update(model: EvidenceModel, part: Slice, earlier: Weighed, fresh: np.ndarray) -> Judgement:
    """Weigh the open solutions of the mask `fresh`, and decode them together with the `earlier` pairs of the others."""
    waiting = np.flatnonzero(fresh & part.open)
    standing = earlier[(part.open & ~fresh)[earlier.solutions] & ~earlier.pairs.among(part.rejected)]
    blocks = [_weigh(model, part, waiting[start : start + BLOCK]) for start in range(0, len(waiting), BLOCK)]
    nothing = np.zeros((len(part.known), len(fields(Evidence))))
    known = Weighed(part.known.solutions, part.known.problems, np.full(len(part.known), Relation.UNKNOWN), nothing)

    weighed = Weighed.join([standing, known, *blocks])
    weighed = weighed[np.argsort(weighed.pairs.keys)]
    pairs, evidence, is_known = weighed.pairs, Evidence(*weighed.evidence.T), weighed.pairs.among(part.known)
    _, again = model.sites.get(part.tenant, model.any_site).habits.chain_odds
    beliefs = decode(pairs, evidence.log_odds, is_known, again).beliefs
    return Judgement(part, pairs, is_known, weighed.relations, evidence, again, beliefs, {})


def rerank_fresh(
    reranker: reranking.Reranker, judgement: Judgement, fresh: np.ndarray, progress: Progress = silent
) -> Judgement:
    """The other solutions keep what the reranker said of them before."""
    at = reranking.shortlist(judgement)
    at = at[fresh[judgement.pairs.solutions[at]]]
    log_ratios = judgement.evidence.reranker.copy()
    scores = reranking.read(reranker.scorers, judgement, at, progress)
    log_ratios[at] = reranker.blend.log_ratios(scores, judgement.evidence.text[at])
    return judgement.with_reranker(log_ratios)


def worth_keeping(judgement: Judgement, solutions: np.ndarray, count: int = KEPT) -> Judgement:
    """Only the candidates that may still matter, of the solutions in a mask."""
    chosen = (judgement.ranks < count) | (judgement.beliefs > NEGLIGIBLE)
    chosen &= solutions[judgement.pairs.solutions] & ~judgement.known
    some = Weighed.of(judgement)[chosen]
    return replace(
        judgement,
        pairs=some.pairs,
        known=judgement.known[chosen],
        relations=some.relations,
        evidence=Evidence(*some.evidence.T),
        beliefs=judgement.beliefs[chosen],
    )


def _weigh(model: EvidenceModel, part: Slice, solutions: np.ndarray) -> Weighed:
    chosen, windows = np.isin(np.arange(len(part.solutions)), solutions), part.windows(model.window)
    edges = (np.bincount(edge[solutions], minlength=len(part.problems) + 1) for edge in (windows.start, windows.stop))
    within = np.cumsum(np.subtract(*edges))[:-1] > 0
    within[part.cited.problems[chosen[part.cited.solutions]]] = True
    within[0] |= not within.any()  # A slice needs a problem, even one that is no candidate.

    few = part.take(chosen, within)
    weighed = Weighed.of(worth_keeping(apply(model, few), np.ones(len(solutions), bool), CONTENDERS))
    # Solutions arrive at the rate of the whole slice, which the few do not show.
    rates = arrivals(few, model.window) / arrivals(part, model.window)[solutions]
    weighed.evidence[:, 0] += np.log(rates)[weighed.solutions]
    return replace(weighed, solutions=solutions[weighed.solutions], problems=np.flatnonzero(within)[weighed.problems])
