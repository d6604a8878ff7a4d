"""Tells which stored record an arriving one is. Exports do not always spell a tenant or an id alike."""

from collections.abc import Collection

import pandas as pd

from recommender.logs.cells import unpadded
from recommender.logs.chains import own_numbers
from recommender.logs.ids import spelling
from recommender.logs.keys import keys
from recommender.store.schema import among

_DERIVED_ID = r"r-[0-9a-f]{16}"


def stored_spelling(tenants: pd.Series, known: Collection[str]) -> pd.Series:
    """As the reader unifies them within an export: `North` is `north`, and `0010` is `10` unless both are there."""
    names = pd.Series(sorted({*known, *tenants}), dtype="str")
    seen = pd.DataFrame({"name": names, "plain": names.map(spelling), "known": names.isin(list(known))})
    seen = seen.assign(padless=unpadded(seen["plain"]), arriving=names.isin(tenants.unique()))
    usual = seen["name"].where(seen["known"])
    for likeness in (seen["plain"], seen["padless"]):
        free = seen["name"].where(seen["known"] & ~seen["arriving"])
        usual = usual.fillna(free.groupby(likeness).transform("first"))
    return tenants.map(usual.fillna(names).set_axis(names)).astype("str")


def identified(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """With the `record_id` and `key` that each has in the store."""
    new = new.assign(key=keys(new["tenant_id"], new["record_id"]))
    old = stored_as(new, stored)

    # Lists that count on their own may arrive apart, and then one's 4711 must not replace another's.
    is_list = new["type"].nunique() == 1
    clashing = (old["type_source"] == "given") & (new["type"] != "") & (old["type"] != new["type"])
    clashing &= (old["text"] != new["text"]) & (is_list | (old["datetime"] != new["datetime"]))
    ids = new["record_id"].mask(clashing, new["type"] + "-" + new["record_id"])
    sources = new["source_record_id"].mask(clashing & (new["source_record_id"] == ""), new["record_id"])

    unmatched = new[clashing | old["type"].isna()]
    absent = stored[stored["datetime"].isin(unmatched["datetime"]) & ~among(stored["key"], new["key"][~clashing])]
    twins = _twins(unmatched, absent)
    ids.update(twins["record_id"])
    sources.update(twins["source_record_id"])
    return new.assign(record_id=ids, key=keys(new["tenant_id"], ids), source_record_id=sources)


def numbers(records: pd.DataFrame) -> pd.Series:
    """The logbook's number for each record, whatever we call it. It is blank if the logbook has none."""
    given = own_numbers(records)
    return given.mask(given.str.match(_DERIVED_ID), "")


def stored_as(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """The stored row of each new one, empty where there is none."""
    return stored[among(stored["key"], new["key"])].set_index("key").reindex(new["key"]).set_axis(new.index)


def _twins(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """The stored rows that are the same records under another id, on the index of `new`.

    The reader names a record by the lists that it sees together, and a spreadsheet drops leading zeros.
    """
    new, stored = (records.assign(number=numbers(records)) for records in (new, stored))

    def alike(records: pd.DataFrame, *columns: str) -> pd.DataFrame:
        same = ["tenant_id", "number", "datetime", *columns]
        ours, theirs = records[same].drop_duplicates(keep=False), stored.drop_duplicates(same, keep=False)
        return ours.reset_index(names="row").merge(theirs, on=same)

    found = pd.concat([alike(new, "text", "funcloc"), alike(new[new["number"] != ""], "type")])
    return found.drop_duplicates("row").drop_duplicates("key").set_index("row")
