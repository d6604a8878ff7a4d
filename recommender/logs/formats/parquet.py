"""Parquet. Its columns keep their types."""

import pyarrow as pa
import pyarrow.parquet as pq

from recommender.errors import InputError
from recommender.logs.formats.grid import Grid, check_shape, check_size

ROWS_PER_MEASURE = 500
"""Few enough to fit in memory if each has a cell of the greatest length."""


def read_parquet(data: bytes) -> Grid:
    """Whole numbers stay whole where some are missing."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _check_limits(file)
        table = file.read()
        table.validate(full=True)
        cells = table.to_pandas(integer_object_nulls=True)
        cells = cells.reset_index(drop=not any(cells.index.names) or cells.index.name in cells)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Damage in the notes that pandas leaves in a file raises errors of any kind.
        raise InputError(f"it is a damaged Parquet file ({error}). Export it again.") from None
    return Grid("Parquet", cells.set_axis(cells.index + 1), titled=True)


def _check_limits(file: pq.ParquetFile) -> None:
    """A file stores a repeated value once, so only unpacking tells its size. That is done in steps, keeping nothing."""
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    check_shape(sum(group.num_rows for group in groups), file.metadata.num_columns)
    check_size(sum(group.total_byte_size for group in groups))
    size = 0
    for name in [field.name for field in file.schema_arrow if not pa.types.is_primitive(field.type)]:
        for batch in file.iter_batches(ROWS_PER_MEASURE, columns=[name], use_threads=False):
            column = batch.column(0)
            size += (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes
            check_size(size)
