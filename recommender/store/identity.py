"""Tells which stored record an arriving one is, though exports may name its tenant or spell its id otherwise."""

from collections.abc import Collection
from difflib import SequenceMatcher

import numpy as np
import pandas as pd
import pyarrow as pa

from recommender.logs.cells import ROUNDED_ID, unpadded
from recommender.logs.ids import own_numbers, spelling
from recommender.logs.log import PROBLEM, SOLUTION, keys
from recommender.store.schema import SCHEMAS, among, positions
from recommender.store.tables import Tables, Where
from recommender.store.transaction import Transaction

LIKE_TEXT = 0.6
"""The share of its characters that a corrected text keeps."""
COMPARED_CHARACTERS = 500

_DERIVED_ID = r"r-[0-9a-f]{16}"
_PART = r"-(?:action|problem|solution)$"


def stored_spelling(tenants: pd.Series, known: Collection[str]) -> pd.Series:
    """Return the tenants' names as the store spells them.

    They are unified as the reader does within an export: `North` is `north`, and `0010` is `10` unless both occur.
    """
    names = pd.Series(sorted({*known, *tenants}), dtype="str")
    seen = pd.DataFrame({"name": names, "plain": names.map(spelling), "known": names.isin(list(known))})
    seen = seen.assign(padless=unpadded(seen["plain"]), arriving=names.isin(tenants.unique()))
    usual = seen["name"].where(seen["known"])
    for likeness in (seen["plain"], seen["padless"]):
        free = seen["name"].where(seen["known"] & ~seen["arriving"])
        usual = usual.fillna(free.groupby(likeness).transform("first"))
    return tenants.map(usual.fillna(names).set_axis(names)).astype("str")


def identified(new: pd.DataFrame, stored: pd.DataFrame, *, keyed: bool = False) -> pd.DataFrame:
    """Return `new` with the `record_id`, `key` and `chain_id` that each has in the store. A taken id is made longer."""
    new = new.assign(key=keys(new["tenant_id"], new["record_id"]))
    if keyed:
        return new
    old = stored_as(new, stored)
    of_other_list = _of_other_list(new, old)
    namesakes = _namesakes(new, old, stored) & ~of_other_list
    clashing = of_other_list | namesakes
    ids = new["record_id"].mask(of_other_list, new["type"] + "-" + new["record_id"])
    ids = _dated(new, ids, namesakes | (of_other_list & among(keys(new["tenant_id"], ids), stored["key"])), stored)
    sources = new["source_record_id"].mask(clashing & (new["source_record_id"] == ""), new["record_id"])

    matched = ~clashing & old["type"].notna()
    twins = _twins(new[~matched], stored[~among(stored["key"], new["key"][matched])], new[matched])
    ids.update(twins["record_id"])
    sources.update(twins["source_record_id"])
    named = new.assign(record_id=ids, key=keys(new["tenant_id"], ids), source_record_id=sources)
    return named.assign(chain_id=_chains_apart(named, namesakes, stored))


def entry_ids(records: pd.DataFrame) -> pd.Series:
    """Return the id of the row that each record came from. A row that held a problem and its fix gave two."""
    entries = records["record_id"].str.replace(_PART, "", regex=True)
    return entries.where(records["source_record_id"] != "", records["record_id"])


def split_parts(records: pd.DataFrame) -> pd.DataFrame:
    """Return the records that were split from one text. An action has a cell of its own, and is none of them."""
    return records[(entry_ids(records) != records["record_id"]) & ~records["record_id"].str.endswith("-action")]


def numbers(records: pd.DataFrame) -> pd.Series:
    """Return the logbook's number for each record, whatever we call it. It is blank if the logbook has none."""
    given = own_numbers(records)
    return given.mask(given.str.match(_DERIVED_ID) | given.str.match(ROUNDED_ID), "")


