"""How files are understood, for a person to check and correct before anything is linked."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, get_args

import pandas as pd

from recommender.errors import InputError
from recommender.logs.cells import as_text
from recommender.logs.inputs import open_files
from recommender.logs.log import PROBLEM, SOLUTION, TYPES, Log
from recommender.logs.output import WRITTEN_LEVEL
from recommender.logs.profile import Field, Profile
from recommender.logs.read import read_log
from rerank.records import LEVEL


def describe(log: Log, rows: int = 5) -> dict[str, Any]:
    """Return the sources, counts, first records and warnings of a log, ready for JSON."""
    records = log.records[log.records["skipped"] == ""]
    types = {name or "untyped": int((records["type"] == name).sum()) for name in (*TYPES, "")}
    labelled = records[(records["chain_id"] != "") & ~records["link_status"].isin(["linked", "rejected"])]
    has_problem = (labelled["type"] == PROBLEM).groupby([labelled["tenant_id"], labelled["chain_id"]]).transform("any")
    first = log.records.head(rows).apply(as_text).astype("str")
    first["funcloc_path"] = first["funcloc_path"].str.replace(LEVEL, WRITTEN_LEVEL)
    return {
        "sources": [asdict(source) for source in log.sources],
        "records": len(log.records),
        "types": types | {"skipped": len(log.records) - len(records)},
        "known_links": int((has_problem & (labelled["type"] == SOLUTION)).sum()),
        "tenants": sorted(set(records["tenant_id"].unique()) - {""}),
        "first_time": str(records["datetime"].min()) if len(records) else None,
        "last_time": str(records["datetime"].max()) if len(records) else None,
        "in_utc": log.in_utc,
        "first_records": first.to_dict("records"),
        "doubts": list(log.doubts),
    }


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
    """Read files as `link` would. What is wrong with them is returned, with the columns that may put it right.

    Args:
        files: The paths of the files that together hold one log.
        profile: How to read them, where that cannot be told from the files.
    """
    profile = profile or Profile()
    try:
        log = read_log(files, profile, quiet=True)
    except InputError as error:
        return Preview(tuple(table for file in files for table in _opened(file, profile)), error.message)
    facts, times = describe(log, rows=0), log.records["datetime"].dropna()
    tables = (*log.sources, *log.left_out)
    return Preview(
        tuple(_table(each.name, [*each.columns.values(), *each.other_columns], each.columns) for each in tables),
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
