"""What `sync` remembers of each source. It lies in the store but in no backup, so a restored store reads all again."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from recommender.folders import patiently, replacing

FOLDER = ".sync"
Condition = Literal["arriving", "quiet", "failing"]


class SeenFile(BaseModel):
    stamp: tuple[int, int]
    """Its size and the time of its last change."""
    reason: str = ""
    """Why it is set aside."""


class Mark(BaseModel):
    """The highest value that a query's `changed` column had at some time."""

    read: datetime
    time: datetime | None = None
    value: int | float | str | None = None


class SourceStatus(BaseModel):
    started: datetime
    quiet_after: timedelta
    arrived: datetime | None = None
    """When it last brought a record that was new or changed."""
    error: str = ""
    files: dict[str, SeenFile] = {}
    settings: str = ""
    """The checksum of those under which it was read."""
    marks: list[Mark] = []
    read_whole: datetime | None = None

    @property
    def set_aside(self) -> dict[str, str]:
        return {name: file.reason for name, file in self.files.items() if file.reason}

    @property
    def condition(self) -> Condition:
        if self.error:
            return "failing"
        return "quiet" if datetime.now(UTC) - (self.arrived or self.started) > self.quiet_after else "arriving"


class Status(BaseModel):
    sources: dict[str, SourceStatus] = {}
    errors: dict[str, str] = {}
    """By what has failed, other than a source."""
    mounts: dict[str, str] = {}
    """The mount point under which a target folder was last found."""

    @classmethod
    def of(cls, store: Path) -> Self:
        """Read a store's status. Without a usable one, everything is read again, which doubles nothing."""
        try:
            return cls.model_validate_json(patiently((store / FOLDER / "status.json").read_bytes))
        except (OSError, ValueError):
            return cls()

    def save(self, store: Path) -> None:
        with replacing(store / FOLDER / "status.json") as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @property
    def arrived(self) -> datetime | None:
        return max(filter(None, (each.arrived for each in self.sources.values())), default=None)

    @property
    def condition(self) -> Condition | None:
        """The worst of any part, or None if nothing is synchronised."""
        found = {each.condition for each in self.sources.values()} | ({"failing"} if self.errors else set())
        worst_first: tuple[Condition, ...] = ("failing", "quiet", "arriving")
        return next((each for each in worst_first if each in found), None)
