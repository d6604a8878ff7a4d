"""From a table's columns to one record a row, whatever the log's shape. The fields are cleaned, and not yet checked."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from recommender.kinds import ROLES
from recommender.logs import vocabulary
from recommender.logs.cells import as_text, blank, identifiers, map_distinct, prose, tidy, without_placeholders
from recommender.logs.columns import NATIVE, SHAPING, Part
from recommender.logs.dates import date_text
from recommender.logs.log import INFERRED_COLUMN, PROBLEM, ROLE_COLUMN, SOLUTION, STATE_COLUMN, TYPES
from recommender.logs.profile import Profile
from recommender.logs.vocabulary import fold, type_words


def read_field(table: pd.DataFrame, columns: Mapping[str, str], field: str, profile: Profile) -> pd.Series:
    """Return one field of every row, blank where the table has no column for it."""
    if field == "decision" and INFERRED_COLUMN in columns:
        return _decisions(table, columns, profile)
    if field not in columns:
        return blank(table.index)
    text = as_text(table[columns[field]])
    match field:
        case "text":
            return _joined(prose(text), read_field(table, columns, "long_text", profile))
        case "long_text":
            return without_placeholders(prose(text))
        case "action":
            text = without_placeholders(prose(text))
            return text.mask(text.str.lower().isin(vocabulary.NOTHING_DONE), "")
        case "datetime" | "action_datetime":
            return date_text(text)
        case "type":
            inferred = read_field(table, columns, "type_source", profile) == "inferred"
            types = _types(without_placeholders(tidy(text)), profile)
            if inferred.any():
                return types.mask(inferred & ~_ruled_duplicates(table, columns, types, profile), "")
            return types
        case "type_source" | "link_status" | "role" | "state" | "inferred":
            return tidy(text).str.lower()
        case "time" | "action_time" | "funcloc_path":
            return without_placeholders(tidy(text))
        case "record_id" | "chain_id" | "reference" | "funcloc" | "shift_id" | "author" | "craft" | "work_type":
            return without_placeholders(identifiers(text))
        case "skip_reason":
            return text.str.strip()
    return identifiers(text)


def _decisions(table: pd.DataFrame, columns: Mapping[str, str], profile: Profile) -> pd.Series:
    """Return the role or state of an earlier output where it is not the one that was inferred, and so is a person's."""
    role, state, inferred = (
        read_field(table, columns, field, profile) for field in (ROLE_COLUMN, STATE_COLUMN, INFERRED_COLUMN)
    )
    # Where problems have one too, the user has put a column of their own in its place.
    if not role.isin(ROLES).any() and (role[state != ""] != "").any():
        role = blank(table.index)
    role, state = role.mask(role == inferred, ""), state.mask(state == inferred, "")
    return role.mask(role == "", state)


def _ruled_duplicates(table: pd.DataFrame, columns: Mapping[str, str], types: pd.Series, profile: Profile) -> pd.Series:
    """Return which rows are duplicates that a person has decided on, which confirms that they are problems.

    No other problem has a confidence.
    """
    status, confidence = (read_field(table, columns, field, profile) for field in ("link_status", "confidence"))
    return (types == PROBLEM) & status.isin(["accepted", "rejected"]) & (confidence != "")


def _joined(short: pd.Series, long: pd.Series) -> pd.Series:
    """Join each short text and its long text, without the repeat if the long one begins with the short one."""
    if (long == "").all():
        return short
    pairs = zip(short.tolist(), long.tolist(), strict=True)
    joined = [rest if rest.startswith(start) else f"{start}\n{rest}".strip() for start, rest in pairs]
    return pd.Series(joined, index=short.index, dtype="str")


def _types(text: pd.Series, profile: Profile) -> pd.Series:
    """Map each known word to its type. An unknown one stays, to be reported as a fault."""
    known = type_words(profile.type_values)
    return map_distinct(text, lambda word: known.get(fold(word), word) if word else "")


FIELDS = (*NATIVE, *SHAPING, "time", "source_record_id", "original_chain_id", "link_status", "linked_to",
          "candidate_id", "decision", "skip_reason")  # fmt: skip


def pair_lists(parts: list[Part], partial: bool) -> list[Part]:
    """Type notifications as problems and orders as solutions that refer to each other, where both lists come."""
    awaited = partial and any(part.layout.counterpart and "action" not in part.layout.columns for part in parts)
    if not awaited and not {PROBLEM, SOLUTION} <= {part.layout.kind for part in parts}:
        return parts
    paired = []
    for part in parts:
        layout = part.layout
        references = {"reference": layout.counterpart} if layout.counterpart else {}
        layout = replace(layout, columns=references | layout.columns, type=layout.kind or layout.type)
        paired.append(replace(part, layout=layout))
    return paired


