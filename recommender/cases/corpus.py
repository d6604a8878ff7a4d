"""A store's records and cases as arrays, and what came of each fix. Rows are in order of tenant, time and id."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from index.neighbours import NumpyScan, inner, scan_of
from index.postings import Postings, Spelling, Strings, ranges
from recommender.kinds import OUTCOMES, ROLES, STATES

KINDS = ("problem", "solution", "information")
PROBLEM, SOLUTION, INFORMATION = range(3)
NO_LINK, KNOWN, INFERRED = range(3)
REPAIR, ROUTINE = ROLES.index("repair"), ROLES.index("routine")

MAX_STEPS = 20
"""A chain with more solutions is a collection. The latest are its case, and each earlier one stands alone."""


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
    crafts: Strings
    words: Postings
    """The terms of each text."""
    terms: Postings
    """Those, with the terms of the funcloc and the record's own numbers."""
    spelling: Spelling
    """Of `terms`."""
    paths: Postings
    """One term for each record: its funcloc and that funcloc's path, both packed, with a tab between them."""
    tags: Strings
    """The first equipment tag in each text, as it is written there."""
    equipment: Postings
    """One term for each record: the packed path of its equipment. Neighbours in the plant are so in their order."""
    equipment_names: Strings
    vectors: np.ndarray
    """Without their share in `void`, so a text that the encoder did not understand is short, and near to nothing."""
    void: np.ndarray
    """The directions in which the encoder puts text that means nothing to it."""

    def __len__(self) -> int:
        return len(self.tenants)

    @cached_property
    def scan(self) -> NumpyScan:
        return scan_of(self.vectors)

    def tenant(self, row: int) -> str:
        return self.tenant_names[self.tenants[row]]

    def time(self, row: int) -> datetime:
        return self.times[row].item()

    def between(self, since: datetime | None, until: datetime | None) -> np.ndarray:
        first, last = (np.datetime64(time, "s") for time in (since or datetime.min, until or datetime.max))
        return (self.times >= first) & (self.times <= last)


@dataclass(frozen=True)
class Cases:
    """A case is the reports of one event with all their steps. Any other record is a case by itself."""

    chain_ids: Strings
    numbers: np.ndarray
    """Of each record's case."""
    members: np.ndarray
    """The rows by case. In each, the solutions come last and in order of time."""
    starts: np.ndarray
    """Where each case starts among `members`."""
    events: np.ndarray
    """The row of each problem's first report, which for all but duplicates is its own."""
    problems: np.ndarray
    """The row of each solution's problem, or -1."""
    links: np.ndarray
    confidences: np.ndarray
    roles: np.ndarray
    """Of each solution, its role's index in `ROLES`."""
    finality: np.ndarray
    """How much each solution did to end its problem. Routine work and other records have 0."""
    endings: np.ndarray
    """The row of the step that did most to end each record's case, or -1."""
    fixes: np.ndarray
    """That, or for a problem that a solution of another chain says it closes, that solution."""
    placed_by: np.ndarray
    """The row that tells the equipment of each record's case."""
    states: np.ndarray
    """Of each problem, its state's index in `STATES`."""
    to_review: np.ndarray
    """Which problems are unresolved though a solution may be their fix."""
    faults: np.ndarray
    """A number that the first reports of one recurring fault share."""
    relapses: np.ndarray
    """For each solution, the row of the next report of the fault that it answered, or -1."""

    @cached_property
    def unresolved(self) -> np.ndarray:
        """Which records are problems that are not fixed."""
        return (self.states >= 0) & (self.states != STATES.index("fixed"))

    @cached_property
    def leading(self) -> np.ndarray:
        """Which records say what their case is about: all but the solutions that have a problem."""
        return self.problems < 0

    def rows_of(self, numbers: np.ndarray) -> np.ndarray:
        """Return the rows of some cases. Of one with a flood of reports, only the latest."""
        stop = self.starts[numbers + 1]
        return self.members[ranges(np.maximum(self.starts[numbers], stop - 2 * MAX_STEPS), stop)[0]]

    def steps(self, row: int) -> np.ndarray:
        """Return the solutions of a record's case in their order."""
        start, stop = self.starts[self.numbers[row] :][:2].tolist()
        rows = self.members[max(start, stop - 2 * MAX_STEPS) : stop]
        return rows[self.finality[rows] > 0]

    def once(self, problems: np.ndarray) -> np.ndarray:
        """Return these rows of problems with only the first listed report of each event."""
        return problems[np.sort(np.unique(self.events[problems], return_index=True)[1])]


@dataclass(frozen=True)
class MarkCounts:
    helped: np.ndarray
    discouraged: np.ndarray


def without(void: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return vectors - np.einsum("ij,jk->ik", inner(vectors, void), void)


HELD_FROM_DAYS = 30
"""A repair that does not last a month has not worked, so of a younger one it is too early to tell."""


def find_outcomes(
    corpus: Corpus, cases: Cases, latest: np.ndarray, solutions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each solution's outcome as an index into `OUTCOMES`, and the days to the relapse or else to `latest`.

    Args:
        latest: The time of each tenant's latest record. A log cannot tell what happened after it.
    """
    relapses, problems, roles = cases.relapses[solutions], cases.problems[solutions], cases.roles[solutions]
    until = np.where(relapses >= 0, corpus.times[relapses], latest[corpus.tenants[solutions]])
    days = ((until - corpus.times[solutions]) // np.timedelta64(1, "D")).clip(min=0)
    tests = {
        "stopgap": roles == ROLES.index("temporary"),
        "unresolved": (problems >= 0) & cases.unresolved[problems],
        "no_repair": (roles != REPAIR) & (roles != ROLES.index("confirmation")),
        "came_back": relapses >= 0,
        "held": days >= HELD_FROM_DAYS,
    }
    names: list[str] = list(OUTCOMES)
    outcomes = np.full(len(solutions), names.index("too_recent"))
    for name, holds in reversed(tests.items()):
        outcomes[holds] = names.index(name)
    return outcomes, days
