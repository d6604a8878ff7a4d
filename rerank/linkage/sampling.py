"""Chooses what a fit looks at, so that its cost does not grow with the log."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rerank.records import DAY, Slice

MAX_SOLUTIONS = 10_000
MAX_TENANTS = 100
"""Each tenant adds to the fit's time and the linker's size. Any further ones get no priors of their own."""
MIN_PER_TENANT = 300
STRETCH = 2500
"""Solutions are taken in unbroken runs of about this many, because a problem's steps lie far apart."""
LEAD = 20
"""The problems before a run that go with it. More would look unsolved, since their solutions are left out."""
MAX_PROBLEMS = 2 * STRETCH
"""Of one run."""


def bounded(slices: Sequence[Slice]) -> list[Slice]:
    """Return evenly spaced stretches of the largest slices, in proportion to their size."""
    largest = sorted(slices, key=lambda part: (-len(part.solutions), part.tenant))[:MAX_TENANTS]
    share = MAX_SOLUTIONS / max(sum(len(part.solutions) for part in largest), 1)
    return [_stretches(part, max(round(share * len(part.solutions)), MIN_PER_TENANT)) for part in largest]


def _stretches(part: Slice, quota: int) -> Slice:
    quota = min(quota, len(part.solutions))
    if part.horizons is not None or (
        quota == len(part.solutions) and len(part.problems) <= max(MAX_PROBLEMS, 2 * quota)
    ):
        return part
    count = -(-quota // STRETCH)
    length, before = quota // count, part.problems_before
    solutions, problems = np.zeros(len(part.solutions), bool), np.zeros(len(part.problems), bool)
    ends = np.linspace(length - 1, len(part.solutions) - 1, count + (count == 1)).astype(int)[-count:]
    for last in ends:
        first = last - length + 1
        solutions[first : last + 1] = True
        problems[max(before[first] - LEAD, before[last] - MAX_PROBLEMS, 0) : before[last] + 1] = True
    problems[part.known.problems[solutions[part.known.solutions]]] = True
    sample, horizons = part.take(solutions, problems), part.solutions.hours[ends]
    return replace(
        sample, horizons=horizons[np.searchsorted(horizons, sample.problems.hours - DAY).clip(max=count - 1)]
    )
