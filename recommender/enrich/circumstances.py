"""Corrects the types that texts suggest by where and when the records were written.

A solution tends to follow a problem at its location, and some logbooks locate one type more exactly than another.
How much either says is learnt from the log, so in a log without funclocs nothing changes.
"""

import numpy as np
import pandas as pd
from scipy.special import softmax

from recommender.logs.log import PROBLEM, SOLUTION, TYPES
from rerank.records import LEVEL

TEXT_WEIGHT = 0.55
"""Co-training leaves the text's log odds far too sure of themselves."""
NEIGHBOURS = 12
"""The records looked at on each side."""
DEEPEST = 6
"""The funcloc levels that are compared."""
PSEUDO_COUNT = 10
ROUNDS = 3


def reconsider(records: pd.DataFrame, beliefs: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """The beliefs about each record's type, with the open ones' odds of problem and solution revised by naive Bayes.

    Information is written anywhere and at any time, so the text's verdict on that stands.
    """
    order = records.reset_index(drop=True).sort_values(["tenant_id", "datetime", "record_id"]).index.to_numpy()
    records, beliefs, is_open = records.iloc[order], beliefs[order], is_open[order]
    levels = _levels(records["funcloc_path"])
    depth, nearness = (levels >= 0).sum(axis=1), _nearness(records, levels)
    from_text = TEXT_WEIGHT * np.log(beliefs + 1e-12)
    revised = np.ix_(is_open, [TYPES.index(PROBLEM), TYPES.index(SOLUTION)])
    work = beliefs[revised].sum(axis=1, keepdims=True)
    for _ in range(ROUNDS):
        log_odds = from_text + _evidence(depth, beliefs) + _evidence(_position(nearness, beliefs), beliefs)
        beliefs[revised] = work * softmax(log_odds[revised], axis=1)
    return beliefs[np.argsort(order)]


def _levels(paths: pd.Series) -> np.ndarray:
    """A number for the name at each level of each funcloc, or -1."""
    codes, distinct = pd.factorize(paths)
    names = pd.Series(distinct).str.split(LEVEL, n=DEEPEST, expand=True).iloc[:, :DEEPEST].replace("", None)
    return np.column_stack([pd.factorize(names[level])[0] for level in names])[codes]


def _nearness(records: pd.DataFrame, levels: np.ndarray) -> list[np.ndarray]:
    """For each step, a weight for each record and the one so many later: 0 unless their funclocs are nested."""
    tenants, times = pd.factorize(records["tenant_id"])[0], records["datetime"].to_numpy()
    weights = []
    for step in range(1, NEIGHBOURS + 1):
        early, late = levels[:-step], levels[step:]
        nested = ((early == late) | (early < 0) | (late < 0)).all(axis=1) & (early[:, 0] >= 0) & (late[:, 0] >= 0)
        weights.append((nested & (tenants[:-step] == tenants[step:]) & (times[:-step] < times[step:])) / step**0.25)
    return weights


def _position(nearness: list[np.ndarray], beliefs: np.ndarray) -> np.ndarray:
    """From 0, closely followed by a solution, to 4, closely following a problem."""
    before, after = np.zeros((2, len(beliefs)))
    for step, weights in enumerate(nearness, start=1):
        before[step:] = np.maximum(before[step:], weights * beliefs[:-step, TYPES.index(PROBLEM)])
        after[:-step] = np.maximum(after[:-step], weights * beliefs[step:, TYPES.index(SOLUTION)])
    return np.digitize(before - after, [-0.5, -0.1, 0.1, 0.5])


def _evidence(values: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """The log probability of each record's value, given each type."""
    counts = np.column_stack([np.bincount(values, weights) for weights in beliefs.T])
    counts += PSEUDO_COUNT * (counts.sum(axis=1, keepdims=True) + 1) / len(values)
    return np.log(counts / counts.sum(axis=0))[values]
