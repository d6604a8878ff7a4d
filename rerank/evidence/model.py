"""The evidence model, and the steps from a slice to the log-odds of its candidates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rerank.candidates import retrieve, retrieve_associated
from rerank.evidence import delay
from rerank.evidence.association import Association
from rerank.evidence.habits import Habits
from rerank.evidence.place import Places, Traffic
from rerank.evidence.text import Comparison, Panel
from rerank.evidence.views import Space
from rerank.records import Pairs, Slice

CITED, MENTIONED = 16.0, 5.0
"""The least log-odds of a pair whose solution names the problem's id: beyond doubt, and in passing."""
MAX_TEXT = 12.0
MIN_DENSITY = 1e-9


@dataclass(frozen=True)
class Site:
    """What is usual for one tenant."""

    panel: Panel
    traffic: Traffic
    habits: Habits


@dataclass(frozen=True)
class EvidenceModel:
    window: float
    """The longest delay, in hours."""
    sources: tuple[str, ...]
    """Those of `rerank.candidates.SOURCES` that are asked for candidates."""
    space: Space
    association: Association | None
    text_weights: np.ndarray
    sites: dict[str, Site]
    any_site: Site
    """Serves a tenant that the fit has not seen."""


@dataclass(frozen=True)
class Evidence:
    """Log-likelihood ratios for each pair. Their sum is its log-odds against the solution having no problem."""

    time: np.ndarray
    place: np.ndarray
    text: np.ndarray
    citation: np.ndarray
    reranker: np.ndarray

    @property
    def log_odds(self) -> np.ndarray:
        return self.time + self.place + self.text + self.citation + self.reranker


@dataclass(frozen=True)
class Measured:
    """A slice's candidates and known links, with all that can be said of them before any weighing."""

    pairs: Pairs
    known: np.ndarray
    spread: np.ndarray
    arrivals: np.ndarray
    relations: np.ndarray
    chances: np.ndarray
    features: np.ndarray
    citations: np.ndarray
    sources: dict[str, Pairs]

    def weigh(self, habits: Habits, text_weights: np.ndarray) -> Evidence:
        first, _ = habits.chain_odds
        time = np.log(self.densities(habits) * first / (habits.orphans * self.arrivals))
        place = np.log(np.append(habits.relations, 1)[self.relations] / self.chances)
        text = np.minimum(self.features @ text_weights.astype(np.float32), MAX_TEXT)
        citation = np.where(self.citations > 0, self.citations - np.minimum(time + place + text, 0), 0)
        return Evidence(time, place, text, citation, np.zeros(len(time)))

    def densities(self, habits: Habits) -> np.ndarray:
        return self.spread @ habits.delays.astype(np.float32) + MIN_DENSITY


@dataclass(frozen=True)
class Survey:
    """A slice with what stays the same about it while a model is fitted."""

    part: Slice
    window: float
    texts: Comparison
    places: Places
    traffic: Traffic
    sources: dict[str, Pairs]

    @classmethod
    def of(cls, part: Slice, texts: Comparison, traffic: Traffic, window: float) -> Self:
        places = Places.of(part)
        return cls(part, window, texts, places, traffic, retrieve(part, texts, places, window))

    def measure(
        self, association: Association | None, using: tuple[str, ...], unrelated: Pairs
    ) -> tuple[Measured, np.ndarray]:
        """The candidates, and the text features of some `unrelated` pairs to compare them with."""
        part, sources = self.part, dict(self.sources)
        associated = self.texts.associated(association) if association else None
        if associated:
            sources["association"] = retrieve_associated(part, associated, self.window)
        pairs = Pairs.union(part.known, *(found for name, found in sources.items() if name in using))
        pairs = pairs[~pairs.among(part.rejected)]
        relations = self.places.relate(pairs.solutions, pairs.problems)
        features, of_unrelated = self.texts.features(associated, pairs, unrelated)
        measured = Measured(
            pairs,
            pairs.among(part.known),
            delay.spread(part.delays(pairs), part.ticks(pairs), self.window),
            delay.arrivals(part, self.window)[pairs.solutions],
            relations,
            self.traffic.chances(part, pairs, relations),
            features,
            np.select([pairs.among(part.cited), pairs.among(part.mentioned)], [CITED, MENTIONED]),
            sources,
        )
        return measured, of_unrelated
