"""What reviewing a store gives. Every count is of the tenants that the caller may see, and every share from 0 to 1."""

import os
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Finding = Literal["right", "wrong", "unsure"]
Language = Literal["en", "de"]

QUESTIONS = 20
AUDIT_SIZE = 100
"""Gives a precision of 80% to within about eight points, for an hour's work."""


@dataclass(frozen=True)
class Record:
    tenant_id: str
    record_id: str
    datetime: datetime
    text: str
    funcloc: str


@dataclass(frozen=True)
class Evidence:
    """Natural log-odds, which add up. Above zero speaks for the link, and zero says nothing."""

    time: float
    place: float
    text: float
    citation: float
    reranker: float


@dataclass(frozen=True)
class Candidate:
    problem: Record
    probability: float
    """Besides the evidence, it allows for the other candidates and for other solutions' claims on the problem."""
    delay_hours: float
    """Negative if the solution was saved first."""
    evidence: Evidence


@dataclass(frozen=True)
class Question:
    """Which of these problems does the solution belong to, if any?"""

    solution: Record
    status: Literal["linked", "review", "unlinked"]
    """As the last run left it. The candidates also allow for what has been accepted since."""
    candidates: tuple[Candidate, ...]
    """At least one, the most likely first."""
    cause: Literal["doubt", "audit", "routine"] = "doubt"
    """Why it is asked: the model is unsure, an audit found its link wrong, or it is linked but reads like routine."""
    seen: str = ""
    """For `Store.decide`, so that the answer does not replace one that somebody else has given meanwhile."""

    @property
    def key(self) -> tuple[str, str]:
        """What `Store.questions` takes in `skip`."""
        return self.solution.tenant_id, self.solution.record_id


@dataclass(frozen=True)
class Questions:
    items: tuple[Question, ...]
    waiting: int
    """The solutions that have a candidate and no decision, with these and with the skipped ones."""
    doubtful: int
    """Those of them for which no outcome is nearly certain."""


@dataclass(frozen=True)
class AuditItem:
    """An inferred link, without anything that tells what the model thought of it."""

    item_id: str
    problem: Record
    solution: Record
    answer: Finding | None
    overruled: bool = False
    """Whether a person has decided otherwise since the draw. That decision stays."""


@dataclass(frozen=True)
class Precision:
    """The share of inferred links that are right, with its 95% interval."""

    estimate: float | None
    """There is none until a link has been called right or wrong."""
    low: float
    high: float
    links: int
    """Those that the sample was drawn from."""
    right: int
    wrong: int
    unsure: int
    unanswered: int


@dataclass(frozen=True)
class Audit:
    """A random sample of the links that were inferred when it was drawn."""

    audit_id: str
    drawn: datetime
    """In UTC."""
    items: tuple[AuditItem, ...]
    """In a random order, so that any first part of them is a fair sample too."""
    precision: Precision
    tenants: dict[str, Precision]

    def write(self, path: str | os.PathLike[str], *, language: Language = "en", overwrite: bool = False) -> None:
        """Write an Excel file to answer in, which `Store.import_audit` reads back."""
        from recommender.review.sheet import write_sheet

        write_sheet(self, path, language, overwrite)


@dataclass(frozen=True)
class CurvePoint:
    """What a threshold would give."""

    threshold: float
    proposals: int
    precision: float
    coverage: float
    """The share of the hidden links that are found."""


@dataclass(frozen=True)
class HeldOut:
    """How well known links are found again once they are hidden.

    Every scored solution has a problem. Links of solutions that have none are not counted, so an audit is stricter.
    """

    hidden: int
    since: datetime
    """The time of the earliest hidden solution."""
    threshold: float
    precision: float
    recall: float
    f1: float
    curve: tuple[CurvePoint, ...]
    """From the highest threshold to the lowest."""


@dataclass(frozen=True)
class LearntPriors:
    """What the evidence model has learnt about one tenant's links."""

    tenant_id: str
    delay_edges: tuple[float, ...]
    """In hours, one more than `delays`. Below zero, the solution was saved before its problem."""
    delays: tuple[float, ...]
    """The share of problems' first steps between each two edges."""
    relations: dict[str, float]
    """Where a solution's funcloc stands to its problem's: `same`, `above`, `below`, `sibling`, `same_top` or `apart`.

    Empty if the tenant's records have no funclocs.
    """
    orphans: float
    """The share of solutions that have no problem, with the routine work."""
    unsolved: float
    """The share of problems that have no solution."""
