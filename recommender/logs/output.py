"""The tables that linking hands back, with what they need to be read again without options."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recommender.kinds import ROLES
from recommender.logs.cells import as_text, blank, tidy, unique_titles
from recommender.logs.columns import recognise
from recommender.logs.dates import AmbiguousDateError, as_datetimes, parse_times
from recommender.logs.fields import read_field
from recommender.logs.log import (
    ACCEPTED_REASON,
    ALSO_CLOSES_COLUMN,
    LINK_COLUMNS,
    PROBLEM_COLUMNS,
    REJECTED_COLUMN,
    ROLE_COLUMN,
    STAND_IN,
    STATE_COLUMNS,
    STEP_COLUMNS,
    Log,
    keys,
    named_problems,
)
from recommender.logs.profile import Profile
from rerank.records import LEVEL

WRITTEN_LEVEL = " > "
"""Joins the levels of a funcloc path in a file."""


def with_links(log: Log, links: pd.DataFrame) -> pd.DataFrame:
    """Return every row and column of the input, with the link columns and what it takes to read it again."""
    table, links = log.table.copy(deep=False), links.reset_index(drop=True)
    for field, title in log.columns.items():
        if title in (field, STAND_IN + field) or field == "type":
            table[title] = _completed(log, field, title)
    for field, title in log.added.items():
        table[title] = _written(log, field)
    if (log.records["source_record_id"] != "").any():
        table["source_record_id"] = _source_ids(log)
    if (log.records["skipped"] != "").any():
        table["skip_reason"] = log.records["skipped"]
    for name in LINK_COLUMNS:
        if name != "original_chain_id" or name in table or (links[name] != "").any():
            table[name] = links[name]
    return table.rename(columns=log.titles)


def with_problems(output: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    """Return an output with the time and the text of the problem that each row names, after `candidate_id`."""
    rows = problem_rows(output, records)
    problems = records[["datetime", "text"]].reset_index(drop=True).reindex(rows).set_axis(output.index)
    table = output.rename(columns={name: f"input_{name}" for name in PROBLEM_COLUMNS})
    at = list(table.columns).index("candidate_id") + 1
    table.insert(at, "problem_text", problems["text"].fillna(""))
    table.insert(at, "problem_datetime", problems["datetime"])
    return table


def problem_rows(output: pd.DataFrame, records: pd.DataFrame, column: str = "") -> np.ndarray:
    """Return the position of the record that each row names in a column, by default as link or candidate, or -1."""
    named = (output[column] if column else named_problems(output)).set_axis(records.index)
    rows, naming = np.full(len(records), -1), (named != "").to_numpy()
    known = pd.Index(keys(records["tenant_id"], records["record_id"]))
    rows[naming] = known.get_indexer(pd.Index(keys(records["tenant_id"], named)[naming]))
    return rows


def with_conclusions(table: pd.DataFrame, conclusions: pd.DataFrame) -> pd.DataFrame:
    """Return an output with roles and states, and with `rejected_ids` and `also_closes` if any record has them.

    Reading has moved a user's own `role` aside, except in a table that was typed into or stored with it.
    """
    if ROLE_COLUMN in table and not as_text(table[ROLE_COLUMN]).str.strip().str.lower().isin(["", *ROLES]).all():
        table = table.rename(columns={ROLE_COLUMN: unique_titles([*table.columns, f"input_{ROLE_COLUMN}"])[-1]})
    names, optional = (REJECTED_COLUMN, *STEP_COLUMNS, *STATE_COLUMNS), (REJECTED_COLUMN, ALSO_CLOSES_COLUMN)
    wanted = (name for name in names if name not in optional or name in table or (conclusions[name] != "").any())
    return table.assign(**{name: conclusions[name] for name in wanted})


def changes(log: Log, links: pd.DataFrame) -> pd.DataFrame:
    """Return the links that the logbook does not have yet, by the ids it knows, for import into it."""
    records, links = log.records, links.reset_index(drop=True)
    source_ids = _source_ids(log).pipe(lambda ids: ids.mask(ids == "", records["record_id"]))
    by_id = source_ids.set_axis(pd.MultiIndex.from_frame(records[["tenant_id", "record_id"]]))
    new = (links["link_status"] == "linked") | (links["reason"] == ACCEPTED_REASON)
    problems = pd.MultiIndex.from_arrays([records["tenant_id"][new], links["linked_to"][new]])
    frame = pd.DataFrame({"tenant_id": records["tenant_id"][new], "solution_id": source_ids[new]})
    frame["problem_id"] = by_id.reindex(problems).fillna("").array
    frame = frame.join(links[["chain_id", "link_status", "confidence", "reason"]]).reset_index(drop=True)
    return frame if (records["tenant_id"] != "").any() else frame.drop(columns="tenant_id")


def _completed(log: Log, field: str, title: str) -> pd.Series:
    """Return the user's column, with its empty cells and its inferred types taken from the records."""
    column = log.table[title]
    if field not in log.records or field in LINK_COLUMNS:
        return column
    stale = column.isna() if column.dtype.kind in "iufM" else tidy(as_text(column)) == ""
    if field == "type" and "type_source" in log.table:
        stale |= as_text(log.table["type_source"]) == "inferred"
    if not stale.any():
        return column
    values = _written(log, field)
    stale &= values != ""
    return as_text(column).mask(stale, values) if stale.any() else column


