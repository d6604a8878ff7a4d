"""Where a logbook's entries come from, and where the changes go."""

import hashlib
import os
import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _duration(given: Any) -> timedelta:
    if not (found := re.fullmatch(r"(\d{1,4}) ?([smhdw])", str(given))):
        raise ValueError("Give a number with s, m, h, d or w, such as 5m")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


def _beside_the_settings(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _from_the_environment(given: str, encode: Callable[[str], str] = str) -> str:
    def value(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise ValueError(f"The environment variable {variable[1]} is not set")
        return os.environ[variable[1]] if variable[0] == given else encode(os.environ[variable[1]])

    return re.sub(r"\$\{(\w+)\}", value, given)


def _database(given: str, info: ValidationInfo) -> str:
    if not given.startswith("sqlite"):  # Unescaped, the rest of a password after an @ would be taken for the host.
        return _from_the_environment(given, partial(quote, safe=""))
    driver, _, path = _from_the_environment(given).partition(":///")
    return f"{driver}:///{_beside_the_settings(Path(path), info)}"


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Place = Annotated[Path, AfterValidator(_beside_the_settings)]
"""A path, which may be relative to the file of settings."""
Secret = Annotated[str, AfterValidator(_from_the_environment)]
"""In it, `${NAME}` stands for an environment variable."""
Url = Annotated[str, AfterValidator(_database)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Source(Section):
    """A folder of exports, or a query."""

    folder: Place | None = None
    settle: Duration = timedelta(seconds=30)
    """A file that has changed within this time may still be being written."""
    url: Url | None = None
    query: str = ""
    changed: str = ""
    """A column of the query that rises when a row is written or edited. Without one, all rows are compared."""
    profile: Place | None = None
    omit: tuple[str, ...] = ()
    quiet_after: Duration = timedelta(hours=24)

    @property
    def checksum(self) -> str:
        """It changes with whatever decides which records are read, and how."""
        profile = self.profile.read_bytes() if self.profile else b""
        told = (self.folder, (self.url or "").rpartition("@")[2], self.query, self.changed, profile, self.omit)
        return hashlib.sha256(repr(told).encode()).hexdigest()

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.folder) == bool(self.url) or bool(self.url) != bool(self.query) or (self.changed and self.folder):
            raise ValueError("Give either folder, or url and query")
        return self


class Target(Section):
    """A folder that gets a file for each batch of changes, or a table."""

    folder: Place | None = None
    url: Url | None = None
    table: Annotated[str, Field(pattern=r"^(\w+\.)?\w{1,50}$")] = "recommender_changes"

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.folder) == bool(self.url):
            raise ValueError("Give either folder or url")
        return self


class SyncSettings(Section):
    store: Place
    source: dict[Annotated[str, Field(pattern=r"^[\w-]{1,40}$")], Source] = {}
    target: Target | None = None

    @model_validator(mode="after")
    def _does_not_read_its_own_changes(self) -> Self:
        written = self.target and self.target.folder and self.target.folder.resolve()
        if any(each.folder and each.folder.resolve() == written for each in self.source.values()):
            raise ValueError("The target's folder is also a source. Give it one of its own")
        return self
