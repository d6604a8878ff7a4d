"""The formats that name their fields: JSON and JSON Lines, however the records are wrapped, and Parquet."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from index.messages import Message
from recommender.errors import InputError
from recommender.logs.cells import cell_text, unique_titles
from recommender.logs.formats.grid import Grid, check_shape, check_size
from recommender.logs.vocabulary import count_titles

# What stands between values in files edited by hand or pasted from a page: commas, comments and code fences.
_FILLER = re.compile(r"(?:[\s,\ufeff]|(?://|```)[^\r\n]*)*+")
_START = re.compile(r'\{\s*["}]|\[\s*[\[{\]]')
_TOO_DEEP = Message("its values are nested too deeply or too long. Export flat records.")


def is_json(text: str) -> bool:
    """Return whether the text starts with an object or a list of them."""
    return _START.match(text, _skip(text, 0)) is not None


def read_json(text: str) -> list[Grid]:
    """Read one object a line, a list of objects, or such lists inside an API's answer, where each is like a sheet."""
    try:
        values = list(_values(text))
        lists = _unwrapped(values[0]) if len(values) == 1 else {"": values}
        return [Grid("JSON", _cells(records), titled=True, sheet=cell_text(name)) for name, records in lists.items()]
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


def _cells(records: list[Any]) -> pd.DataFrame:
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            raise InputError(
                "item {number} is not an object. Give each record as an object with named fields.", number=number
            )
    flat = [{cell_text(key): _shown(value) for key, value in record.items()} for record in records]
    check_shape(len(flat), len({key for record in flat for key in record}))
    return pd.DataFrame(flat, index=range(1, len(flat) + 1), dtype=object)


def _skip(text: str, position: int) -> int:
    filler = _FILLER.match(text, position)
    return filler.end() if filler else position


def _values(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(strict=False), _skip(text, 0)
    while position < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            after_comma = text[: error.pos].rstrip().endswith(",")
            cause = Message("a comma before a closing bracket") if after_comma else error.msg
            raise InputError(
                "line {lineno} is not JSON at column {colno}: {cause}. Mend it.",
                lineno=error.lineno,
                colno=error.colno,
                cause=cause,
            ) from None
        except ValueError:
            raise InputError(_TOO_DEEP) from None
        yield value
        position = _skip(text, position)


def _unwrapped(value: Any) -> dict[str, list[Any]]:
    """Return the lists of records in a file's only value: one record, an API's answer or a table by columns."""
    if isinstance(value, list):
        has_header = value and all(isinstance(row, list) for row in value)
        return {"": _by_rows(*value) if has_header else value}
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _unwrapped([value["columns"], *value["data"]])
    lists = {name: each for name, each in value.items() if each and isinstance(each, list) and type(each[0]) is dict}
    logs = {name: each for name, each in lists.items() if count_titles(each[0]) > 1}
    if logs and count_titles(value.keys() - lists.keys()) < 2:
        return logs
    if count_titles(value) > 1:
        is_table = all(isinstance(column, dict | list) and "value" not in column for column in value.values())
        return {"": _by_columns(value) if is_table else [value]}
    if lists:
        return lists
    inner = next(iter(value.values()), None)
    return _unwrapped(inner) if len(value) == 1 and isinstance(inner, dict | list) else {"": [value]}


def _by_rows(header: list[Any], *rows: list[Any]) -> list[Any]:
    check_shape(len(rows), width := max(map(len, (header, *rows))))
    titles = unique_titles([*header, *[""] * (width - len(header))])
    return [dict(zip(titles, row, strict=False)) for row in rows]


def _by_columns(columns: dict[str, Any]) -> list[Any]:
    """Convert a table by columns to records. Each column is a list, or an object keyed by the rows' labels."""
    records: dict[str, dict[str, Any]] = {}
    for title, column in columns.items():
        for label, value in column.items() if isinstance(column, dict) else enumerate(column):
            records.setdefault(str(label), {})[title] = value
    return list(records.values())


def _shown(value: Any) -> Any:
    """Return a field's displayed value. ServiceNow wraps it in an object where the field refers to another table."""
    shown = value.get("display_value", value.get("value", value)) if isinstance(value, dict) else value
    return cell_text(shown) if isinstance(shown, str | dict | list) else shown


ROWS_PER_MEASURE = 500
"""Few enough to fit in memory if each has a cell of the greatest length."""


def read_parquet(data: bytes) -> Grid:
    """Read a Parquet file. Whole numbers stay whole where some are missing."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _check_limits(file)
        return parquet_grid(file.read())
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Damage in the notes that pandas leaves in a file raises errors of any kind.
        raise InputError("it is a damaged Parquet file ({cause}). Export it again.", cause=error) from None


def parquet_grid(table: pa.Table, rows: np.ndarray | None = None) -> Grid:
    """Return the grid of a Parquet file's table, or of the `rows` of it that have these numbers."""
    table.validate(full=True)
    cells = table.to_pandas(integer_object_nulls=True)
    cells = cells.reset_index(drop=not any(cells.index.names) or cells.index.name in cells)
    # pandas saves consecutive numbers in an index as a note alone, which Arrow ignores for a part of the rows.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if rows is not None and isinstance(index, dict) and index["name"] and index["name"] not in cells:
            cells.insert(0, index["name"], index["start"] + index["step"] * (rows - 1))
    return Grid("Parquet", cells.set_axis(cells.index + 1 if rows is None else pd.Index(rows)), titled=True)


def _check_limits(file: pq.ParquetFile) -> None:
    """Refuse a Parquet file that is beyond a limit.

    A file stores a repeated value once, so only unpacking tells its size. That is done in steps, keeping nothing.
    """
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    check_shape(sum(group.num_rows for group in groups), file.metadata.num_columns)
    check_size(sum(group.total_byte_size for group in groups))
    size = 0
    for name in [field.name for field in file.schema_arrow if not pa.types.is_primitive(field.type)]:
        for batch in file.iter_batches(ROWS_PER_MEASURE, columns=[name], use_threads=False):
            column = batch.column(0)
            size += (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes
            check_size(size)
