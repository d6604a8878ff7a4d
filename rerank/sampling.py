"""Chooses what a fit looks at, so that its cost does not grow with the log."""

from collections.abc import Sequence

import numpy as np

from rerank.records import Pairs, Slice

MAX_SOLUTIONS = 10_000
MIN_PER_TENANT = 200
STRETCH = 1000
"""Solutions are taken in unbroken runs of about this many, because neighbours compete for problems."""
UNRELATED_PAIRS = 30_000


def bounded(slices: Sequence[Slice], window: float) -> list[Slice]:
    """Evenly spaced stretches of each slice, in proportion to its size."""
    share = MAX_SOLUTIONS / sum(len(part.solutions) for part in slices)
    return [_stretches(part, max(round(share * len(part.solutions)), MIN_PER_TENANT), window) for part in slices]


def unrelated_pairs(slices: Sequence[Slice], window: float) -> list[Pairs]:
    """For each slice, random pairs that lie too far apart in time to be links."""
    each = min(-(-UNRELATED_PAIRS // sum(len(part.solutions) for part in slices)), 64)
    drawn = []
    for part in slices:
        solutions = np.repeat(np.arange(len(part.solutions)), each)
        pairs = Pairs.of(solutions, np.random.default_rng(0).integers(len(part.problems), size=len(solutions)))
        drawn.append(pairs[~part.windows(window).holds(pairs.solutions, pairs.problems) & ~pairs.among(part.known)])
    return drawn


def _stretches(part: Slice, quota: int, window: float) -> Slice:
    if quota >= len(part.solutions):
        return part
    count = -(-quota // STRETCH)
    length = quota // count
    windows = part.windows(window)
    solutions, problems = np.zeros(len(part.solutions), bool), np.zeros(len(part.problems), bool)
    for last in np.linspace(len(part.solutions) - 1, length - 1, count).astype(int):
        first = last - length + 1
        solutions[first : last + 1] = True
        problems[windows.start[first] : windows.stop[last]] = True
    problems[part.known.problems[solutions[part.known.solutions]]] = True
    return part.take(solutions, problems) if problems.any() else part.take(solutions, ~problems)
