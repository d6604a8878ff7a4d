"""Cuts slices into chunks of bounded size, which overlap so far that each decides as the whole slice would."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from index.windows import Windows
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
    size = len(part.solutions) + len(part.problems)
    if size <= SIZE:
        return [Chunk(part, *[slice(0, len(part.solutions))] * 2, slice(0, len(part.problems)))]
    hours, windows, is_open = part.solutions.hours, part.windows(window), part.open
    places = np.arange(len(hours)) + part.problems_before
    reach = REACH * (window + DAY)
    chunks = []
    for start, stop in pairwise(np.searchsorted(places, np.linspace(0, size, -(-size // SIZE) + 1))):
        if not is_open[start:stop].any():
            continue
        first = min(np.searchsorted(hours, hours[start] - reach), start - REACH * NEIGHBOURS)
        first = max(first, np.searchsorted(places, places[start] - MAX_MARGIN))
        end = max(np.searchsorted(hours, hours[stop - 1] + reach, "right"), stop + REACH * NEIGHBOURS)
        end = min(end, np.searchsorted(places, places[stop - 1] + MAX_MARGIN, "right"))
        problems = _problems(part, Windows(windows.start[first:end], windows.stop[first:end]), hours[end - 1], window)
        chunks.append(Chunk(part, slice(start, stop), slice(first, end), problems))
    return chunks


def spread(chunks: list[Chunk]) -> range:
    """The numbers of some evenly spaced chunks that together are about as large as one may be."""
    return range(0, len(chunks), -(-sum(map(len, chunks)) // SIZE))


def _problems(part: Slice, windows: Windows, last_hour: float, window: float) -> slice:
    """At least one. Unless a flood cuts the windows short, later ones too: they show how long the log goes on."""
    hours, start, stop = part.problems.hours, min(windows.start.min(), len(part.problems) - 1), windows.stop.max()
    if stop >= np.searchsorted(hours, last_hour, "right"):
        stop = min(np.searchsorted(hours, last_hour + window + DAY, "right"), stop + MAX_WINDOW)
    return slice(start, max(stop, start + 1))
