"""What requests carry and responses return, where the Python API has no type for it."""

import json
from collections import Counter
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from recommender.api import Verdict
from recommender.kinds import Role, State
from recommender.store.results import TenantInfo
from recommender.sync.status import Condition

MAX_RECORDS = 5_000
"""A request should end within a proxy's usual minute. A whole history comes in by `recommender ingest`."""
MAX_TEXT, MAX_NAME = 100_000, 1_000
"""Characters. Far more than any logbook's."""
MAX_REJECTED = 100
MAX_FIELDS = 30
"""More than any body has, so that so many include an unknown one."""
PAGE, MAX_PAGE = 100, 10_000

Type = Literal["problem", "solution", "information"]
Name = Annotated[str, Field(max_length=MAX_NAME)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Tenant = Annotated[Name | None, Field(description="Left out, every tenant that the credential may see.")]
Moment = Annotated[Name | None, Field(description="A date or a time in ISO form, or an age such as 90d.")]


def _iso(value: Any) -> datetime:
    """Parse a time in ISO form only, since Pydantic would take 20250503 for seconds since 1970."""
    try:
        time = datetime.fromisoformat(value)
        return time.astimezone(UTC) if time.tzinfo else time
    except (TypeError, ValueError, OverflowError):
        raise ValueError("Input should be a time in ISO form, such as 2025-05-03T06:30") from None


def _listed(cell: Any) -> Any:
    """Parse a table's cell that holds a list as JSON, or an empty list as a blank."""
    return json.loads(cell or "[]") if isinstance(cell, str) else cell


class _Asked(BaseModel):
    """A mistyped field is refused, since ignoring it would answer another question."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _few_unknown(cls, given: Any) -> Any:
        """Keep only the first `MAX_FIELDS` fields, since each unknown one would be an error that costs memory."""
        if isinstance(given, dict) and len(given) > MAX_FIELDS:
            return dict(islice(given.items(), MAX_FIELDS))
        return given


class _Told(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Search(_Asked):
    text: Text = Field(examples=["pump leaking at the seal"])
    """The problem, or an equipment tag alone for that equipment's history."""
    tenant: Tenant = None
    funcloc: Name | None = None
    """Where the problem is. Fixes from nearby rank higher."""
    since: Moment = None
    until: Moment = None
    k: int = 5
    """How many fixes to give at most."""


class Draft(_Asked):
    text: Text = Field(examples=["new seal fitted to P-101A"])
    tenant: Tenant = None
    funcloc: Name | None = None
    at: Moment = None
    k: int = 5
    """How many problems and how many fixes to give at most."""


class NewRecord(_Asked):
    record_id: Name | None = None
    """A stored record of this id and tenant is updated. Left out, it is derived from the content."""
    tenant_id: Name | None = None
    """A credential for one tenant may leave it out."""
    chain_id: Name | None = None
    """A solution that shares it with a problem has a known link."""
    datetime: Annotated[datetime, BeforeValidator(_iso)]
    type: Type | None = None
    """Left out, it is inferred."""
    text: Text
    funcloc: Name | None = None
    shift_id: Name | None = None
    author: Name | None = None
    craft: Name | None = None
    work_type: Name | None = None


class NewRecords(_Asked):
    records: list[NewRecord] = Field(min_length=1, max_length=MAX_RECORDS, fail_fast=True)
    revert: bool = False
    """Whether a record may go back to a version that the store has replaced."""

    @field_validator("records")
    @classmethod
    def _each_once(cls, records: list[NewRecord]) -> list[NewRecord]:
        """Refuse a repeated record id. The reader does too, but its remedy is for files."""
        ids = Counter((record.tenant_id, record.record_id) for record in records if record.record_id)
        if repeated := [record_id for (_, record_id), count in ids.items() if count > 1]:
            raise ValueError(f"The record_id {repeated[0]!r} is repeated. Send each record once")
        return records


class ChainOf(_Asked):
    record_id: Name
    """Any record of the chain."""
    tenant: Tenant = None


class Decision(_Asked):
    solution_id: Name
    """The record. It is a problem where the verdict is on a state or on a duplicate."""
    verdict: Verdict
    """On its link to `problem_ids`. Or for a solution alone a role or `no_problem`, and for a problem alone a state."""
    problem_ids: list[Name] = Field([], max_length=MAX_REJECTED)
    """One to accept, or any number to reject."""
    seen: Name | None = None
    """The id of the record's latest decision when you looked, or "" for none. If it has another by now, you get 409."""
    tenant: Tenant = None


class Mark(_Asked):
    solution_id: Name
    mark: Literal["helped", "discouraged", "cleared"]
    tenant: Tenant = None


class _Paged(_Asked):
    tenant: Tenant = None
    offset: int = Field(0, ge=0, lt=2**31)
    limit: int = Field(PAGE, ge=1, le=MAX_PAGE)
    """The most rows of each list."""


class MarksOf(_Paged):
    pass


class DecisionsOn(_Paged):
    record_id: Name | None = None


class ReportOn(_Paged):
    funcloc: Name = ""
    """This funcloc or tag, and what lies below it."""
    craft: Name = ""
    """The problems that this craft has reported or worked on."""
    since: Moment = None
    until: Moment = None
    new_since: Moment = None


class Fault(_Told):
    detail: str
    """The cause and the remedy."""


class Health(_Told):
    status: Literal["ok"] = "ok"
    data: Condition | None = None
    """Only where `sync` feeds the store: `failing` if any part of that fails, else `quiet` if a source is."""
    last_arrival: datetime | None = None


class Recorded(_Told):
    decision_id: str
    """For `undo`."""


class Decided(Recorded):
    earlier: list[str]
    """The ids of the decisions that the record had already, the latest first. The new one overrules them."""


class Linked(_Told):
    """Of the tenants that the credential may see."""

    added: int
    withdrawn: int
    run: int | None
    """For `recommender export --changes`. All tenants share the runs, so a credential limited to some gets null."""


class Description(_Told):
    has_model: bool
    window_hours: float
    threshold: float
    run: int | None
    """The last run. All tenants share the runs, so a credential limited to some gets null."""
    run_time: datetime | None
    """When it ended, in UTC."""
    read_only: bool
    tenants: list[TenantInfo]


class _Record(_Told):
    tenant_id: str
    record_id: str
    datetime: datetime
    text: str
    funcloc: str


class ChainRecord(_Record):
    type: Type
    shift_id: str
    author: str
    craft: str
    link_status: Literal["known", "linked", "review", "unlinked", "accepted", ""]
    linked_to: str
    candidate_id: str
    confidence: float | None
    reason: str
    role: Literal[Role, ""]
    """What a solution does. Other records have none."""
    also_closes: Annotated[list[str], BeforeValidator(_listed)]
    """The problems outside this chain that a solution says it closes."""
    state: Literal[State, ""]
    """Where a problem stands. Other records have none."""


class Chain(_Told):
    chain_id: str
    records: list[ChainRecord]
    """By time."""


class GivenMark(_Told):
    decision_id: str
    """For `undo`."""
    tenant_id: str
    solution_id: str
    text: str
    mark: Literal["helped", "discouraged", "cleared"]
    by: str
    decided: datetime
    """In UTC."""


class Marks(_Told):
    count: int
    marks: list[GivenMark]


class GivenDecision(_Told):
    decision_id: str
    """For `undo`, and for `seen`."""
    tenant_id: str
    record_id: str
    type: Type
    text: str
    verdict: Verdict
    problem_ids: list[str]
    by: str
    decided: datetime
    """In UTC."""


class Decisions(_Told):
    count: int
    decisions: list[GivenDecision]


class _Problem(_Record):
    state: State
    reports: int
    """How often the event was logged."""
    to_review: bool
    """Whether a solution may be its fix."""
    equipment: str
    occurrence: int
    """1 for the first time that the equipment has this fault, 2 for the second, and so on."""


class NewProblem(_Problem):
    last_step: str
    last_step_role: Literal[Role, ""]
    last_step_time: datetime | None
    last_step_confidence: float | None
    """Of its link, if that was inferred."""


class OpenProblem(NewProblem):
    age_days: int


class FixedProblem(_Problem):
    fix: str
    fixed: datetime
    fix_confidence: float | None
    hours_to_fix: float


class RecurringProblem(_Told):
    tenant_id: str
    funcloc: str
    equipment: str
    text: str
    count: int
    first: datetime
    last: datetime
    days_between: float
    came_back: int
    """How often it came back soon after a fix."""
    open: int
    record_ids: list[str]
    last_fix: str


class Equipment(_Told):
    tenant_id: str
    equipment: str
    problems: int
    open: int
    repeats: int
    """The problems that were a fault which it had before."""
    first: datetime
    last: datetime
    days_between: float | None
    """The mean time between failures."""
    hours_to_fix: float | None
    """The median."""


class Week(_Told):
    week: datetime
    """Its Monday."""
    reported: int
    fixed: int


class Problems(_Told):
    as_of: datetime
    """The time of the latest record."""
    new_since: datetime
    open_count: int
    recurring_count: int
    new_count: int
    fixed_count: int
    equipment_count: int
    open: list[OpenProblem]
    recurring: list[RecurringProblem]
    new: list[NewProblem]
    fixed: list[FixedProblem]
    equipment: list[Equipment]
    weeks: list[Week]