def stored_as(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Return the stored row of each new one, empty where there is none."""
    return stored[among(stored["key"], new["key"])].set_index("key").reindex(new["key"]).set_axis(new.index)


def _of_other_list(new: pd.DataFrame, old: pd.DataFrame) -> pd.Series:
    """Return which new records have the id of a stored record from another list.

    Lists that count on their own may arrive apart, and then one's 4711 must not replace another's. At one time of day,
    another type and text are a correction, unless a whole list has them.
    """
    differing = (old["type_source"] == "given") & (new["type"] != "") & (old["type"] != new["type"])
    differing &= old["text"] != new["text"]
    same_time = old["datetime"] == new["datetime"]
    is_list = new["type"].nunique() == 1 and (_dates_only(new) | (differing.sum() > 1))
    doubtful = differing & same_time & is_list
    unlike = ~_alike(new["text"][doubtful], old["text"][doubtful]).reindex(new.index, fill_value=True)
    return differing & (~same_time | unlike)


def _namesakes(new: pd.DataFrame, old: pd.DataFrame, stored: pd.DataFrame) -> pd.Series:
    """Return which new records have the id of another record, as when each year's workbook counts from 1.

    An edit keeps a row's time or its text. Where half of the rows with another time are namesakes, a stock phrase is
    too. So is a row whose number and time another stored record has.
    """
    if old["type"].isna().all():
        return pd.Series(False, new.index)
    entries = [new["tenant_id"], entry_ids(new)]
    same_time, same_text = ((old[name] == new[name]).groupby(entries).transform("any") for name in ("datetime", "text"))
    moved = old["type"].notna().groupby(entries).transform("any") & ~same_time
    if (moved & ~same_text).sum() >= moved.sum() / 2:
        return moved
    ours, theirs = (
        pd.MultiIndex.from_arrays([some["tenant_id"], numbers(some), some["datetime"]])
        for some in (new, stored[stored["datetime"].isin(new["datetime"][moved])])
    )
    return moved & (~same_text | ours.isin(theirs))


def _dated(new: pd.DataFrame, ids: pd.Series, chosen: pd.Series, stored: pd.DataFrame) -> pd.Series:
    """Return the ids, the chosen ones after their row's date, or if that is taken too after its date and time."""
    if not chosen.any():
        return ids
    times = new[chosen].groupby([new["tenant_id"], entry_ids(new)])["datetime"].transform("min")
    by_date, by_time = (times.dt.strftime(form) + ids[chosen] for form in ("%Y%m%d-", "%Y%m%d-%H%M%S-"))
    taken = among(keys(new["tenant_id"][chosen], by_date), pd.concat([stored["key"], new["key"]]))
    return ids.mask(chosen, by_date.mask(taken, by_time))


def _chains_apart(new: pd.DataFrame, namesakes: pd.Series, stored: pd.DataFrame) -> pd.Series:
    """Return the chain ids, with a date added where a namesake's is taken.

    Chain ids start again where numbers do. A namesake's chain is not that of a problem that the export lacks.
    """
    if not namesakes.any():
        return new["chain_id"]
    chains, ours = new["chain_id"], keys(new["tenant_id"], new["chain_id"])
    theirs = stored[(stored["type"] == PROBLEM) & ~among(stored["key"], new["key"])]
    opened = ours[namesakes & (chains != "") & (new["type"] != SOLUTION)]
    taken = among(ours, keys(theirs["tenant_id"], theirs["chain_id"])) & among(ours, opened)
    return chains.mask(taken, chains + new["datetime"].groupby(ours).transform("min").dt.strftime("-%Y%m%d"))


def _twins(new: pd.DataFrame, stored: pd.DataFrame, matched: pd.DataFrame) -> pd.DataFrame:
    """Return the stored rows that are the same records under another id, on the index of `new`.

    The reader names a record by its content or by the lists that it sees together, and a spreadsheet drops leading
    zeros. `stored` are those that the export's `matched` records are not.
    """
    stored = stored[stored["datetime"].isin(new["datetime"])]
    if stored.empty:
        return stored
    new, stored = (records.assign(number=numbers(records)) for records in (new, stored))
    numbered, nameless = new[new["number"] != ""], new[new["number"] == ""]

    def alike(ours: pd.DataFrame, theirs: pd.DataFrame, *columns: str) -> pd.DataFrame:
        same = ["tenant_id", *columns]
        ours = ours[same].drop_duplicates(keep=False).reset_index(names="row")
        return ours.merge(theirs.drop_duplicates(same, keep=False), on=same)

    found = [
        alike(new, stored, "number", "datetime", "text", "funcloc"),
        alike(numbered, stored, "number", "datetime", "type"),
        alike(numbered[numbered["type"] == ""], stored, "number", "datetime"),
        alike(nameless, stored, "datetime", "text", "funcloc"),
        alike(numbered, stored[stored["number"] == ""], "datetime", "text", "funcloc"),
    ]
    # An entry that was stored whole is its own half once it is split.
    halves = split_parts(new).assign(record_id=entry_ids)
    found += [alike(halves, stored, "record_id", "datetime", "type")]
    found += [alike(halves[halves["type"] == PROBLEM], stored, "record_id", "datetime")]
    twins = pd.concat(found).drop_duplicates("row").drop_duplicates("key")

    # Without ids, an export that overlaps the store and has a like text in a record's place has corrected it.
    left = stored[(stored["number"] == "") & ~among(stored["key"], twins["key"])]
    timed = nameless[~nameless.index.isin(twins["row"]) & ~_dates_only(nameless)]
    edits = alike(timed[timed["tenant_id"].isin(matched["tenant_id"])], left, "datetime", "funcloc")
    edits = edits[_alike(edits["text"], new["text"][edits["row"]]).to_numpy()]
    return pd.concat([twins, edits]).set_index("row")


def _dates_only(records: pd.DataFrame) -> pd.Series:
    return records["datetime"] == records["datetime"].dt.normalize()


def _alike(texts: pd.Series, others: pd.Series) -> pd.Series:
    pairs = zip(*(some.str[:COMPARED_CHARACTERS] for some in (texts, others)), strict=True)
    return pd.Series([SequenceMatcher(None, a, b, False).ratio() >= LIKE_TEXT for a, b in pairs], texts.index, bool)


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
    strangers = new[stored_as(new.assign(key=own), stored)["datetime"] != new["datetime"]]
    absent = stored[~among(stored["key"], own)]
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
