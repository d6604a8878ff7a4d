"""Decides all links of a slice together, by loopy belief propagation.

A solution takes one problem or none. A problem's solutions form a Markov chain over its states: each step has a role,
and the role moves the problem on. So a fixed problem is a poor candidate for a second repair, and a step that a repair
follows is more likely a stopgap.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rerank.records import Pairs

STATES = ("reported", "checked", "pending", "fixed")
REPORTED, EXAMINED, PENDING, FIXED = range(len(STATES))
NEXT_STATE = np.array(
    [
        # checked, temporary, waiting, repair, confirmation
        [EXAMINED, PENDING, PENDING, FIXED, FIXED],
        [EXAMINED, PENDING, PENDING, FIXED, FIXED],
        [PENDING, PENDING, PENDING, FIXED, FIXED],
        [FIXED, PENDING, PENDING, FIXED, FIXED],
    ]
)
LEADS_TO = np.eye(len(STATES))[NEXT_STATE].swapaxes(1, 2)
"""(states, next states, work roles): `NEXT_STATE` as ones."""

CERTAIN = 25.0
"""The log-odds of a known link. No evidence counts for more."""
MAX_CHAIN = 48
"""The likeliest candidates of a problem that are followed through its states. The others find it fixed."""
TOLERANCE = 2e-3
MAX_STEPS = 40
NEIGHBOURS = 100
"""Solutions over which the share of links that crews record is measured."""
UNRECORDED_PRIOR = 3
"""Unrecorded links that are assumed among them, so that strong evidence can always make one."""


@dataclass(frozen=True)
class Potentials:
    log_odds: np.ndarray
    """(states, pairs): against the solution having no problem, if the problem has waited for it in that state."""
    moves: np.ndarray
    """(states, work roles, solutions): how well each role suits that state and the solution's text."""
    entering: np.ndarray
    """(states, pairs): one over the probability of no step until then, in the state that the solution leaves behind."""
    endings: np.ndarray
    """(states, problems): the probability of no step until the log ends, in each state."""


@dataclass(frozen=True)
class Decoding:
    probabilities: np.ndarray
    """(pairs,)"""
    steps: np.ndarray
    """(states, work roles, pairs): given the link, the state that the solution found and the role that it has."""
    states: np.ndarray
    """(states, problems): at the end of the log."""
    retained: np.ndarray
    """(pairs,): the share of its odds that a pair would keep if its problem were known to be fixed already."""


