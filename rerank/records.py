"""The arrays that linking works on."""

from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from index.neighbours import Windows

LEVEL = "\x1f"
"""Joins the levels of a funcloc path."""

DAY_HOURS = 24.0
GRACE = 8.0
"""Crews write up afterwards, so a solution may be saved up to a shift before its problem. In hours."""
BULK = 50
"""More records than this in one instant were not written then, but saved together."""
ROLES = ("checked", "temporary", "waiting", "repair", "confirmation", "routine")
CHECKED, TEMPORARY, WAITING, REPAIR, CONFIRMATION, ROUTINE = range(len(ROLES))


@dataclass(frozen=True)
class Records:
    """The problems or the solutions of one tenant, sorted by time."""

    rows: np.ndarray
    """The caller's number for each record."""
    hours: np.ndarray
    """When it was written. A date without a time stands at noon."""
    ticks: np.ndarray
    """How coarse its clock is, in hours: `DAY_HOURS` for a date without a time."""
    texts: np.ndarray
    funclocs: np.ndarray
    paths: np.ndarray
    """The funcloc's levels, joined by `LEVEL`."""
    authors: np.ndarray
    crafts: np.ndarray
    roles: np.ndarray
    """For solutions, (records, `ROLES`): the probability of each role, as the text alone tells it."""
    no_problem: np.ndarray
    """For solutions, the log-odds by which people's decisions speak for no problem. Infinite where one says so."""
    vectors: np.ndarray
    contexts: np.ndarray
    """For the scorers that read them, a pair of the texts before it and the texts after it."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))


def distinct_pairs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the keys in place, and return the upper and the lower 32 bits of each distinct one."""
    keys.sort()  # Several times as fast as `np.unique`, which hashes.
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], 2**32)


@dataclass(frozen=True)
class Pairs:
    """Positions of a solution and a problem in a slice. They are distinct and sorted, by solution first."""

    solutions: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    problems: np.ndarray = field(default_factory=lambda: np.zeros(0, int))

    @classmethod
    def of(cls, solutions: np.ndarray, problems: np.ndarray) -> Self:
        """Build sorted, distinct pairs from positions in any order, which may repeat."""
        return cls(*distinct_pairs(cls(solutions, problems).keys))

    @classmethod
    def union(cls, *some: "Pairs") -> Self:
        return cls.of(np.concatenate([p.solutions for p in some]), np.concatenate([p.problems for p in some]))

    @property
    def keys(self) -> np.ndarray:
        return self.solutions.astype(np.int64) * 2**32 + self.problems.astype(np.int64)

    def among(self, other: "Pairs") -> np.ndarray:
        keys, theirs = self.keys, np.append(np.sort(other.keys), -1)  # Several times as fast as `np.isin`.
        return theirs[np.searchsorted(theirs[:-1], keys)] == keys

    def within(self, solutions: np.ndarray, problems: np.ndarray) -> Self:
        """Return the pairs whose records both masks choose, renumbered by their positions among the chosen."""
        kept = self[solutions[self.solutions] & problems[self.problems]]
        return type(self)(np.cumsum(solutions)[kept.solutions] - 1, np.cumsum(problems)[kept.problems] - 1)

    def __len__(self) -> int:
        return len(self.solutions)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(self.solutions[chosen], self.problems[chosen])


@dataclass(frozen=True)
class Slice:
    """A stretch of one tenant's time, with its known links, rejected pairs and citations."""

    tenant: str
    solutions: Records
    problems: Records
    known: Pairs = field(default_factory=Pairs)
    """At most one for each solution."""
    rejected: Pairs = field(default_factory=Pairs)
    cited: Pairs = field(default_factory=Pairs)
    """The solution's text refers to the problem by its id."""
    mentioned: Pairs = field(default_factory=Pairs)
    """The solution's text holds the problem's id, though it might mean something else by it."""
    arrivals: np.ndarray | None = None
    """The sorted hours of all the tenant's solutions, if this slice has only some of them."""
    horizons: np.ndarray | None = None
    """For each problem, the hour up to which this slice has its solutions, if that is before the log's end."""

    @property
    def ages(self) -> np.ndarray:
        """The hours for which each problem has been followed."""
        end = max(self.all_hours[-1], self.problems.hours[-1]) if self.horizons is None else self.horizons
        return end - self.problems.hours

    @property
    def all_hours(self) -> np.ndarray:
        return self.solutions.hours if self.arrivals is None else self.arrivals

    @property
    def open(self) -> np.ndarray:
        """Which solutions are known neither to have a problem nor to have none."""
        linked = np.bincount(self.known.solutions, minlength=len(self.solutions)) > 0
        return ~linked & np.isfinite(self.solutions.no_problem)

    @property
    def problems_before(self) -> np.ndarray:
        """How many problems precede each solution. Those of one instant are spread evenly among its solutions."""
        hours = self.solutions.hours
        ours, theirs = (Windows.between(records.hours, hours, hours) for records in (self.solutions, self.problems))
        share = (np.arange(len(hours)) + 1 - ours.start) / (ours.stop - ours.start)
        return theirs.start + (share * (theirs.stop - theirs.start)).astype(int)

    def windows(self, window: float) -> Windows:
        """Return the problems that each solution may belong to. A date stands for its whole day."""
        dated = (self.solutions.ticks == DAY_HOURS) | (self.problems.ticks == DAY_HOURS).any()
        hours = self.solutions.hours
        return Windows.between(self.problems.hours, hours - window, hours + np.where(dated, DAY_HOURS / 2, GRACE))

    def rows(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        return self.solutions.rows[pairs.solutions], self.problems.rows[pairs.problems]

    def delays(self, pairs: Pairs) -> np.ndarray:
        return self.solutions.hours[pairs.solutions] - self.problems.hours[pairs.problems]

    def ticks(self, pairs: Pairs) -> np.ndarray:
        return np.maximum(self.solutions.ticks[pairs.solutions], self.problems.ticks[pairs.problems])

    def one_entry(self, pairs: Pairs) -> np.ndarray:
        """Return a mask of the pairs saved in the same instant, as a problem and its fix are in one entry."""
        return (self.delays(pairs) == 0) & (self.ticks(pairs) < GRACE / 2)

    def take(self, solutions: np.ndarray, problems: np.ndarray) -> Self:
        """Return the part of this slice that two masks choose."""
        said = (pairs.within(solutions, problems) for pairs in (self.known, self.rejected, self.cited, self.mentioned))
        known, rejected, cited, mentioned = said
        sides = self.solutions[solutions], self.problems[problems]
        return type(self)(self.tenant, *sides, known, rejected, cited, mentioned, self.all_hours)
