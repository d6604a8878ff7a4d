"""Applies an evidence model to one slice. This is pure: the same model and slice give the same judgement anywhere."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from index.threads import single_threaded
from rerank.decoding import decode, ranks
from rerank.evidence.model import Evidence, EvidenceModel, Survey
from rerank.evidence.place import Traffic
from rerank.evidence.text import Comparison
from rerank.records import Pairs, Slice


@dataclass(frozen=True)
class Judgement:
    """A slice's candidates and known links, each with its evidence and its probability."""

    part: Slice
    pairs: Pairs
    known: np.ndarray
    relations: np.ndarray
    evidence: Evidence
    again: float
    beliefs: np.ndarray
    sources: dict[str, Pairs]
    """The candidates that each source gave."""
    reranked: bool = False

    @property
    def ranks(self) -> np.ndarray:
        """Each pair's place among its solution's candidates, from 0."""
        return ranks(self.pairs.solutions, self.beliefs)

    def with_reranker(self, log_ratios: np.ndarray) -> Self:
        """Decoded again, with a reranker's say on each pair."""
        evidence = replace(self.evidence, reranker=log_ratios)
        beliefs = decode(self.pairs, evidence.log_odds, self.known, self.again).beliefs
        return replace(self, evidence=evidence, beliefs=beliefs, reranked=True)


@single_threaded()
def apply(model: EvidenceModel, part: Slice) -> Judgement:
    """Retrieve, weigh and decode the candidates of every open solution in `part`."""
    site = model.sites.get(part.tenant) or replace(model.any_site, traffic=Traffic.of(part.solutions.paths))
    texts = Comparison(model.space.views(part.solutions), model.space.views(part.problems), site.panel, model.window)
    measured, _ = Survey.of(part, texts, site.traffic, model.window).measure(model.association, model.sources, Pairs())
    evidence = measured.weigh(site.habits, model.text_weights)
    _, again = site.habits.chain_odds
    beliefs = decode(measured.pairs, evidence.log_odds, measured.known, again).beliefs
    return Judgement(
        part, measured.pairs, measured.known, measured.relations, evidence, again, beliefs, measured.sources
    )
