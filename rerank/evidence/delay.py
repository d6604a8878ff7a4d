"""Evidence from time: how usual a delay is, against how often solutions arrive anyway."""

from itertools import pairwise

import numpy as np

from rerank.records import DAY, GRACE, Slice

FIRST_BIN = 0.25
"""Hours. The bins grow geometrically from here to the window's end."""
EARLY_EDGES = (-GRACE, -2.0, -0.5)
LATE_BINS = 14

PRIOR = np.r_[0.01, 0.01, 0.02, np.full(LATE_BINS, 0.96 / LATE_BINS)]
"""Before a log has spoken, every order of magnitude is as likely as another, and early solutions are rare."""


def edges(window: float) -> np.ndarray:
    return np.r_[EARLY_EDGES, 0, np.geomspace(FIRST_BIN, window, LATE_BINS)]


def spread(delays: np.ndarray, ticks: np.ndarray, window: float) -> np.ndarray:
    """A row per pair that turns the bins' probabilities into the density of its delay, per hour.

    A delay is known only to within its clock's tick, so it is averaged over the bins that the tick covers.
    """

    def covered(edge: float) -> np.ndarray:
        return np.clip((edge - delays) / ticks + 0.5, 0, 1)

    bounds = edges(window)
    bins = zip(pairwise(map(covered, bounds)), np.diff(bounds), strict=True)
    return np.stack([((high - low) / width).astype(np.float32) for (low, high), width in bins]).T


def arrivals(part: Slice, window: float) -> np.ndarray:
    """Solutions per hour around each solution, counted over the time in which anything was logged."""
    hours = part.solutions.hours
    logged = np.sort(np.r_[hours, part.problems.hours])
    count = np.searchsorted(hours, hours + window, "right") - np.searchsorted(hours, hours - window)
    span = (
        logged[np.searchsorted(logged, hours + window, "right") - 1] - logged[np.searchsorted(logged, hours - window)]
    )
    return count / np.maximum(span, DAY)