def _written(log: Log, field: str) -> pd.Series:
    """Return a field of the records as text that reads back as the same values."""
    values = log.records[field]
    if field == "funcloc_path":
        return values.str.replace(LEVEL, WRITTEN_LEVEL)
    if field != "datetime":
        return values
    dates_only = not log.in_utc and (values.dropna() == values.dropna().dt.normalize()).all()
    text = pd.Series(np.datetime_as_string(values.to_numpy(), unit="D" if dates_only else "s"), dtype="str")
    return (text.str.replace("T", " ") + ("Z" if log.in_utc else "")).mask(values.isna(), "")


def _source_ids(log: Log) -> pd.Series:
    """Return each `source_record_id`: from the table, where splitting puts it, or else from the records."""
    in_table = as_text(log.table.get("source_record_id", blank(log.table.index)))
    return in_table.mask(in_table == "", log.records["source_record_id"])


FIELDS = ("record_id", "tenant_id", "datetime", "type", "text", "funcloc", "shift_id", "author", "craft", "work_type")
_COMPANIONS = {"datetime": "time", "text": "long_text"}


def plan_output(
    table: pd.DataFrame, records: pd.DataFrame, read_plainly: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the column that holds each field, and the title to add for each field that none holds.

    `read_plainly` are columns that the records were taken from unchanged, which need no second reading.
    """
    found = recognise(table, Profile(), as_output=True).columns
    readable = records["skipped"] == ""
    columns, added = {}, {}
    for field in FIELDS:
        as_before = all(found.get(name) == read_plainly.get(name) for name in (field, _COMPANIONS.get(field, field)))
        is_plain = field in _COMPANIONS and field in found and as_before
        if field in found and (is_plain or _holds(table, found, field, records[field])[readable].all()):
            columns[field] = found[field]
        elif field in found or field in ("datetime", "type", "text") or (records[field] != "").any():
            added[field] = STAND_IN + field if field in table else field
    if "chain_id" in table:
        columns["chain_id"] = "chain_id"
    return columns, added


def _holds(table: pd.DataFrame, found: Mapping[str, str], field: str, values: pd.Series) -> pd.Series:
    """Return in which rows a column gives the field's values. Gaps in a native column are filled on writing."""
    again = read_field(table, found, field, Profile())
    is_ours = found[field] in (field, STAND_IN + field)
    gaps = as_text(table[found[field]]).str.strip() == ""
    if field == "text" and "long_text" in found:
        return pd.Series(False, index=table.index)
    if field == "type" and not is_ours:
        return (again == values) & ~gaps
    if field == "datetime":
        try:
            again = as_datetimes(parse_times(again, read_field(table, found, "time", Profile())))
        except AmbiguousDateError:
            return pd.Series(False, index=table.index)
    return (again == values) | (gaps & is_ours)
