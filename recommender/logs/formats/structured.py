"""The formats that name their columns themselves: JSON, JSON Lines and Parquet."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recommender.errors import InputError
from recommender.logs.cells import cell_text
from recommender.logs.formats import grid as limits
from recommender.logs.formats.grid import Grid, check_shape, check_size
from recommender.logs.vocabulary import count_titles

# What stands between values in files edited by hand or pasted from a page: commas, comments and code fences.
_FILLER = re.compile(r"(?:[\s,\ufeff]|(?://|```)[^\r\n]*)*+")
_START = re.compile(r'\{\s*["}]|\[\s*[\[{\]]')


def read_parquet(data: bytes) -> Grid:
    """The columns with their types. Whole numbers stay whole where some are missing."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), limits.MAX_UNPACKED_BYTES, "it unpacks to")
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        cells = file.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is a damaged Parquet file ({error}). Export it again.") from None
    cells = cells.reset_index(drop=not any(cells.index.names) or cells.index.name in cells)
    return Grid("Parquet", cells.set_axis(cells.index + 1), titled=True)


def is_json(text: str) -> bool:
    """Whether the text starts with an object or a list of them."""
    return _START.match(text, _skip(text, 0)) is not None


def read_json(text: str) -> Grid:
    """One object a line, a list of objects, or such a list inside the answer of an API."""
    values = list(_values(text))
    records = _unwrapped(values[0]) if len(values) == 1 else values
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            raise InputError(f"item {number} is not an object. Give each record as an object with named fields.")
    flat = [{cell_text(key): _shown(value) for key, value in record.items()} for record in records]
    check_shape(len(flat), len({key for record in flat for key in record}))
    return Grid("JSON", pd.DataFrame(flat, index=range(1, len(flat) + 1), dtype=object), titled=True)


def _skip(text: str, position: int) -> int:
    filler = _FILLER.match(text, position)
    return filler.end() if filler else position


def _values(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(strict=False), _skip(text, 0)
    while position < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = "a comma before a closing bracket" if text[: error.pos].rstrip().endswith(",") else error.msg
            raise InputError(f"line {error.lineno} is not JSON at column {error.colno}: {cause}. Mend it.") from None
        except (RecursionError, ValueError):
            raise InputError("its values are nested too deeply or too long. Export flat records.") from None
        yield value
        position = _skip(text, position)


def _unwrapped(value: Any) -> list[Any]:
    """The records in a file's only value, which may be one record, an API's answer or a table by columns."""
    if isinstance(value, list):
        has_header = value and all(isinstance(row, list) for row in value)
        return [dict(zip(map(str, value[0]), row, strict=False)) for row in value[1:]] if has_header else value
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _unwrapped([value["columns"], *value["data"]])
    if count_titles(value) > 1:
        is_table = all(isinstance(column, dict | list) and "value" not in column for column in value.values())
        return _by_columns(value) if is_table else [value]
    lists = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
    if lists:
        return max(lists, key=len)
    inner = next(iter(value.values()), None)
    return _unwrapped(inner) if len(value) == 1 and isinstance(inner, dict | list) else [value]


def _by_columns(columns: dict[str, Any]) -> list[Any]:
    return pd.DataFrame({title: pd.Series(column, dtype=object) for title, column in columns.items()}).to_dict(
        "records"
    )


def _shown(value: Any) -> Any:
    """ServiceNow gives a field that refers to another table as an object, with what its user sees inside."""
    shown = value.get("display_value", value.get("value", value)) if isinstance(value, dict) else value
    return cell_text(shown) if isinstance(shown, str | dict | list) else shown
