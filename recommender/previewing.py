"""How files are understood, for a person to check and correct before anything is linked."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import get_args

import pandas as pd

from recommender.errors import InputError
from recommender.logs import Profile, describe, read_log
from recommender.logs.inputs import open_files
from recommender.logs.profile import Field

SHOWN = 5
"""Records. Enough to see whether each column is the right one."""
FIELDS: tuple[str, ...] = get_args(Field)


@dataclass(frozen=True)
class Table:
    """The columns of one file or sheet."""

    name: str
    """It also stands for this table in `Profile.files`."""
    titles: tuple[str, ...]
    columns: Mapping[str, str]
    """For every field that a profile can name, the title of its column, or blank."""


@dataclass(frozen=True)
class Preview:
    tables: tuple[Table, ...]
    error: str = ""
    """Why the files cannot be read as they are. Then only `tables` is filled, as far as they could be opened."""
    records: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The first ones, in the native layout."""
    types: Mapping[str, int] = field(default_factory=dict)
    """How many records are of each type, `untyped` or `skipped`."""
    known_links: int = 0
    span: tuple[datetime, datetime] | None = None
    doubts: tuple[str, ...] = ()


def preview(files: Sequence[str | os.PathLike[str]], *, profile: Profile | None = None) -> Preview:
    """Read files as `link` would. What is wrong with them is returned, with the columns that may put it right."""
    profile = profile or Profile()
    try:
        log = read_log(files, profile, quiet=True)
    except InputError as error:
        return Preview(tuple(table for file in files for table in _opened(file, profile)), str(error))
    facts, times = describe(log, rows=0), log.records["datetime"].dropna()
    return Preview(
        tuple(_table(each.name, [*each.columns.values(), *each.other_columns], each.columns) for each in log.sources),
        records=log.records.head(SHOWN),
        types=facts["types"],
        known_links=facts["known_links"],
        span=(times.min(), times.max()) if len(times) else None,
        doubts=log.doubts,
    )


def _opened(file: str | os.PathLike[str], profile: Profile) -> Iterator[Table]:
    with suppress(InputError):
        for part in open_files(file, profile)[0]:
            if titles := list(part.sheet.table.columns):
                yield _table(part.sheet.name, titles, part.layout.columns)


def _table(name: str, titles: list[str], columns: Mapping[str, str]) -> Table:
    return Table(name, tuple(titles), {field: columns.get(field, "") for field in FIELDS})
