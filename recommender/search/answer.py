"""What a search is asked and what it answers."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

from recommender.errors import InputError
from recommender.kinds import OutcomeKind, Role, State

MAX_CHARACTERS = 10_000
"""Longer than any problem that was typed or pasted with care."""
RESULTS, MAX_RESULTS = 5, 100

Span = tuple[int, int]
"""The start and the end of a word in a text, in characters."""
Link = Literal["none", "known", "inferred"]


@dataclass(frozen=True)
class Query:
    text: str
    tenant: str | None = None
    funcloc: str = ""
    """Where the problem is. Fixes from nearby rank higher."""
    since: dt.datetime | None = None
    until: dt.datetime | None = None
    k: int = RESULTS

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise InputError("The query is empty. Describe the problem, or give an equipment tag.")
        if (length := max(len(self.text), len(self.funcloc))) > MAX_CHARACTERS:
            raise InputError(
                "The query has {length:,} characters, and the limit is {limit:,}. Shorten it.",
                length=length,
                limit=MAX_CHARACTERS,
            )
        if not 1 <= self.k <= MAX_RESULTS:
            raise InputError("A search cannot give {k} results. Ask for 1 to {limit}.", k=self.k, limit=MAX_RESULTS)


@dataclass(frozen=True)
class Note:
    """A record that is no fix, with the words in it that match the query."""

    record_id: str
    tenant_id: str
    text: str
    datetime: dt.datetime
    funcloc: str
    matches: tuple[Span, ...]


@dataclass(frozen=True)
class Outcome:
    """What came of one use of a fix."""

    kind: OutcomeKind
    days: int
    """Until the problem came back, or else until the tenant's latest record."""
    equipment: str
    """Where that was."""
    relapse_id: str | None
    """The problem that came back."""


@dataclass(frozen=True)
class Source:
    """One use of a fix: a solution, and the past problem that led to it."""

    record_id: str
    tenant_id: str
    text: str
    datetime: dt.datetime
    funcloc: str
    matches: tuple[Span, ...]
    role: Role
    chain_id: str
    link: Link
    confidence: float | None
    """Of an inferred link."""
    problem: Note | None
    outcome: Outcome
    came_back: dt.datetime | None
    """When the same problem was logged again, if that was soon."""
    discouraged: bool


@dataclass(frozen=True)
class Step:
    """A solution in its chain."""

    record_id: str
    text: str
    datetime: dt.datetime
    role: Role
    link: Link
    confidence: float | None
    discouraged: bool


@dataclass(frozen=True)
class Fix:
    """A group of like solutions, named by the one that fits the query best."""

    record_id: str
    tenant_id: str
    text: str
    role: Role
    state: State | None
    """Of its problem, if one was logged."""
    outcome: Outcome
    """Of its latest use on the equipment that was asked about, or else of the best match."""
    score: float
    """How well its problem matches the query, from 0 to 1. The order also weighs what else is known."""
    count: int
    """For how many events it was used, however often each was reported."""
    last_used: dt.datetime
    """Like `came_back`, it is of the uses on the equipment that was asked about, if there are any."""
    at_funcloc: int
    """How many of its uses were at the query's funcloc, or on the equipment that it names."""
    came_back: int
    """After how many of its uses the same problem soon came back."""
    discouraged: bool
    """An engineer marked it, or a fix like it, "do not recommend"."""
    marked: tuple[Note, ...]
    """The solutions that carry that mark, and on which it can be cleared."""
    helped: int
    summary: str
    """Such as "14 times, 5 times at this location, last there on 3 May 2025; held for 60 days"."""
    sources: tuple[Source, ...]
    """The one that stands for the fix, then the latest. There may be fewer than `count`."""
    steps: tuple[Step, ...]
    """The solutions in the case of the first source, in their order."""


@dataclass(frozen=True)
class Answer:
    results: tuple[Fix, ...] = ()
    information: tuple[Note, ...] = ()
    unsolved: tuple[Note, ...] = ()
    """Similar problems that have no solution."""
    message: str = ""
    """What to say above the results, or in their place."""
    equipment: str | None = None
    """If the query is a tag alone, that tag. The answer is then its history, latest first."""
    corrections: tuple[tuple[str, str], ...] = ()
    """Words that the log does not have, each with the word that was searched in its place."""
    routine: tuple[Note, ...] = ()
    """Routine work that matches. It is never offered as a fix."""


@dataclass(frozen=True)
class Pending:
    """A problem that a draft may answer or repeat."""

    record_id: str
    tenant_id: str
    text: str
    datetime: dt.datetime
    funcloc: str
    chain_id: str
    state: State
    """It may be `fixed`, where the draft reads like that fix's confirmation or its second step."""
    last_step: str
    confidence: float


@dataclass(frozen=True)
class Suggestions:
    problems: tuple[Pending, ...]
    fixes: tuple[Fix, ...]
    """What worked before for problems that are like the draft."""
