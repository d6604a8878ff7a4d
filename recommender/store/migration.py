"""Brings the records of a store of format 1 into format 2. The first write does that, and reading writes nothing."""

import json

import pandas as pd
import pyarrow as pa

from recommender.logs import Profile
from recommender.logs.fields import read_field
from recommender.logs.log import PEOPLE_FIELDS, STATE_COLUMNS
from recommender.logs.vocabulary import title_of
from recommender.store.schema import SCHEMAS


def with_new_columns(rows: pa.Table, columns: list[str]) -> pa.Table:
    """Return these columns of stored records. `author` and `craft` stood among the `others`, where they also stay."""
    cells = [json.loads(cell) for cell in rows["others"].to_pylist()]
    others = pd.DataFrame(cells, dtype="str").fillna("")
    for field in PEOPLE_FIELDS:
        title = title_of(field, others.columns)
        values = read_field(others, {field: title} if title else {}, field, Profile())
        rows = rows.append_column(field, pa.array(values.tolist(), pa.string()))
    if set(STATE_COLUMNS) & set(others):  # Outputs have columns of these names now.
        moved = (
            {f"input_{title}" if title in STATE_COLUMNS else title: cell for title, cell in row.items()}
            for row in cells
        )
        written = pa.array(
            [json.dumps(row, ensure_ascii=False) for row in moved], SCHEMAS["records"].field("others").type
        )
        rows = rows.drop_columns("others").append_column("others", written)
    return rows.select(columns)
