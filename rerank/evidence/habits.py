"""How a tenant's crews write: the delays, funcloc relations and chain lengths of their links."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import lambertw

from rerank.evidence import delay, place

PSEUDO_COUNTS = 20
"""How many links' worth of trust goes to the priors, and for a tenant to the whole log."""
MIN_SHARE = 0.03
"""Some problems are never solved and some solutions have no problem, in any log."""


@dataclass(frozen=True)
class Habits:
    """Counts of believed links as a slice gives them, or probabilities once they are `smoothed`."""

    delays: np.ndarray
    relations: np.ndarray
    solutions: np.ndarray
    """With a problem, and without."""
    problems: np.ndarray
    """With a solution, and without."""
    links: np.ndarray
    """The first of their problem, and further ones."""

    def __add__(self, other: "Habits") -> Self:
        return type(self)(
            *(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def smoothed(self, prior: "Habits") -> Self:
        pooled = (ours + PSEUDO_COUNTS * p for ours, p in zip(vars(self).values(), vars(prior).values(), strict=True))
        return type(self)(*(counts / counts.sum() for counts in pooled))

    @property
    def orphans(self) -> float:
        """The share of solutions that have no problem."""
        return float(np.clip(self.solutions[1], MIN_SHARE, 1 - MIN_SHARE))

    @property
    def chain_odds(self) -> tuple[float, float]:
        """`first` and `again`, such that a problem has n > 0 solutions at the odds firstⁿ againⁿ⁻¹ / n! against none.

        This is a Poisson law with a free share of zeros, matched to that share and to the chains' mean length.
        """
        length = max(1 / self.links[0], 1.005)
        rate = length + lambertw(-length * np.exp(-length)).real
        unsolved = np.clip(self.problems[1], MIN_SHARE, 1 - MIN_SHARE)
        again = np.expm1(rate) * unsolved / (1 - unsolved)
        return float(rate / again), float(again)


PRIOR = Habits(delay.PRIOR, place.PRIOR, np.array([0.75, 0.25]), np.array([0.7, 0.3]), np.array([0.8, 0.2]))
