"""Decides all links of a slice together: a solution takes one problem or none, a problem any number of solutions."""

from dataclasses import dataclass

import numpy as np

from rerank.records import Pairs

CERTAIN = 25.0
"""The log-odds of a known link. No evidence counts for more."""
TOLERANCE = 1e-3
MAX_STEPS = 200
NEIGHBOURS = 100
"""Solutions over which the crews' habit of linking is measured."""
UNRECORDED_PRIOR = 3
"""Unrecorded links that are assumed among them, so that strong evidence can always make one."""


@dataclass(frozen=True)
class Decoding:
    beliefs: np.ndarray
    """The probability of each pair."""
    room: np.ndarray
    """The factor by which other solutions' claims on its problem lower a pair's odds."""
    solved: float
    """The expected number of problems that have a solution."""


def decode(
    pairs: Pairs,
    log_odds: np.ndarray,
    known: np.ndarray,
    again: float,
    start: Decoding | None = None,
    steps: int = MAX_STEPS,
) -> Decoding:
    """Loopy belief propagation. Each solution of a problem after the first multiplies the odds by `again`.

    `log_odds` are those of each pair against its solution having no problem, if nothing else claimed the problem.
    """
    solutions, problems = _Runs(pairs.solutions), pairs.problems
    evidence = np.exp(np.where(known, CERTAIN, np.minimum(log_odds, CERTAIN)))
    room = start.room if start else np.ones(len(pairs))
    beliefs = start.beliefs if start else solutions.shares(evidence)
    for _ in range(steps):
        odds = evidence * _unrecorded(pairs.solutions, beliefs, known) if known.any() else evidence
        claims = odds * room
        pull = np.log1p(again * odds / np.maximum(solutions.totals(claims) - claims, 1))
        pulls = np.bincount(problems, pull)
        rivals = np.exp(np.clip(pulls[problems] - pull, 0, CERTAIN))
        room = np.sqrt(room * rivals / (1 + (rivals - 1) / again))  # The geometric mean damps oscillation.
        before, beliefs = beliefs, solutions.shares(odds * room)
        beliefs[known] = 1
        if np.abs(beliefs - before).max(initial=0) < TOLERANCE:
            break
    solved_odds = np.expm1(np.minimum(pulls, CERTAIN)) / again
    return Decoding(beliefs, room, float((solved_odds / (1 + solved_odds)).sum()))


def ranks(solutions: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each pair's place among its solution's, from 0 for the highest score. `solutions` is sorted."""
    places = np.empty(len(scores), int)
    places[np.lexsort((-scores, solutions))] = np.arange(len(scores)) - np.searchsorted(solutions, solutions)
    return places


class _Runs:
    """The pairs of each solution. They stand together, so their sums need no scattering."""

    def __init__(self, solutions: np.ndarray) -> None:
        self._starts = np.flatnonzero(np.diff(solutions, prepend=-1))
        self._lengths = np.diff(self._starts, append=len(solutions))

    def totals(self, odds: np.ndarray) -> np.ndarray:
        """For each pair, the odds of all its solution's choices, of which one is to have no problem."""
        return np.repeat(1 + np.add.reduceat(odds, self._starts), self._lengths)

    def shares(self, odds: np.ndarray) -> np.ndarray:
        return odds / self.totals(odds)


def _unrecorded(solutions: np.ndarray, beliefs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The share of links that crews left unrecorded around each pair's time.

    Where they link nearly everything, a solution that they left alone more likely has no problem. Habits change
    abruptly, so the share is measured before and after, and the higher one counts.
    """
    inferred, recorded = (np.r_[0, np.bincount(solutions, some).cumsum()] for some in (beliefs * ~known, known))
    here = np.arange(len(inferred) - 1)
    shares = []
    for first in (here + 1 - NEIGHBOURS, here):
        start = np.clip(first, 0, max(len(here) - NEIGHBOURS, 0))
        stop = np.minimum(start + NEIGHBOURS, len(here))
        unrecorded = inferred[stop] - inferred[start] + UNRECORDED_PRIOR
        shares.append(unrecorded / (unrecorded + recorded[stop] - recorded[start]))
    return np.maximum(*shares)[solutions]
