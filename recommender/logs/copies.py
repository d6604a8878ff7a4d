"""Reads a linked workbook again. Its first sheet is a copy of the rows on the others, and people write in both.

A hidden column beside each of the owner's rows names its copy, and has checksums of the row as it was written. A row
that has not changed is read from the first sheet, with whatever was corrected there. Any other is read where it is.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from recommender.logs import german
from recommender.logs.cells import as_text, cell_text, identifiers
from recommender.logs.columns import OUTPUT, Layout, Part
from recommender.logs.log import LINK_COLUMNS, PROBLEM_COLUMNS, REJECTED_COLUMN, STATE_COLUMNS, STEP_COLUMNS
from recommender.logs.sheet import Sheet

ROW_COLUMN = "source_row"
"""On the first sheet it says where each record is kept, as `March!12`. On the others it is the hidden column."""
BESIDE = ("link_status", "linked_to", "candidate_id", *PROBLEM_COLUMNS, "confidence", "reason", "role", "state")
"""The columns that stand beside the owner's rows, after the hidden one and any derived `record_id`."""
EDITED = ("link_status", "linked_to", "role", "state")
"""Those of them in which a person can decide."""

_INHERITED = (*LINK_COLUMNS, *OUTPUT[:-1], *STEP_COLUMNS, *STATE_COLUMNS, REJECTED_COLUMN)
_BY_TITLE = {name: name for name in ("record_id", *BESIDE)} | {
    (german.TITLES | german.FIELD_TITLES)[name]: name for name in ("record_id", *BESIDE)
}


def checksum(cells: Iterable[object]) -> str:
    """Return a checksum of the cells that have a value, which a new empty column thus leaves as it is."""
    written = "\x1f".join(filter(None, (cell_text(cell).strip() for cell in cells)))
    return hashlib.blake2b(written.encode(), digest_size=4).hexdigest()


def mark(place: str, checksums: Iterable[str]) -> str:
    return f"{place} #{' '.join(checksums)}"


def columns_beside(titles: Iterable[object]) -> dict[str, int]:
    """Return the position of the hidden column and of each of ours after it, or nothing if there are none."""
    found: dict[str, int] = {}
    for position, title in enumerate(cell_text(each).strip() for each in titles):
        if title == ROW_COLUMN or (found and title in _BY_TITLE):
            found.setdefault(_BY_TITLE.get(title, ROW_COLUMN), position)
    return found


def without_copies(sheets: list[Sheet], as_part: Callable[[Sheet], Part]) -> list[Part]:
    """Return the parts of one file, in which no record stands twice."""
    flat = next((each for each in sheets if ROW_COLUMN in each.table and not _ours(each).keys() - {ROW_COLUMN}), None)
    owned = [(sheet, *_split(sheet)) for sheet in sheets if len(_ours(sheet)) > 1]
    copy = as_part(flat) if flat else None
    if not (flat and copy and copy.layout.is_output):
        plain = {id(sheet): own for sheet, own, _ in owned}
        return [as_part(plain.get(id(sheet), sheet)) for sheet in sheets]
    table, places = flat.table.drop(columns=ROW_COLUMN), as_text(flat.table[ROW_COLUMN])
    owners, parts = pd.DataFrame(columns=["sheet", "header", "row"]), []
    for _, own, ours in owned:
        marks = as_text(ours[ROW_COLUMN]).str.rpartition(" #").reindex(columns=range(3), fill_value="")
        named, sums = marks[0], marks[2].str.split()
        copied = named.isin(places[places != ""]) & ~named.duplicated()
        _take_edits(table, places, ours[copied], named, sums)
        rows = zip(own.table.to_numpy(), sums, strict=True)
        same = copied & np.array([checksum(row) in each[1:] for row, each in rows], bool)
        part = as_part(own)
        changed = replace(part, is_continued=True, sheet=replace(own, table=own.table[~same]))
        parts.append(_inheriting(changed, table, places, named[copied & ~same], copy.layout))
        owners = pd.concat([owners, own.places[same].set_axis(named[same])])
    # A row that is gone from its sheet is gone. Those of a sheet that is gone as a whole stay.
    sheet_names = {place.rpartition("!")[0] for _, _, ours in owned for place in as_text(ours[ROW_COLUMN])}
    kept = places.isin(owners.index) | ~places.str.rpartition("!")[0].isin(sheet_names - {""})
    owners = owners[~owners.index.duplicated()].reindex(places[kept]).set_axis(places.index[kept])
    first = replace(copy, sheet=replace(flat, table=table[kept], owners=owners))
    rest = [as_part(sheet) for sheet in sheets if sheet is not flat and len(_ours(sheet)) < 2]
    return [first, *(part for part in parts if len(part.sheet.table)), *rest]