class Decoder:
    """Holds the order in which some pairs are visited, and the messages, so that decoding can go on where it stood."""

    def __init__(self, pairs: Pairs, known: np.ndarray, strength: np.ndarray, problems: int) -> None:
        """Order the pairs for decoding and initialise the messages. `strength` is each pair's rough log-odds."""
        self._pairs, self._known, self._problems = pairs, known, problems
        self._starts = np.flatnonzero(np.diff(pairs.solutions, prepend=-1))
        self._lengths = np.diff(self._starts, append=len(pairs))
        odds = np.exp(np.where(known, CERTAIN, np.minimum(strength, CERTAIN)))
        self._messages = self._unclaimed(odds)
        followed = np.flatnonzero(ranks(pairs.problems, odds * self._messages) < MAX_CHAIN)

        # All problems take their first step together, then their second. Long chains come first, so a step is a range.
        owners = pairs.problems[followed]
        self._by_length = np.argsort(-np.bincount(owners, minlength=problems), kind="stable")
        position = ranks(owners, -pairs.solutions[followed])
        self._order = followed[np.lexsort((np.argsort(self._by_length)[owners], position))]
        self._ranges = [slice(*each) for each in pairwise(np.r_[0, np.bincount(position).cumsum()])]

    def decode(self, potentials: Potentials, steps: int = MAX_STEPS) -> Decoding:
        solutions, order = self._pairs.solutions, self._order
        evidence = np.exp(np.minimum(potentials.log_odds, CERTAIN))
        evidence[:, self._known] *= np.exp(CERTAIN) / evidence[:, self._known].max(axis=0)
        by_state = LEADS_TO @ potentials.moves
        weights = evidence[:, None, order] * by_state.take(solutions[order], axis=2) * potentials.entering[:, order]
        alone = evidence[FIXED] * by_state[FIXED].sum(axis=0)[solutions] * potentials.entering[FIXED]

        probabilities, unrecorded = self._known.astype(float), np.ones(len(solutions))
        for _ in range(steps):
            claims = weights * (self._messages * unrecorded)[order]
            before, after, states = self._forward_backward(claims, potentials.endings[:, self._by_length])
            odds = alone.copy()
            claimed = np.einsum("sn,stn->tn", before, weights)
            odds[order] = np.einsum("tn,tn->n", claimed, after) / np.einsum("sn,sn->n", before, after)
            if self._known.any():
                unrecorded = np.where(
                    self._known, 1, unrecorded_shares(solutions, self._shares(odds * unrecorded), self._known)
                )
            odds *= unrecorded
            self._messages = np.sqrt(self._messages * self._unclaimed(odds))  # The geometric mean damps oscillation.
            previous, probabilities = probabilities, self._shares(odds)
            if np.abs(probabilities - previous).max(initial=0) < TOLERANCE:
                break

        found, onward = np.zeros(evidence.shape), np.ones(evidence.shape)
        found[FIXED] = 1
        found[:, order], onward[:, order] = before, after
        taken = (
            (found * evidence)[:, None]
            * potentials.moves.take(solutions, axis=2)
            * (onward * potentials.entering)[NEXT_STATE]
        )
        taken /= np.maximum(taken.sum(axis=(0, 1)), 1e-300)
        return Decoding(
            probabilities,
            taken,
            states[:, np.argsort(self._by_length)],
            (alone * unrecorded / odds.clip(1e-300)).clip(max=1),
        )

    def _forward_backward(self, claims: np.ndarray, endings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the state before each pair, how well each state after it suits what follows, and the last states."""
        before, after = np.empty((2, len(STATES), claims.shape[2]))
        forward, backward = np.zeros(endings.shape), endings.copy()
        forward[REPORTED] = 1
        for step in self._ranges:
            now = forward[:, : step.stop - step.start]
            before[:, step] = now
            now += np.einsum("sn,stn->tn", now, claims[:, :, step])
            now /= now.sum(axis=0)
        for step in reversed(self._ranges):
            now = backward[:, : step.stop - step.start]
            after[:, step] = now
            now += np.einsum("stn,tn->sn", claims[:, :, step], now)
            now /= now.sum(axis=0)
        states = forward * endings
        return before, after, states / states.sum(axis=0)

    def _totals(self, odds: np.ndarray) -> np.ndarray:
        """Return for each pair the odds of all its solution's choices, of which one is to have no problem."""
        return np.repeat(1 + np.add.reduceat(odds, self._starts), self._lengths)

    def _shares(self, odds: np.ndarray) -> np.ndarray:
        return np.where(self._known, 1, odds / self._totals(odds))

    def _unclaimed(self, odds: np.ndarray) -> np.ndarray:
        return 1 / np.maximum(self._totals(odds) - odds, 1)


def ranks(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each score's place within its group, from 0 for the highest."""
    order, places = np.lexsort((-scores, groups)), np.empty(len(scores), int)
    places[order] = np.arange(len(scores)) - np.searchsorted(groups[order], groups[order])
    return places


def unrecorded_shares(solutions: np.ndarray, probabilities: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the share of links that crews left unrecorded around each pair's time.

    Where they link nearly everything, a solution that they left alone more likely has no problem. Practice changes
    abruptly, so the share is measured before and after, and the higher one counts.
    """
    inferred, recorded = (np.r_[0, np.bincount(solutions, some).cumsum()] for some in (probabilities * ~known, known))
    here = np.arange(len(inferred) - 1)
    shares = []
    for first in (here + 1 - NEIGHBOURS, here):
        start = np.clip(first, 0, max(len(here) - NEIGHBOURS, 0))
        stop = np.minimum(start + NEIGHBOURS, len(here))
        unrecorded = inferred[stop] - inferred[start] + UNRECORDED_PRIOR
        shares.append(unrecorded / (unrecorded + recorded[stop] - recorded[start]))
    return np.maximum(*shares)[solutions]
