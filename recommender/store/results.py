"""What a store's operations return. Every count is of the tenants that the caller may see."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Ingested:
    """What became of an export's records."""

    added: int
    updated: int
    unchanged: int
    decisions: int
    """New ones, from rows that were marked accepted or rejected."""
    forgotten: int
    """Left out, because they were forgotten before."""
    skipped: int
    """Left out, because they could not be read."""
    outdated: int = 0
    """Ignored, because they are versions that the store has replaced."""


@dataclass(frozen=True)
class TakenBack:
    """What undoing an ingest did."""

    removed: int
    restored: int


@dataclass(frozen=True)
class Run:
    """One linking of a store."""

    number: int
    ran: bool
    """If nothing was new, there was no run, and `number` is that of the last one."""
    refitted: bool = False
    """Whether the evidence was learnt afresh."""
    weighed: int = 0
    """The solutions whose candidates were retrieved and scored."""
    added: int = 0
    withdrawn: int = 0


@dataclass(frozen=True)
class TenantInfo:
    tenant_id: str
    problems: int
    solutions: int
    information: int
    known: int
    linked: int
    review: int
    unlinked: int
    decisions: int
    """Solutions on which a person has decided."""
    waiting: int
    """Records and decisions that the last run has not seen."""
    first: datetime
    latest: datetime
    """The time of its latest record."""
    ingested: datetime
    """When a record of it last came or changed, in UTC."""


@dataclass(frozen=True)
class Info:
    format_version: int
    encoder: str
    has_model: bool
    window_hours: float
    threshold: float
    run: int
    run_time: datetime | None
    """When the last run ended, in UTC."""
    omitted: tuple[str, ...]
    glossary: dict[str, str]
    tenants: tuple[TenantInfo, ...]
