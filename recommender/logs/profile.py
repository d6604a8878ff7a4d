"""Everything that settles how a plant's files are read."""

import codecs
import os
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PositiveInt, ValidationError

from index.messages import Message, joined
from recommender.errors import InputError

Field = Literal[
    "record_id", "tenant_id", "chain_id", "datetime", "time", "type", "text", "long_text", "funcloc", "shift_id",
    "author", "craft", "work_type", "action", "action_datetime", "action_time", "reference",
]  # fmt: skip
DateOrder = Literal["dmy", "mdy", "ymd"]


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise InputError("should be a time zone such as Europe/Berlin or UTC") from None


def _encoding(name: str) -> str:
    try:
        ("a;" * 100).encode(name).decode(name, "replace")  # Python has codecs for host names too, which fail this.
    except (LookupError, ValueError):
        raise InputError("should be an encoding such as utf-8, utf-8-sig, utf-16 or cp1252") from None
    return codecs.lookup(name).name


def _separator(value: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "comma": ",", "semicolon": ";"}.get(value, value)
    if len(character) != 1 or character in '"\r\n':
        raise InputError("should be one character, or tab")
    return character


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Type = Annotated[Literal["problem", "solution", "information"], BeforeValidator(_lowered)]
Encoding = Annotated[str, AfterValidator(_encoding)]
Separator = Annotated[str, AfterValidator(_separator)]


class FileProfile(BaseModel):
    """The settings that may differ from one file or sheet to the next."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    columns: dict[Field, Names] = {}
    """The title of each field's column. Of several the first that exists is taken; an empty one means none."""
    type: Type | None = None
    """The type of all records in a file without a type column."""
    tenant: str | None = None
    """The tenant of all records in a file without a tenant column."""


class Profile(FileProfile):
    """Settles what cannot be told from the files. The default profile reads most exports.

    >>> Profile(columns={"text": "Bemerkung"}, date_order="dmy").columns
    {'text': ('Bemerkung',)}
    """

    files: dict[str, FileProfile] = {}
    """Settings for the files or sheets whose name matches a pattern such as `orders*`."""
    type_values: dict[str, Type] = {}
    """What the plant's own words in the type column mean."""
    sheets: Names = ()
    encoding: Encoding | None = None
    separator: Separator | None = None
    date_order: Annotated[DateOrder, BeforeValidator(_lowered)] | None = None
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    """The zone of the times that name none."""
    fill_dates: bool = False
    """Whether an empty date means the date of the row above."""
    funcloc_separators: str | None = None
    """The characters at which a funcloc's levels end."""
    funcloc_widths: tuple[PositiveInt, ...] = ()
    """The characters in each level of a positional funcloc."""
    funcloc_table: Path | None = None
    """A table of funclocs with their parents, names and old codes."""
    skip_bad_rows: bool = False
    output_separator: Separator | None = None
    output_encoding: Encoding | None = None

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError("{faults}.", faults=joined([_explain(fault) for fault in error.errors()], "; ")) from None

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [(name, value) for name, value in self if value]

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Profile":
        """Read a profile from a TOML file."""
        return load_profile(path, {})


def load_profile(path: str | os.PathLike[str] | None, overrides: Mapping[str, Any]) -> Profile:
    """Read the profile in a TOML file, if there is one, and apply `overrides` to it."""
    settings = _read_toml(Path(path)) if path else {}
    try:
        return Profile(**_merged(settings, overrides))
    except InputError as error:
        where = [*filter(None, [path]), *[Message("the options")] * bool(overrides or not path)]
        raise InputError("A setting in {where:or} is wrong: {cause}", where=where, cause=error.message) from None


def for_file(profile: Profile, *names: str) -> Profile:
    """Return the profile with the settings applied that are meant for a file or sheet of one of these names."""
    settings: dict[str, Any] = {"columns": profile.columns}
    for pattern, own in profile.files.items():
        if matches(pattern, *names):
            settings = _merged(settings, own.model_dump(exclude_defaults=True))
    return profile.model_copy(update=settings)


def matches(pattern: str, *names: str) -> bool:
    """Return whether one of the names is the pattern or fits it, in any case."""
    return any(name.casefold() == pattern.casefold() or fnmatch(name.casefold(), pattern.casefold()) for name in names)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            "Cannot read the profile {path}: {cause}. Check the path.", path=path, cause=error.strerror
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            "The profile {path} is not TOML in UTF-8: {cause}. Correct it there.", path=path, cause=error
        ) from None
    if isinstance(settings.get("funcloc_table"), str):
        settings["funcloc_table"] = path.parent / settings["funcloc_table"]
    return settings


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if nested else value
    return merged


def _explain(fault: Mapping[str, Any]) -> Message:
    name = ".".join(str(step) for step in fault["loc"] if step != "[key]")
    if fault["type"] == "extra_forbidden":
        known = FileProfile if len(fault["loc"]) > 1 else Profile
        return Message("there is no setting {name!r}; use {known}", name=name, known=list(known.model_fields))
    rule = getattr(fault.get("ctx", {}).get("error"), "message", fault["msg"].removeprefix("Input "))
    return Message("{name} is {value!r}, but {rule}", name=name, value=fault["input"], rule=rule)
