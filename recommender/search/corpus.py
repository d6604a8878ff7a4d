"""A store's records, chains and marks as arrays. Each has a row per record, in order of tenant, time and id."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from index.postings import Postings, Strings
from index.scan import NumpyScan, inner, scan_of
from index.spelling import Spelling
from recommender.enrich.kinds import STATES

KINDS = ("problem", "solution", "information")
PROBLEM, SOLUTION, INFORMATION = range(3)
NO_LINK, KNOWN, INFERRED = range(3)

PER_CHAIN = 20
"""A chain with more solutions is a collection rather than a procedure. Its latest stand for it."""
TIME_BITS = 40
"""Hold the seconds of every date up to the year 9999, counted from the year 1."""


@dataclass(frozen=True)
class Corpus:
    """What follows from the records alone. It holds no statistics: those depend on who is asking."""

    tenant_names: Strings
    tenants: np.ndarray
    ids: Strings
    revisions: np.ndarray
    kinds: np.ndarray
    times: np.ndarray
    texts: Strings
    funclocs: Strings
    words: Postings
    spelling: Spelling
    codes: Postings
    """Each record's funcloc, and the tags in it."""
    places: Postings
    """One term for each record: its funcloc's path, packed. Neighbours in the plant are neighbours in their order."""
    tags: np.ndarray
    """The first equipment tag in each text."""
    vectors: np.ndarray
    """Without their share in `void`, so a text that the encoder did not understand is short, and near to nothing."""
    void: np.ndarray
    """The directions in which the encoder puts text that means nothing to it."""
    equipment: np.ndarray
    """A number for each tenant's funcloc or, lacking one, tag. -1 where there is neither."""
    timeline: np.ndarray
    """The rows of the problems with equipment, by equipment and time."""

    def __len__(self) -> int:
        return len(self.tenants)

    @cached_property
    def scan(self) -> NumpyScan:
        return scan_of(self.vectors)

    @cached_property
    def timeline_keys(self) -> np.ndarray:
        return timeline_keys(self.equipment[self.timeline], self.times[self.timeline])

    def tenant(self, row: int) -> str:
        return self.tenant_names[self.tenants[row]]

    def time(self, row: int) -> datetime:
        return self.times[row].item()

    def meanings(self, rows: np.ndarray) -> np.ndarray:
        return self.scan.vectors(rows)

    def between(self, since: datetime | None, until: datetime | None) -> np.ndarray:
        first, last = (np.datetime64(time, "s") for time in (since or datetime.min, until or datetime.max))
        return (self.times >= first) & (self.times <= last)


@dataclass(frozen=True)
class Chains:
    ids: Strings
    numbers: np.ndarray
    """Of each record's chain. A report without a solution counts to that of another report of its event."""
    events: np.ndarray
    """The row of each problem's first report, which for all but duplicates is its own."""
    solutions: np.ndarray
    """The rows of the solutions, by chain and time."""
    starts: np.ndarray
    """Where each chain starts among `solutions`."""
    endings: np.ndarray
    """For each solution, the row of the step that ended its chain's problem."""
    problems: np.ndarray
    """The row of each solution's problem, or -1."""
    links: np.ndarray
    confidences: np.ndarray
    roles: np.ndarray
    """Of each solution, its role's place in `ROLES`."""
    states: np.ndarray
    """Of each problem, its state's place in `STATES`."""
    to_review: np.ndarray
    """Which problems are unresolved though a solution may be their fix."""

    @cached_property
    def solved(self) -> np.ndarray:
        """Which records are in a chain with a solution."""
        return (np.diff(self.starts) > 0)[self.numbers]

    @cached_property
    def unresolved(self) -> np.ndarray:
        """Which records are problems that are not fixed."""
        return (self.states >= 0) & (self.states != STATES.index("fixed"))

    def steps(self, solution: int) -> np.ndarray:
        """The solutions of its chain in their order, or of a long chain those around it."""
        number = self.numbers[solution]
        rows = self.solutions[self.starts[number] : self.starts[number + 1]]
        first = max(min(int(np.searchsorted(rows, solution)) - PER_CHAIN // 2, len(rows) - PER_CHAIN), 0)
        return rows[first : first + PER_CHAIN]

    def once(self, problems: np.ndarray) -> np.ndarray:
        """Of the reports of one event among these rows, only the first to be named."""
        return problems[np.sort(np.unique(self.events[problems], return_index=True)[1])]


@dataclass(frozen=True)
class Marks:
    helped: np.ndarray
    discouraged: np.ndarray


def timeline_keys(equipment: np.ndarray, times: np.ndarray) -> np.ndarray:
    return (equipment << TIME_BITS) + (times - np.datetime64(datetime.min, "s")).astype(np.int64)


def without(void: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return vectors - np.einsum("ij,jk->ik", inner(vectors, void), void)
