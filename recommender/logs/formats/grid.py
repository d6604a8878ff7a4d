"""What every format is read into, and how large it may be."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from recommender.errors import InputError
from recommender.logs.log import Dialect
from recommender.memory import release_unused

MAX_BYTES = 2 * 2**30
"""Of a file, and of what it unpacks to."""
MAX_CELL_LENGTH = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000

# Rows become Arrow arrays in batches this small, before the garbage collector starts to walk over them.
ROWS_PER_BATCH = 500


@dataclass(frozen=True)
class Grid:
    """The cells of a file or sheet, indexed by the row numbers that its user sees."""

    format: str
    cells: pd.DataFrame
    titled: bool = False
    """Whether the columns carry their titles already. If not, the header is among the rows."""
    sheet: str = ""
    dialect: Dialect = field(default_factory=Dialect)
    doubts: tuple[str, ...] = ()
    workbook: bytes | None = None
    """The file of a workbook's sheet."""
    title: str = ""
    """The name of a workbook's sheet. `sheet` is blank where a file has only one."""


def text_cells(rows: Iterable[list[str]]) -> pd.DataFrame:
    """Build a frame of text from rows of any lengths. A cell beyond the end of its row is missing, not blank."""
    rows, kind = iter(rows), pa.large_list(pa.large_string())
    batches = iter(lambda: list(islice(rows, ROWS_PER_BATCH)), [])
    lists = pa.chunked_array([pa.array(batch, kind) for batch in batches], kind).combine_chunks()
    release_unused()  # Arrow would keep what the batches took.
    offsets = lists.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.diff(offsets)
    check_shape(len(lists), width := int(lengths.max(initial=0)))
    columns = (lists.values.take(pa.array(starts + place, mask=lengths <= place)) for place in range(width))
    cells = pd.DataFrame({place: pd.Series(column, dtype="str") for place, column in enumerate(columns)})
    return cells.set_axis(cells.index + 1)


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table before it fills the memory."""
    if columns > MAX_COLUMNS:
        raise InputError(
            "it spans {columns:,} columns, and the limit is {limit:,}. Delete those not needed.",
            columns=columns,
            limit=MAX_COLUMNS,
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            "it spans {rows:,} rows by {columns:,} columns, and the limit is {limit:,} cells. Delete stray cells far "
            "from the table, or export fewer columns.",
            rows=rows,
            columns=columns,
            limit=MAX_CELLS,
        )


def check_size(size: int) -> None:
    """Refuse more bytes than the limit."""
    if size > MAX_BYTES:
        raise InputError(
            "it holds or unpacks to more than the limit of {limit:g} GiB. Export it in parts, as by year.",
            limit=MAX_BYTES / 2**30,
        )
