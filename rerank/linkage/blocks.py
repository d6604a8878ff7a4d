"""Bounds the cost of linking: the sample that a fit looks at, and the blocks that are compared one at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rerank.linkage.comparisons import STEPS_COMPARED
from rerank.linkage.decoding import FIXED, REPORTED, ranks
from rerank.linkage.scored import ScoredPairs
from rerank.records import DAY_HOURS, Pairs, Slice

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
        sample, horizons=horizons[np.searchsorted(horizons, sample.problems.hours - DAY_HOURS).clip(max=count - 1)]
    )


SIZE = 5000
"""The problems and solutions that a block spans. They take a second or two, and a hundred megabytes or two."""
RECENT = 1000
"""The problems before a block that are all candidates, whatever their state."""
UNRESOLVED = 1000
"""Of the older ones within the window, so many are candidates too: those least likely to be fixed."""


@dataclass(frozen=True)
class Block:
    """Some solutions, with all that it takes to compare them in another process."""

    part: Slice
    asked: np.ndarray
    """Which of its solutions are to be compared. The others are earlier steps of its problems."""
    steps: Pairs
    solutions: np.ndarray
    """The position of each solution in the whole slice."""
    problems: np.ndarray
    is_only: bool
    """Whether its slice has no other. It then serves every pass."""

    def with_steps(self, scored: ScoredPairs) -> Self:
        """Return the same records with the chains that they have in `scored`."""
        steps, part = scored.steps, scored.part
        ours, theirs = np.zeros(len(part.solutions), bool), np.zeros(len(part.problems), bool)
        ours[self.solutions] = theirs[self.problems] = True
        return replace(self, steps=steps.within(ours, theirs))


def cut(scored: ScoredPairs, asked: np.ndarray, window: float) -> Iterator[Block]:
    """Yield blocks that together compare each solution of the mask `asked` once. `scored` is the inference so far."""
    part, steps = scored.part, scored.steps
    before, windows, waiting = part.problems_before, part.windows(window), np.flatnonzero(asked)
    places = waiting + before[waiting]
    if not len(waiting):
        return
    count = (places[-1] - places[0]) // SIZE + 1
    to_come = 1 - scored.decoding.states[FIXED] - scored.decoding.states[REPORTED] / 2
    for own in np.split(waiting, np.searchsorted(places, np.linspace(places[0], places[-1], count + 1)[1:-1])):
        if not len(own):
            continue
        solutions, problems = np.zeros(len(part.solutions), bool), np.zeros(len(part.problems), bool)
        solutions[own] = True
        oldest = min(windows.start[own[0]], len(problems) - 1)
        recent = max(before[own[0]] - RECENT, oldest)
        problems[recent : max(min(windows.stop[own].max(), before[own[-1]] + RECENT), recent + 1)] = True
        problems[oldest + np.argsort(to_come[oldest:recent], kind="stable")[-UNRESOLVED:]] = True
        problems[part.cited.problems[solutions[part.cited.solutions]]] = True

        theirs = steps[problems[steps.problems] & (steps.solutions <= own[-1])]
        earlier = theirs[theirs.solutions < own[0]]
        solutions[earlier.solutions[ranks(earlier.problems, earlier.solutions) < STEPS_COMPARED]] = True
        solutions[theirs.solutions[theirs.solutions >= own[0]]] = True
        chosen = np.flatnonzero(solutions)
        yield Block(
            part.take(solutions, problems),
            np.isin(chosen, own),
            theirs.within(solutions, problems),
            chosen,
            np.flatnonzero(problems),
            is_only=count == 1,
        )
