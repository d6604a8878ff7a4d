"""Time windows over records that are sorted by time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

BLOCK = 128
"""Queries scored at once. Neighbours in time share most of their windows, so a block wastes little."""


@dataclass(frozen=True)
class Windows:
    """For each query, the range `start:stop` of the items that it may find."""

    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def between(cls, times: np.ndarray, earliest: np.ndarray, latest: np.ndarray) -> Self:
        """The items whose sorted `times` lie within each query's bounds, both included."""
        return cls(np.searchsorted(times, earliest), np.searchsorted(times, latest, "right"))

    def holds(self, queries: np.ndarray, items: np.ndarray) -> np.ndarray:
        return (self.start[queries] <= items) & (items < self.stop[queries])

    def foreign(self, queries: np.ndarray) -> int:
        """The most items that one of these queries may not find, of those that any of them may."""
        start, stop = self.start[queries], self.stop[queries]
        return int(stop.max() - start.min() - (stop - start).min())

    def blocks(self, max_foreign: float = np.inf) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of queries, each with the items that any of them may find."""
        waiting = np.flatnonzero(self.stop > self.start)
        runs = [waiting[first : first + BLOCK] for first in reversed(range(0, len(waiting), BLOCK))]
        while runs:
            if self.foreign(queries := runs.pop()) > max_foreign:
                runs += reversed(np.array_split(queries, 2))
            else:
                yield queries, np.arange(self.start[queries].min(), self.stop[queries].max())
