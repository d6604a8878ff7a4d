"""Keeps a record one record when one export names its tenant and another does not."""

import numpy as np
import pandas as pd
import pyarrow as pa

from recommender.logs.keys import keys
from recommender.store.identity import entry_ids, numbers, stored_as
from recommender.store.schema import SCHEMAS, among, positions
from recommender.store.tables import Tables, Where
from recommender.store.writing import Transaction

_CONTENT = ["datetime", "text"]


def match_tenants(new: pd.DataFrame, tables: Tables) -> tuple[pd.Series, pd.DataFrame]:
    """Return the arriving records' tenants, with blank ones taken from the store, and the stored records that gain one.

    Those have their `key`, their `record_id` and their new `tenant_id`.
    """
    tenants, known = new["tenant_id"], tables.manifest.tenants
    moves = pd.DataFrame(columns=["key", "record_id", "tenant_id"], dtype="str")
    if not (("" in known and (tenants != "").any()) or ((tenants == "").any() and any(known))):
        return tenants, moves
    stored = tables.read("records", ["key", "tenant_id", "record_id", "source_record_id", *_CONTENT])
    own = keys(tenants, new["record_id"])
    strangers, absent = (
        new[stored_as(new.assign(key=own), stored)["datetime"] != new["datetime"]],
        stored[~among(stored["key"], own)],
    )
    pairs = _same_records(strangers[strangers["tenant_id"] == ""], absent[absent["tenant_id"] != ""])
    tenants = tenants.mask(tenants.index.isin(pairs["row"]), pairs.set_index("row")["tenant_id"])
    if pairs["tenant_id"].nunique() == 1 and "" not in known:  # The rest of this export is that tenant's too.
        tenants = tenants.replace("", pairs["tenant_id"].iloc[0])

    pairs = _same_records(strangers[strangers["tenant_id"] != ""], absent[absent["tenant_id"] == ""])
    moves = pairs.assign(tenant_id=new["tenant_id"][pairs["row"]].array)[moves.columns]
    return tenants, moves[~among(keys(moves["tenant_id"], moves["record_id"]), stored["key"])]


def _same_records(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Return the stored records that are arriving ones, each with that `row`.

    They have one time and text, and one number in the logbook or none. A part of an entry has a part of its text.
    """
    new, stored = (some.assign(number=numbers(some)) for some in (new, stored))
    same = ["number", *_CONTENT]
    parts = new.loc[entry_ids(new) != new["record_id"], same].reset_index(names="row")
    parts = parts.merge(stored, on=["number", "datetime"], suffixes=("_part", ""))
    new = new[same].drop_duplicates(keep=False).reset_index(names="row")
    found = [
        new.merge(stored.drop_duplicates(same, keep=False), on=same),
        new.drop_duplicates(_CONTENT, keep=False).merge(stored[stored["number"] == ""], on=_CONTENT),
        parts.loc[[part in whole for part, whole in zip(parts["text_part"], parts["text"], strict=True)]],
    ]
    return pd.concat(found).drop_duplicates("row").drop_duplicates("key")


def as_moved(rows: pd.DataFrame, moves: pd.DataFrame) -> pd.DataFrame:
    """Return stored rows as they will be after the moves."""
    if moves.empty:
        return rows
    tenants = rows["key"].map(moves.set_index("key")["tenant_id"]).fillna(rows["tenant_id"]).astype("str")
    return rows.assign(tenant_id=tenants, key=keys(tenants, rows["record_id"]))


def move_records(change: Transaction, moves: pd.DataFrame) -> None:
    """Give the records of these keys another `tenant_id`, with all that is stored about them."""
    if moves.empty:
        return
    tables, now = Tables(change.folder, change.manifest), keys(moves["tenant_id"], moves["record_id"])
    for table in (table for table in tables.manifest.tables if "key" in SCHEMAS[table].names):
        columns = [*SCHEMAS[table].names, *["vector"] * (table == "records")]
        rows = tables.arrow(table, columns, Where({"key": moves["key"]}, 0))
        at = positions(rows["key"].to_pylist(), moves["key"])
        values = {"key": now.array[at], "tenant_id": moves["tenant_id"].array[at]}
        for name, column in (values | {"revision": np.full(len(at), change.revision)}).items():
            field = rows.schema.field(name)
            rows = rows.set_column(columns.index(name), field, pa.array(column).cast(field.type))
        change.delete(table, "key", moves["key"])
        change.add(table, rows)
    left = Tables(change.folder, change.manifest).read("records", ["tenant_id"])["tenant_id"]
    change.set(tenants=sorted(left.unique()))
