"""A store's tables, and the migration from format 1. The logbook's data, inferences and decisions are kept apart."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recommender.kinds import ROLES
from recommender.logs import Profile
from recommender.logs.fields import read_field
from recommender.logs.log import EVIDENCE_FIELDS, STATE_COLUMNS, keys
from recommender.logs.vocabulary import title_of

_TEXT, _TIME, _COUNT, _FLOAT = pa.string(), pa.timestamp("s"), pa.int64(), pa.float32()

TIMES = ("time_reported", "time_checked", "time_pending", "time_fixed")
EVIDENCE = (*TIMES, "place", "text", "chain", "solution", "citation", "reranker")
"""A candidate's log-odds. The evidence of time is kept for each state in which the solution might find the problem."""
CONTENT = ("datetime", "type", "type_source", "text", "funcloc", "funcloc_path", "shift_id", "author", "craft",
           "work_type", "chain_id", "source_record_id", "reference", "others")  # fmt: skip
"""What an export says of a record. `others` holds its remaining columns as JSON."""
RECORD_NAMES = ["key", "tenant_id", "record_id"]
PAIR = [*RECORD_NAMES, "problem_id"]
"""The columns that name a solution and a problem."""


def _about_records(**columns: pa.DataType) -> pa.Schema:
    """Return the schema of a table whose rows are each about a record, and go when it or `problem_id` is forgotten."""
    return pa.schema({"key": _TEXT, "tenant_id": _TEXT, "record_id": _TEXT, **columns, "revision": _COUNT})


_RECORDS = _about_records(**dict.fromkeys(CONTENT, _TEXT) | {"datetime": _TIME, "ingested": _TIME})
_SAID = {"decision_id": _TEXT, "by": _TEXT, "decided": _TIME, "undone": pa.bool_()}

SCHEMAS = {
    "records": _RECORDS,
    "candidates": _about_records(
        problem_id=_TEXT,
        relation=pa.int8(),
        state=pa.int8(),
        **dict.fromkeys((*EVIDENCE, "probability", "retained"), _FLOAT),
    ),
    "roles": _about_records(**dict.fromkeys(ROLES, _FLOAT)),
    "suspects": _about_records(problem_id=_TEXT, relation=pa.int8(), log_odds=_FLOAT),
    "links": _about_records(problem_id=_TEXT, confidence=pa.float64(), reason=_TEXT),
    "changes": _about_records(problem_id=_TEXT, change=_TEXT, confidence=pa.float64(), reason=_TEXT, run=_COUNT),
    "decisions": _about_records(problem_id=_TEXT, verdict=_TEXT, order=_COUNT, **_SAID),
    "marks": _about_records(mark=_TEXT, order=_COUNT, **_SAID),
    "audits": _about_records(
        **dict.fromkeys(("problem_id", "audit_id", "item_id", "answer"), _TEXT),
        **dict.fromkeys(("band", "population", "order"), _COUNT),
        drawn=_TIME,
    ),
    "orphans": _about_records(),
    "versions": _about_records(digest=_TEXT),
    "replaced": _RECORDS,
    "moved": _about_records(former_tenant=_TEXT),
    "forgotten": pa.schema({"digest": _TEXT, "tenant_digest": _TEXT, "revision": _COUNT}),
}
"""`records` also has a `vector` of half-precision floats, whose length is the encoder's."""


def vector_column(vectors: np.ndarray) -> pa.Array:
    """Return (records, dimensions) as the `vector` of `records`."""
    return pa.FixedSizeListArray.from_arrays(pa.array(vectors.astype(np.float16).ravel()), vectors.shape[1])


def problem_keys(rows: pd.DataFrame) -> pd.Series:
    return keys(rows["tenant_id"], rows["problem_id"])


def positions(wanted: Collection[str], texts: Collection[str]) -> np.ndarray:
    """Return where each wanted text first stands among `texts`, or -1. Unlike pandas, this makes no Python strings."""
    return pc.index_in(_arrow(wanted), _arrow(texts)).fill_null(-1).to_numpy().astype(int)


def among(wanted: Collection[str], texts: Collection[str]) -> np.ndarray:
    return positions(wanted, texts) >= 0


def now() -> pd.Timestamp:
    """Return the present time in UTC, to the second and without a time zone."""
    return pd.Timestamp.now("UTC").tz_localize(None).floor("s")


def _arrow(texts: Any) -> pa.Array:
    return pa.array(pd.array(texts, dtype="str"))


def with_new_columns(rows: pa.Table, columns: list[str]) -> pa.Table:
    """Return these columns of stored records. The `EVIDENCE_FIELDS` stood among the `others`, where they also stay."""
    cells = [json.loads(cell) for cell in rows["others"].to_pylist()]
    others = pd.DataFrame(cells, dtype="str").fillna("")
    for field in EVIDENCE_FIELDS:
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
