"""Reads a table of queries."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from recommender.errors import InputError
from recommender.logs.cells import as_text
from recommender.logs.formats import read_grids
from recommender.logs.profile import Profile
from recommender.logs.sheet import to_sheet

COLUMNS = ("query_id", "text", "tenant_id", "funcloc")


class Row(NamedTuple):
    id: str
    text: str
    tenant: str
    funcloc: str


def read_queries(source: str | os.PathLike[str] | pd.DataFrame) -> Iterator[Row]:
    name, table = ("The DataFrame", source) if isinstance(source, pd.DataFrame) else (source, _table(Path(source)))
    columns = {str(title).strip().lower(): as_text(column).str.strip() for title, column in table.items()}
    if missing := [title for title in COLUMNS[:2] if title not in columns]:
        raise InputError(
            f"{name} has no column {' or '.join(missing)}. "
            "A table of queries has query_id and text, and may have tenant_id and funcloc."
        )
    ids = columns["query_id"]
    if len(twice := ids[ids.duplicated()]):
        raise InputError(f"{name} has the query_id {twice.iloc[0]!r} twice. Give each query its own.")
    return map(Row, *(list(columns.get(title, [""] * len(ids))) for title in COLUMNS))


def _table(path: Path) -> pd.DataFrame:
    tables = [to_sheet(str(path), grid, COLUMNS).table for grid in read_grids(path, Profile())]
    if len(filled := [table for table in tables if len(table.columns)]) > 1:
        raise InputError(f"{path} has {len(filled)} tables. Put the queries on one sheet, in a file of their own.")
    return filled[0] if filled else pd.DataFrame()
