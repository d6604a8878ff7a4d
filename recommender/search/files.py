"""Reads the tables that search is given: queries, and a plant's glossary."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from recommender.errors import InputError
from recommender.logs.cells import as_text, tidy
from recommender.logs.formats import read_grids
from recommender.logs.profile import Profile
from recommender.logs.sheet import to_sheet

COLUMNS = ("query_id", "text", "tenant_id", "funcloc")


class QueryRow(NamedTuple):
    id: str
    text: str
    tenant: str
    funcloc: str


def read_queries(source: str | os.PathLike[str] | pd.DataFrame) -> Iterator[QueryRow]:
    name, table = ("The DataFrame", source) if isinstance(source, pd.DataFrame) else (source, _table(Path(source)))
    columns = {str(title).strip().lower(): as_text(column).str.strip() for title, column in table.items()}
    if missing := [title for title in COLUMNS[:2] if title not in columns]:
        raise InputError(
            "{name} has no column {choices:or}. A table of queries has query_id and text, and may have tenant_id and "
            "funcloc.",
            name=name,
            choices=list(missing),
        )
    ids = columns["query_id"]
    if len(twice := ids[ids.duplicated()]):
        raise InputError(
            "{name} has the query_id {twice!r} twice. Give each query its own.", name=name, twice=twice.iloc[0]
        )
    return map(QueryRow, *(list(columns.get(title, [""] * len(ids))) for title in COLUMNS))


def _table(path: Path) -> pd.DataFrame:
    tables = [to_sheet(str(path), grid, COLUMNS).table for grid in read_grids(path, Profile())]
    if len(filled := [table for table in tables if len(table.columns)]) > 1:
        raise InputError(
            "{path} has {count} tables. Put the queries on one sheet, in a file of their own.",
            path=path,
            count=len(filled),
        )
    return filled[0] if filled else pd.DataFrame()


MAX_ENTRIES = 10_000


def read_glossary(source: Mapping[str, str] | str | os.PathLike[str]) -> dict[str, str]:
    """Return a glossary from a mapping, or from a file with abbreviations in column 1 and meanings in column 2."""
    entries = dict(source) if isinstance(source, Mapping) else _read_file(Path(source))
    if len(entries) > MAX_ENTRIES:
        raise InputError(
            "The glossary has {count:,} entries, and the limit is {limit:,}. Shorten it.",
            count=len(entries),
            limit=MAX_ENTRIES,
        )
    return entries


def _read_file(path: Path) -> dict[str, str]:
    entries: dict[str, str] = {}
    for grid in read_grids(path, Profile()):
        cells = grid.cells.reindex(columns=[*grid.cells.columns, "", " "][:2])
        shorts, meanings = (tidy(as_text(column)) for _, column in cells.items())
        for row in shorts.index[(shorts == "") != (meanings == "")]:
            raise InputError(
                "{path}, row {row}: one of two cells is empty. Give an abbreviation, then its meaning.",
                path=path,
                row=row,
            )
        entries |= dict(zip(shorts[shorts != ""], meanings[shorts != ""], strict=True))
    return entries
