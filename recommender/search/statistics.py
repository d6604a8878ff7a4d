"""The records that one caller may see, with statistics that come from them alone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Self

import numpy as np

from index.postings import Postings
from recommender.cases.corpus import Corpus
from recommender.cases.equipment import Location


@dataclass(frozen=True)
class TermStats:
    frequencies: np.ndarray
    """How many visible records hold each term."""
    idf: np.ndarray
    masses: np.ndarray
    """The summed idf of each record's terms."""

    @classmethod
    def of(cls, postings: Postings, visible: np.ndarray) -> Self:
        frequencies = visible.astype(np.float32) @ postings.matrix
        idf = np.log(np.float32(visible.sum() + 2) / np.maximum(frequencies, 1))
        return cls(frequencies, idf, np.maximum(postings.matrix @ idf, 1e-6))

    @cached_property
    def log_masses(self) -> np.ndarray:
        return np.log(self.masses)


@dataclass(frozen=True, eq=False)
class CorpusStats:
    corpus: Corpus
    allowed: np.ndarray
    """Which tenants are visible."""
    visible: np.ndarray
    terms: TermStats
    words: TermStats
    wording: np.ndarray
    """The idf of each of the corpus's `words`, and zero for a code."""
    equipment_counts: np.ndarray
    """How many visible records are about the equipment before each."""
    latest: np.ndarray
    """The time of each tenant's latest record. One that is dated in the future does not count."""

    @classmethod
    def of(cls, corpus: Corpus, tenants: frozenset[str] | None) -> Self:
        allowed = np.array([tenants is None or name in tenants for name in corpus.tenant_names.tolist()], bool)
        visible = allowed[corpus.tenants]
        words = TermStats.of(corpus.words, visible)
        wording = words.idf * np.array([term.isalpha() or not term.isalnum() for term in corpus.words.names], bool)
        counts = np.bincount(corpus.equipment.terms[visible], minlength=len(corpus.equipment.names))
        past = corpus.between(None, datetime.now() + timedelta(days=1))
        latest = np.full(len(allowed), np.datetime64(datetime.min, "s"))
        np.maximum.at(latest.view(np.int64), corpus.tenants[past], corpus.times[past].view(np.int64))
        return cls(
            corpus,
            allowed,
            visible,
            TermStats.of(corpus.terms, visible),
            words,
            wording,
            np.cumsum([0, *counts]),
            latest,
        )

    @cached_property
    def count(self) -> int:
        """The number of visible records."""
        return int(self.visible.sum())

    @property
    def as_of(self) -> datetime:
        """The time of the latest visible record, or today's start if there is none."""
        latest = self.latest[self.allowed].max(initial=np.datetime64(datetime.min, "s")).item()
        return latest if latest > datetime.min else datetime.combine(date.today(), time.min)

    def during(self, since: datetime | None, until: datetime | None) -> np.ndarray:
        """Return which records are visible and of this time."""
        return self.visible & self.corpus.between(since, until)

    def frequency(self, term: str) -> float:
        number = self.corpus.terms.numbers.get(term)
        return 0 if number is None else self.terms.frequencies[number]

    def locate(self, funcloc: str, text: str = "") -> Location:
        return Location.of(funcloc, text, self.corpus, self.visible, self.equipment_counts)