def one_record_a_row(parts: list[Part]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the user's table and the text of each field, both with a row for each record.

    The fields also say where a record is from: its `part` and `row`, and whether it `is_action` of the record above.
    """
    shared = set.intersection(*(set(part.sheet.table.columns) for part in parts))
    tables, fields = [], []
    for number, part in enumerate(parts):
        cells = _cells(part).assign(part=number, is_action=False)
        cells = _with_actions(cells) if "action" in part.layout.columns else cells
        table = part.sheet.table if len(cells) == len(part.sheet.table) else part.sheet.table.loc[cells.index]
        # The gaps that other files leave in a column of whole numbers would turn them into floats.
        whole = [title for title, column in table.items() if title not in shared and column.dtype.kind in "iub"]
        tables.append(table.astype(dict.fromkeys(whole, object)) if whole else table)
        fields.append(cells.assign(row=cells.index))
    return pd.concat(tables, ignore_index=True), pd.concat(fields, ignore_index=True)


def _cells(part: Part) -> pd.DataFrame:
    table, columns, profile = part.sheet.table, part.layout.columns, part.profile
    cells = pd.DataFrame({field: read_field(table, columns, field, profile) for field in FIELDS})
    cells["type"], cells["other_type"] = _list_types(cells["type"], part)
    is_planned = map_distinct(cells["other_type"], vocabulary.is_planned, "bool")
    cells["work_type"] = cells["work_type"].mask(is_planned & (cells["work_type"] == ""), cells["other_type"])
    cells["other_type"] = cells["other_type"].mask(is_planned, "")
    cells["settled_id"] = cells["record_id"] if part.layout.is_output else blank(cells.index)
    if part.inherited_ids is not None:
        cells["settled_id"] = part.inherited_ids
    cells["is_continued"] = part.is_continued
    if profile.tenant:
        cells["tenant_id"] = cells["tenant_id"].replace("", profile.tenant)
    if profile.fill_dates or part.layout.fills_dates:
        cells["datetime"] = cells["datetime"].mask(cells["datetime"] == "").ffill().fillna("")
    if "action_datetime" in columns:
        cells = _at_time_of_action(cells, (cells["type"] == SOLUTION) & (cells["action_datetime"] != ""))
    cells["surplus"] = blank(cells.index)
    for title in part.sheet.surplus:
        cells["surplus"] += as_text(table[title]).str.strip()
    return cells


def _list_types(written: pd.Series, part: Part) -> tuple[pd.Series, pd.Series]:
    """Return the types, and the other kinds of entry that a plant lists under its own title, which count as blank."""
    is_other = ~written.isin(["", *TYPES]) & (part.layout.columns.get("type", "type") != "type")
    types = written.mask(is_other, "")
    if (types == "").all() and not part.layout.is_output:
        types = blank(types.index, part.profile.type or part.layout.type)
    return types, written.where(is_other, "")


def _with_actions(cells: pd.DataFrame) -> pd.DataFrame:
    """Split each row with a problem and its action into two records. Any other row stays one record."""
    has_action, has_text = cells["action"] != "", cells["text"] != ""
    planned = (cells["type"] == "") & map_distinct(cells["work_type"], vocabulary.is_planned, "bool")
    cells = cells.assign(type=cells["type"].mask(planned, SOLUTION))
    open_type = cells["type"].isin(["", PROBLEM])
    first = cells.assign(type=cells["type"].mask(open_type, PROBLEM))
    done = first["type"] == SOLUTION
    first["text"] = first["text"].mask(done & has_action, (first["text"] + "\n" + first["action"]).str.strip())
    actions = cells.assign(type=SOLUTION, text=cells["action"], is_action=has_text)[has_action & open_type]
    # SAP writes 00:00:00 as the time of an end that has no date yet.
    timed = (actions["action_datetime"] != "") | ~actions["action_time"].str.fullmatch("[0:]*")
    actions = _at_time_of_action(actions, timed)
    records = pd.concat([first[has_text | ~(has_action & open_type)], actions])
    return records.iloc[np.argsort(records.index, kind="stable")]


def _at_time_of_action(cells: pd.DataFrame, chosen: pd.Series) -> pd.DataFrame:
    dates = cells["datetime"].mask(chosen & (cells["action_datetime"] != ""), cells["action_datetime"])
    return cells.assign(datetime=dates, time=cells["time"].mask(chosen, cells["action_time"]))
