"""Evidence from time: how usual a delay is, against how often solutions arrive at that time scale anyway."""

import numpy as np

from rerank.records import DAY_HOURS, GRACE, Slice

EDGES_HOURS = np.r_[-GRACE, -2.0, -0.5, 0, np.geomspace(1 / 120, 8784, 18), 87_840]
"""Of the bins: three for solutions that were saved early, then from half a minute to a year, and one beyond."""
BINS = len(EDGES_HOURS) - 1
SCALES_HOURS = 4.0 ** np.arange(-3, 8)
"""The spans around a solution over which arrivals are counted: from a minute to two years."""
BURST_SAMPLE = 2000
"""The solutions on which it is measured how much a log comes in bursts."""
MIN_SPAN_HOURS = 3 * DAY_HOURS
MIN_PSEUDO_ARRIVALS = 4
"""A span's rate is drawn towards that of the next longer one, as if by so many solutions or more."""
MIN_DENSITY = 1e-10


def shares(hazards: np.ndarray) -> np.ndarray:
    """Return the probability of a step in each bin, from that of one in each bin after none before."""
    return -np.diff(np.cumprod(1 - hazards, axis=-1), prepend=1)


def survival(hazards: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Return the probability of no step up to each delay."""
    return np.interp(delays, EDGES_HOURS, np.r_[1, np.cumprod(1 - hazards)])


def density(hazards: np.ndarray, delays: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """Return the density per hour of a step at each delay, averaged over its clock's tick."""
    return (survival(hazards, delays - ticks / 2) - survival(hazards, delays + ticks / 2)) / ticks + MIN_DENSITY


def bin_of(delays: np.ndarray) -> np.ndarray:
    return np.searchsorted(EDGES_HOURS, delays).clip(1, BINS) - 1


def binned(hazards: np.ndarray, delays: np.ndarray, ticks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return (states, bins): the `counts` of each state, as (states, delays), summed by the bin of their delay.

    A coarse delay is split among the bins as the state's `hazards` expect.
    """
    covered = np.diff(np.clip(EDGES_HOURS, (delays - ticks / 2)[:, None], (delays + ticks / 2)[:, None]))
    densities = shares(hazards) / np.diff(EDGES_HOURS)
    return densities * (counts / np.maximum(densities @ covered.T, 1e-30) @ covered)


class ArrivalRates:
    """Solutions per hour around some solutions. In a burst the rate is high over minutes, and low over weeks."""

    def __init__(self, part: Slice) -> None:
        arrivals, count = part.all_hours, len(part.solutions)
        sample = arrivals[:: len(arrivals) // BURST_SAMPLE + 1]
        hours = np.r_[part.solutions.hours, sample]
        ticks = np.r_[part.solutions.ticks, np.full(len(sample), np.median(part.solutions.ticks))]
        # The span of the arrivals themselves, so that a wrong date years away does not thin the rate.
        start, stop = (np.searchsorted(arrivals, hours + side * SCALES_HOURS[-1]) for side in (-1, 1))
        first, last = arrivals[start] - DAY_HOURS / 2, arrivals[stop - 1] + DAY_HOURS / 2
        rate = (stop - start) / np.maximum(last - first, MIN_SPAN_HOURS)
        self._log_rates = np.zeros((count, len(SCALES_HOURS)))
        for column, scale in reversed(list(enumerate(SCALES_HOURS))):
            reach = (scale / 2 // ticks + 0.5) * ticks  # Whole ticks of the clock.
            others = np.searchsorted(arrivals, hours + reach) - np.searchsorted(arrivals, hours - reach) - 1
            expected = rate * (np.minimum(hours + reach, last) - np.maximum(hours - reach, first))
            # Where solutions arrive independently, a span's own count is only noise, and the longer span's rate holds.
            excess = (others[count:].sum() + 1) / (expected[count:].sum() + 1) - 1
            pseudo = 1 / np.clip(excess, 1e-3, 1 / MIN_PSEUDO_ARRIVALS)
            rate = rate * (others + pseudo) / (expected + pseudo)
            self._log_rates[:, column] = np.log(rate[:count])

    def at(self, solutions: np.ndarray, delays: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """Return each solution's rate over a span as long as its delay, or as its clock's tick."""
        position = np.interp(np.log(np.maximum(np.abs(delays), ticks)), np.log(SCALES_HOURS), range(len(SCALES_HOURS)))
        low = np.minimum(position.astype(int), len(SCALES_HOURS) - 2)
        shorter, longer = self._log_rates[solutions, low], self._log_rates[solutions, low + 1]
        return np.exp(shorter + (position - low) * (longer - shorter))
