"""Gathers suspects into events. A fix ends an event, so what is reported after it is a fault that came back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recommender.duplicates.suspects import Suspects

THRESHOLD = 0.4
"""The confidence that a duplicate needs. As with links, F1 is highest near it."""
FIX_WEIGHT = 1.5
"""The power of the probability that nothing was fixed. Above 1, since a fault that is back reads like a duplicate."""

_CERTAIN = 1e12
_LEAST_DOUBT = 1e-12  # Of a known link, so that it has a logarithm.


@dataclass(frozen=True)
class Events:
    firsts: np.ndarray
    """For each record, the row of its event's first report, which for all but duplicates is its own."""
    reports: Suspects
    """For each duplicate, its likeliest earlier report."""
    confidences: np.ndarray


def hosts(firsts: np.ndarray, settled: np.ndarray) -> np.ndarray:
    """Return for each record the one whose chain it shares: its event's first `settled` report, or else the first.

    Settled records stay where they are.
    """
    rows = np.arange(len(firsts))
    found, chosen = rows.copy(), rows[settled][::-1]
    found[firsts[chosen]] = chosen
    return np.where(settled, rows, np.where(settled[firsts], firsts, found[firsts]))


def gather(suspects: Suspects, records: pd.DataFrame, links: pd.DataFrame) -> Events:
    """`links` has the rows of each `solution` and its `problem`, a `confidence`, and its probable roles."""
    links = links[links["problem"].isin(np.r_[suspects.earlier, suspects.later])]
    fixes = links.assign(confidence=links["confidence"] * (links["repair"] + links["confirmation"]))
    times = records["datetime"].to_numpy()
    alone = np.arange(len(times))
    rough = _decide(suspects, _still_open(suspects, times, fixes, alone), alone)
    # A fix is linked to one report, and ends the event for all of them.
    return _decide(suspects, _still_open(suspects, times, fixes, rough.firsts), alone)


def gather_apart(suspects: Suspects, records: pd.DataFrame, links: pd.DataFrame, apart: pd.DataFrame) -> Events:
    """Keeps the rows `ours` and `theirs` of each pair in `apart` out of one event.

    They can meet by way of a third report. So one of them leaves the event, and all is decided again.
    """
    while True:
        events = gather(suspects, records, links)
        firsts = events.firsts
        ours, theirs = apart[firsts[apart["ours"]] == firsts[apart["theirs"]]].to_numpy().T
        if not len(ours):
            return events
        leaving = np.isin(suspects.later, np.where(firsts[ours] == ours, theirs, ours))
        suspects = suspects[~(leaving & (firsts[suspects.later] == firsts[suspects.earlier]))]


def _still_open(suspects: Suspects, times: np.ndarray, fixes: pd.DataFrame, firsts: np.ndarray) -> np.ndarray:
    """The probability that the earlier problem's event had no fix when the later one was logged."""
    moments = pd.factorize(times, sort=True)[0]
    problems, logged = fixes["problem"].to_numpy(int), moments[fixes["solution"].to_numpy(int)]
    doubts = np.log(np.fmax(1 - fixes["confidence"].to_numpy(float), _LEAST_DOUBT))

    def summed(owners: np.ndarray, start: np.ndarray | int, stop: np.ndarray) -> np.ndarray:
        """By running sums, since an event in a flood has thousands of both pairs and fixes."""
        keys, asked = owners[problems] * len(times) + logged, owners[suspects.earlier] * len(times)
        order = np.argsort(keys)
        first, last = (np.searchsorted(keys[order], asked + moment) for moment in (start, stop))
        sums = np.r_[0, np.cumsum(doubts[order])]
        return sums[last] - sums[first]

    later = moments[suspects.later]
    earlier = np.minimum(moments[suspects.earlier], later)
    # A problem's own fix may be saved before it.
    return np.exp(summed(firsts, earlier, later) + summed(np.arange(len(times)), 0, earlier))


def _decide(suspects: Suspects, still_open: np.ndarray, alone: np.ndarray) -> Events:
    odds = np.where(
        np.isinf(suspects.log_odds), _CERTAIN, np.exp(suspects.log_odds.clip(max=20)) * still_open**FIX_WEIGHT
    )
    order = np.lexsort((-odds, suspects.later))
    best = order[np.unique(suspects.later[order], return_index=True)[1]]
    confidences = odds[best] / (1 + odds[best])
    reports, firsts = suspects[best[confidences >= THRESHOLD]], alone.copy()
    firsts[reports.later] = reports.earlier
    while (firsts != firsts[firsts]).any():
        firsts = firsts[firsts]
    return Events(firsts, reports, confidences[confidences >= THRESHOLD])
