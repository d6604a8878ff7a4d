"""Evidence from funclocs: how two of them are related, and how often that happens by chance."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import pandas as pd

from rerank.records import LEVEL, Pairs


class Relation(IntEnum):
    """Where a solution's funcloc stands to a problem's."""

    SAME = 0
    ABOVE = 1
    BELOW = 2
    SIBLING = 3
    SAME_TOP = 4
    APART = 5
    UNKNOWN = 6


CHANCE_PRIOR = np.array([0.02, 0.03, 0.03, 0.1, 0.32, 0.5])
CHANCE_PRIOR_WEIGHT = 20


@dataclass(frozen=True)
class FunclocTree:
    """The funclocs of a slice as numbers, so that whole arrays of pairs can be related at once."""

    solutions: np.ndarray
    """For each record, a number for each of its ancestors from the top down to itself, then -1."""
    problems: np.ndarray

    @classmethod
    def of(cls, solutions: np.ndarray, problems: np.ndarray) -> Self:
        codes, paths = pd.factorize(np.r_[solutions, problems])
        lines = [ancestry(path) for path in paths]
        table = np.full((len(lines), max([1, *map(len, lines)])), -1, np.int32)
        numbers: dict[str, int] = {}
        for row, line in zip(table, lines, strict=True):
            row[: len(line)] = [numbers.setdefault(path, len(numbers)) for path in line]
        return cls(*np.split(table[codes], [len(solutions)]))

    def relate(self, solutions: np.ndarray, problems: np.ndarray) -> np.ndarray:
        """Return the `Relation` of the records at two arrays of positions, which are broadcast."""
        depth = sum(level[solutions] >= 0 for level in self.solutions.T)
        their_depth = sum(level[problems] >= 0 for level in self.problems.T)
        levels = zip(self.solutions.T, self.problems.T, strict=True)
        shared = sum((ours[solutions] == theirs[problems]) & (ours[solutions] >= 0) for ours, theirs in levels)
        cases = {
            Relation.UNKNOWN: (depth == 0) | (their_depth == 0),
            Relation.APART: shared == 0,
            Relation.SAME: (shared == depth) & (shared == their_depth),
            Relation.ABOVE: shared == depth,
            Relation.BELOW: shared == their_depth,
            Relation.SIBLING: shared == their_depth - 1,
        }
        return np.select(list(cases.values()), list(cases), Relation.SAME_TOP)


@dataclass(frozen=True)
class FunclocCounts:
    """How many of a tenant's solutions stand at each funcloc, and how many at or below it."""

    at: dict[str, int]
    within: dict[str, int]

    @classmethod
    def of(cls, paths: np.ndarray) -> Self:
        at = Counter(path for path in paths if path)
        within: Counter[str] = Counter()
        for path, count in at.items():
            within.update(dict.fromkeys(["", *ancestry(path)], count))
        return cls(dict(at), dict(within))

    def chances(self, problems: np.ndarray, pairs: Pairs, relations: np.ndarray) -> np.ndarray:
        """Return for each pair the probability that an unrelated solution has this relation to its problem.

        That is why a shared rare funcloc says more than a shared busy one.
        """
        codes, paths = pd.factorize(problems)
        counts = np.array([self._counts(path) for path in paths]).reshape(-1, len(CHANCE_PRIOR))
        shares = (counts + CHANCE_PRIOR_WEIGHT * CHANCE_PRIOR) / (self.within.get("", 0) + CHANCE_PRIOR_WEIGHT)
        return np.c_[shares, np.ones(len(shares))][codes[pairs.problems], relations]

    def _counts(self, path: str) -> list[int]:
        if not path:
            return [0] * len(CHANCE_PRIOR)
        *ancestors, _ = line = ancestry(path)
        same, subtree = self.at.get(path, 0), self.within.get(path, 0)
        above = sum(self.at.get(ancestor, 0) for ancestor in ancestors)
        siblings = self.within.get(ancestors[-1], 0) - self.at.get(ancestors[-1], 0) - subtree if ancestors else 0
        top = self.within.get(line[0], 0)
        return [same, above, subtree - same, siblings, top - subtree - above - siblings, self.within.get("", 0) - top]


def ancestry(path: str) -> list[str]:
    """Return the paths from the top of the funcloc tree down to this one."""
    levels = path.split(LEVEL) if path else []
    return [LEVEL.join(levels[: depth + 1]) for depth in range(len(levels))]
