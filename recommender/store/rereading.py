"""Finds the records that the reader of format 1 stored otherwise than an export is read today.

It may have taken another column for the text, missed the id or the action, or left a night shift's date as it was. A
record's id may be derived from these, so the two readings would stand side by side.
"""

import contextlib
import json
import re

import pandas as pd

from recommender.logs.cells import as_text, prose
from recommender.logs.contents import Column
from recommender.logs.dates import AmbiguousDateError, as_datetimes, date_text, parse_times
from recommender.logs.log import SOLUTION, Log, keys
from recommender.store.identity import entry_ids, numbers
from recommender.store.schema import among


def as_first_stored(new: pd.DataFrame, stored: pd.DataFrame, until: int, log: Log) -> tuple[pd.DataFrame, pd.Series]:
    """Return `new` with the ids that its rows were first stored under, and the keys of actions that were none.

    A stored record is a row if it has one of the row's times, and all that is stored of it stands in the row's cells.

    Args:
        until: The last revision that was written in format 1.
    """
    left = stored[(stored["revision"] <= until) & ~among(stored["key"], new["key"])]
    if left.empty:
        return new, left["key"]
    times = _possible_times(log, new.index)
    pairs = times.merge(left.assign(number=numbers(left)), on="datetime")
    pairs = pairs[pairs["tenant_id"].array == new["tenant_id"][pairs["row"]].array]
    table = log.table.loc[pairs["row"].unique()].apply(as_text).astype("str")
    table = pd.concat([table, table.apply(prose)], axis="columns")
    cells = {row: {"", *map(_letters, values)} for row, *values in table.itertuples()}
    pairs = pairs.loc[[_stands_in(each, cells[each["row"]]) for each in pairs.to_dict("records")]]

    is_action, was_action = _is_action(new)[pairs["row"]].to_numpy(), _is_action(pairs).to_numpy()
    taken: dict[int, str] = {}
    used: set[str] = set()
    unmatched = ~among(new["key"], stored["key"])
    free = pairs[(is_action == was_action) & pd.Series(unmatched, new.index)[pairs["row"]].to_numpy()]
    for row, key, record_id in free[["row", "key", "record_id"]].itertuples(index=False):
        if row not in taken and key not in used:
            taken[row] = record_id
            used.add(key)
    ids = pd.Series(taken, dtype="str").reindex(new.index)
    sources = new["source_record_id"].mask(ids.notna() & (new["source_record_id"] == ""), numbers(new))
    ids = ids.fillna(new["record_id"])
    new = new.assign(record_id=ids, key=keys(new["tenant_id"], ids), source_record_id=sources)

    actions = pairs[was_action & ~pairs["key"].isin(used).to_numpy() & (pairs["type"] == SOLUTION).to_numpy()]
    return new, actions["key"][entry_ids(actions).array == new["record_id"][actions["row"]].array]


def _possible_times(log: Log, rows: pd.Index) -> pd.DataFrame:
    """Return for each `row` every `datetime` that it may have been read as, the likeliest first."""
    written = log.origins["as_written"]
    times = [log.records["datetime"], written, written.dt.normalize(), written.shift()[_is_action(log.records)]]
    for title in log.table.columns:
        if Column(log.table[title]).is_dated:
            dates = date_text(as_text(log.table[title]))
            with contextlib.suppress(AmbiguousDateError):
                times.append(as_datetimes(parse_times(dates, dates.str[:0])))
    every = pd.concat(each.reindex(rows) for each in times).dropna()
    return every.rename("datetime").rename_axis("row").reset_index().drop_duplicates()


def _stands_in(record: dict, cells: set[str]) -> bool:
    """Return whether a record's cells are among a row's. Its text may be a short and a long one joined."""
    text, first = _letters(record["text"]), _letters(record["text"].partition("\n")[0])
    has_text = text in cells or {first, text.removeprefix(first)} <= cells
    others = [record["funcloc"], *json.loads(record["others"]).values()]
    number = not record["number"] or any(_letters(record["number"]).lstrip("0") == each.lstrip("0") for each in cells)
    return has_text and number and cells.issuperset(map(_letters, others))


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text)


def _is_action(records: pd.DataFrame) -> pd.Series:
    return records["record_id"].str.endswith("-action")