def _ours(sheet: Sheet) -> dict[str, str]:
    positions = columns_beside(sheet.titles.get(title, title) for title in sheet.table.columns)
    return {name: sheet.table.columns[position] for name, position in positions.items()}


def _split(sheet: Sheet) -> tuple[Sheet, pd.DataFrame]:
    """Return a sheet with its owner's columns alone, and ours under their names."""
    ours = _ours(sheet)
    own = sheet.table.drop(columns=list(ours.values()))
    filled = (own.apply(as_text) != "").any(axis="columns")  # An emptied row keeps its hidden cell.
    return replace(sheet, table=own[filled]), sheet.table.loc[filled, list(ours.values())].set_axis(list(ours), axis=1)


def _take_edits(table: pd.DataFrame, places: pd.Series, ours: pd.DataFrame, named: pd.Series, sums: pd.Series) -> None:
    """Copy what a person has decided beside the rows into the first sheet's `table`."""
    edits = ours.reindex(columns=list(EDITED), fill_value="")
    edits = edits.loc[[[checksum(row)] != sums[number][:1] for number, *row in edits.itertuples()]]
    for name in EDITED if len(edits) else ():
        values = german.in_english(edits[name], german.WORDS.get(name, {})).set_axis(named[edits.index])
        # Of a row's problem and action, the first has the state and the last the link.
        rows = places[places.isin(values.index)].drop_duplicates(keep="first" if name == "state" else "last")
        table[name] = as_text(table[name]).mask(table.index.isin(rows.index), rows.map(values))


def _inheriting(part: Part, table: pd.DataFrame, places: pd.Series, named: pd.Series, layout: Layout) -> Part:
    """Give changed rows the id and the links of their copies, and new ones the tenant that all the copies have."""
    own, columns = part.sheet.table.copy(), dict(part.layout.columns)
    copies = table.set_axis(places)[~places.duplicated(keep=False).to_numpy()]
    taken = {name: name for name in _INHERITED if name in table and name not in own}
    ids = named.map(as_text(table[layout.columns["record_id"]]).set_axis(places).groupby(level=0).first())
    ids = ids.reindex(own.index).astype("str").fillna("")
    if title := columns.get("record_id"):  # A copy's id may have a prefix. It holds unless the number has changed.
        numbers = identifiers(as_text(own[title]))
        own_id = np.array([kept.endswith(number) for kept, number in zip(ids, numbers, strict=True)], bool)
        part = replace(part, inherited_ids=ids.where(own_id, ""))
    elif "action" not in columns:
        own[layout.columns["record_id"]], columns["record_id"] = ids, layout.columns["record_id"]
    for name, title in taken.items() if "action" not in columns else ():
        own[title] = named.map(as_text(copies[title])).reindex(own.index).astype("str").fillna("")
        columns[name] = title
    tenants = set(as_text(table[title])) if (title := layout.columns.get("tenant_id", "")) else set()
    tenant = part.profile.tenant or (tenants.pop() if len(tenants) == 1 else None)
    profile = part.profile if "tenant_id" in columns else part.profile.model_copy(update={"tenant": tenant})
    return replace(
        part, sheet=replace(part.sheet, table=own), layout=replace(part.layout, columns=columns), profile=profile
    )
