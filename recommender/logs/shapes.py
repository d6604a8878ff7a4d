"""Every shape of log as one record a row: several files, problem and action in one row, two lists."""

from dataclasses import replace

import numpy as np
import pandas as pd

from recommender.logs.cells import as_text, blank
from recommender.logs.columns import NATIVE, SHAPING
from recommender.logs.fields import read_field
from recommender.logs.inputs import Part
from recommender.logs.log import PROBLEM, SOLUTION, TYPES
from recommender.logs.vocabulary import fold

FIELDS = (*NATIVE, *SHAPING, "time", "source_record_id", "original_chain_id", "link_status", "linked_to",
          "candidate_id", "decision", "skip_reason")  # fmt: skip


def pair_lists(parts: list[Part], partial: bool) -> list[Part]:
    """Where notifications come with orders, the first are problems, the second solutions, and they name each other."""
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
    """The user's table and the text of each field, both with a row for each record.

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
    cells["type"], cells["other_type"] = _types(cells["type"], part)
    if profile.tenant:
        cells["tenant_id"] = cells["tenant_id"].replace("", profile.tenant)
    if profile.fill_dates:
        cells["datetime"] = cells["datetime"].mask(cells["datetime"] == "").ffill().fillna("")
    if "action_datetime" in columns:
        cells = _at_time_of_action(cells, (cells["type"] == SOLUTION) & (cells["action_datetime"] != ""))
    cells["surplus"] = blank(cells.index)
    for title in part.sheet.surplus:
        cells["surplus"] += as_text(table[title]).str.strip()
    return cells


def _types(written: pd.Series, part: Part) -> tuple[pd.Series, pd.Series]:
    """The types, and the other kinds of entry that a plant lists under a title of its own, which count as blank."""
    is_other = ~written.isin(["", *TYPES]) & (fold(part.layout.columns.get("type", "type")) != "type")
    types = written.mask(is_other, "")
    if (types == "").all() and not part.layout.is_output:
        types = blank(types.index, part.profile.type or part.layout.type)
    return types, written.where(is_other, "")


def _with_actions(cells: pd.DataFrame) -> pd.DataFrame:
    """A row with a problem and its action becomes both. Any other row stays one record."""
    has_action, has_text = cells["action"] != "", cells["text"] != ""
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
