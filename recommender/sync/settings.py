"""Where a logbook's entries come from, and where the changes go."""

import os
import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _duration(given: Any) -> timedelta:
    if not (found := re.fullmatch(r"(\d{1,4}) ?([smhdw])", str(given))):
        raise ValueError("Give a number with s, m, h, d or w, such as 5m")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


def _beside_the_settings(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _from_the_environment(given: str) -> str:
    def value(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise ValueError(f"The environment variable {variable[1]} is not set")
        return os.environ[variable[1]]

    return re.sub(r"\$\{(\w+)\}", value, given)


def _database(url: str, info: ValidationInfo) -> str:
    before, is_file, path = url.partition(":///")
    return f"{before}:///{_beside_the_settings(Path(path), info)}" if is_file and before.startswith("sqlite") else url


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Place = Annotated[Path, AfterValidator(_beside_the_settings)]
"""A path, which may be relative to the file of settings."""
Secret = Annotated[str, AfterValidator(_from_the_environment), Field(repr=False)]
"""In it, `${NAME}` stands for an environment variable."""
Url = Annotated[Secret, AfterValidator(_database)]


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
