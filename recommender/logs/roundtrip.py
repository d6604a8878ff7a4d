"""What an output needs besides the user's columns, so that reading it without options gives the same records."""

from collections.abc import Mapping

import pandas as pd

from recommender.logs.cells import as_text
from recommender.logs.claims import STAND_IN
from recommender.logs.columns import recognise
from recommender.logs.dates import AmbiguousDateError, parse_times
from recommender.logs.fields import read_field
from recommender.logs.profile import Profile
from recommender.logs.timeline import as_datetimes

FIELDS = ("record_id", "tenant_id", "datetime", "type", "text", "funcloc", "shift_id", "author", "craft")
_COMPANIONS = {"datetime": "time", "text": "long_text"}


def plan_output(
    table: pd.DataFrame, records: pd.DataFrame, read_plainly: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The column that holds each field, and the title to add for each field that none holds.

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
    """Where a column gives the field's values. The gaps in one of our own naming are filled on writing."""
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
