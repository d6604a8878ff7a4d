"""Cuts slices into chunks of bounded size, which overlap so far that each decides as the whole slice would."""

from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np

from rerank.decoding import NEIGHBOURS
from rerank.records import DAY, MAX_WINDOW, Pairs, Slice

SIZE = 10_000
"""The problems and solutions that a chunk decides on. They take a few seconds and a few hundred megabytes."""
REACH = 2
"""Solutions within one window compete for the same problems, and those within the next compete with them."""
MAX_MARGIN = 3000
"""The most records that a chunk borrows on each side. Only a flood has more within reach."""


@dataclass(frozen=True)
class Chunk:
    """Ranges of a slice's records. A chunk is cheap until it is taken."""

    whole: Slice
    own: slice
    """The solutions that it decides on."""
    solutions: slice
    """Those and their neighbours."""
    problems: slice

    def __len__(self) -> int:
        return self.solutions.stop - self.solutions.start + self.problems.stop - self.problems.start

    def take(self) -> tuple[Slice, slice]:
        """Its records, with those that a known link or a citation ties to them, and where its own solutions stand."""
        whole, ties = self.whole, Pairs.union(self.whole.known, self.whole.cited)
        solutions, problems = np.zeros(len(whole.solutions), bool), np.zeros(len(whole.problems), bool)
        solutions[self.solutions], problems[self.problems] = True, True
        solutions[ties.solutions[problems[ties.problems]]] = True
        problems[ties.problems[solutions[ties.solutions]]] = True
        first = int(solutions[: self.own.start].sum())
        return whole.take(solutions, problems), slice(first, first + self.own.stop - self.own.start)


def cut(part: Slice, window: float) -> list[Chunk]:
    """Chunks of like size that decide on each open solution once. A slice that is small enough stays whole."""
    size, everything = len(part.solutions) + len(part.problems), slice(0, len(part.solutions))
    if size <= SIZE:
        return [Chunk(part, everything, everything, slice(0, len(part.problems)))]
    windows, before, is_open = part.windows(window), part.problems_before, part.open
    places = np.arange(len(before)) + before
    chunks = []
    for own in starmap(slice, pairwise(np.searchsorted(places, np.linspace(0, size, -(-size // SIZE) + 1)))):
        if is_open[own].any():
            near = _with_neighbours(own, part.solutions.hours, places, REACH * (window + DAY))
            if (windows.stop[own] - windows.start[own]).max() < MAX_WINDOW:
                # Later problems are no candidates, but they show how long the log goes on.
                later = np.searchsorted(part.problems.hours, part.solutions.hours[near.stop - 1] + window + DAY)
                start, stop = windows.start[near].min(), min(later, windows.stop[near].max() + MAX_WINDOW)
            else:
                # In a flood, windows go by position, so both sides have to be cut at the same place.
                start = min(windows.start[own].min(), before[near.start])
                stop = max(windows.stop[own].max(), before[near.stop - 1])
            start = min(start, len(part.problems) - 1)
            chunks.append(Chunk(part, own, near, slice(start, max(stop, start + 1))))
    return chunks


def spread(chunks: list[Chunk]) -> list[int]:
    """The numbers of some chunks from all over the log that together are about as large as one may be."""
    sizes = np.array([len(chunk) for chunk in chunks])
    if sizes.sum() <= SIZE:
        return list(range(len(chunks)))
    count = max(round(SIZE / np.average(sizes, weights=sizes)), 1)
    return np.unique(np.searchsorted(sizes.cumsum(), (np.arange(count) + 0.5) * sizes.sum() / count)).tolist()


def _with_neighbours(own: slice, hours: np.ndarray, places: np.ndarray, reach: float) -> slice:
    """`places` are the solutions' positions among all records."""
    first, last = own.start, own.stop - 1
    start = min(np.searchsorted(hours, hours[first] - reach), first - REACH * NEIGHBOURS)
    stop = max(np.searchsorted(hours, hours[last] + reach, "right"), own.stop + REACH * NEIGHBOURS)
    earliest, latest = np.searchsorted(places, [places[first] - MAX_MARGIN, places[last] + MAX_MARGIN])
    return slice(max(start, earliest), min(stop, latest))
