"""Gives a workbook back to its owner: the linked log as a new first sheet, and our columns beside their own rows."""

import datetime as dt
import io
import logging
import re
import warnings
import zipfile
from collections import Counter
from copy import copy
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn
from openpyxl.worksheet.worksheet import Worksheet
from python_calamine import CalamineWorkbook

from index.messages import Message
from recommender.errors import InputError
from recommender.folders import replacing
from recommender.logs import german
from recommender.logs.cells import as_text, cell_text
from recommender.logs.copies import BESIDE, EDITED, ROW_COLUMN, checksum, columns_beside, mark
from recommender.logs.formats.workbook import read_workbook
from recommender.logs.log import Log
from recommender.logs.write import FLAT_SHEET, SIGNATURE, excel_value, write_table

logger = logging.getLogger(__name__)

MAX_CELLS = 2_000_000
"""A larger workbook would take minutes and gigabytes to copy."""

_FEATURES = {
    r"vbaProject": Message("macros"),
    r"/charts/(?:chart|chartEx)\d+\.xml$": Message("charts"),
    r"/media/": Message("pictures"),
    r"/(?:ctrlProps|activeX|embeddings)/": Message("controls and embedded objects"),
    r"/(?:slicers|timelines|model)/|/(?:connections|queryTable\d+)\.xml$": Message("slicers and data connections"),
    r"/threadedComments/": Message("replies to comments"),
    r"/pivotTables/[^/]+\.xml$": Message("pivot tables"),
}
"""Parts of a file, by their names, that openpyxl drops always or at times."""
_IN_PARTS = {
    rb"<(?:\w+:)?(?:sp|cxnSp)[ >]": Message("shapes and text boxes"),
    rb"<(?:\w+:)(?:sparkline|dataValidation|conditionalFormatting)[ >]": Message("sparklines and newer kinds of rule"),
}
_DATE_FORMATS = {dt.datetime: "m/d/yy h:mm", dt.date: "mm-dd-yy", dt.time: "h:mm:ss"}
"""The codes of Excel's built-in formats, which it shows as its user's country writes them."""


def write_annotated(log: Log, flat: pd.DataFrame, titles: dict[str, str], path: Path, *, is_original: bool) -> None:
    """Write the log's workbook with the table `flat`, in which each of our columns has its title in `titles`.

    What cannot be kept is named in a warning. Over the original, it is an error, and nothing is written.
    """
    original = log.workbook or b""
    if is_original and path.read_bytes() != original:
        raise InputError("{path} has changed since it was read, and is left as it is. Link it again.", path=path)
    with CalamineWorkbook.from_filelike(io.BytesIO(original)) as whole:
        if set(whole.sheet_names) <= set(log.copied_sheets):
            return write_table(flat, path)
    book = _loaded(original) if flat.size < MAX_CELLS else None
    content = io.BytesIO()
    if book:
        _annotate(book, log, flat, titles)
        book.save(content)
        with zipfile.ZipFile(content, "a") as archive:
            archive.comment = SIGNATURE
    lost = _lost(original, content.getvalue()) if book else [Message("sheets and formats")]
    if lost and is_original:
        raise InputError(
            "{path} has {lost} that cannot be kept, so it is left as it is. Choose another name.", path=path, lost=lost
        )
    if lost:
        logger.warning(Message("{path} lacks the workbook's {lost}, which cannot be kept.", path=path, lost=lost))
    if not book:
        return write_table(flat, path, log.dialect)
    with replacing(path) as draft:
        draft.write_bytes(content.getvalue())
    return None


def _loaded(data: bytes) -> openpyxl.Workbook | None:
    """Return the workbook, or `None` if openpyxl cannot take it: it reads xlsx alone, and less of it than calamine."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings(action="ignore"):
            is_small = (
                sum(each.file_size for each in archive.infolist() if each.filename.endswith(".xml")) < 60 * MAX_CELLS
            )
            return openpyxl.load_workbook(io.BytesIO(data), rich_text=True) if is_small else None
    except Exception:  # Each kind of odd file fails in another place.
        return None


def _lost(before: bytes, after: bytes) -> list[Message]:
    def features(data: bytes) -> Counter[Message]:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
            found = Counter(what for name in names for pattern, what in _FEATURES.items() if re.search(pattern, name))
            for name in filter(re.compile(r"xl/(?:drawings|worksheets)/[^/]+\.xml").fullmatch, names):
                found.update(
                    {what: len(re.findall(pattern, archive.read(name))) for pattern, what in _IN_PARTS.items()}
                )
        return found

    return list(features(before) - features(after))


def _annotate(book: openpyxl.Workbook, log: Log, flat: pd.DataFrame, titles: dict[str, str]) -> None:
    origins = log.origins
    for name in log.copied_sheets:
        del book[name]
    owned = origins["sheet"].isin(book.sheetnames)
    rows = origins["row"].where(owned, 0).astype(int)
    places = (origins["sheet"].astype("str") + "!" + as_text(rows)).where(owned, "")
    cells = {grid.title: grid.cells for grid in read_workbook(log.workbook or b"", ["*"])}
    for title, own in origins[owned].groupby("sheet"):
        beside = _beside(flat.loc[own.index], titles, rows[own.index], with_id=log.ids_derived)
        _add_columns(book[str(title)], int(own["header"].iloc[0]), beside, titles, cells[str(title)])
    first = book.create_sheet(FLAT_SHEET if FLAT_SHEET.lower() not in map(str.lower, book.sheetnames) else "Links", 0)
    _fill(first, flat.assign(**{ROW_COLUMN: places}) if owned.any() else flat)
    for sheet in book.worksheets:
        sheet.sheet_view.tabSelected = sheet is first
    book.active = 0


def _beside(flat: pd.DataFrame, titles: dict[str, str], rows: pd.Series, *, with_id: bool) -> pd.DataFrame:
    """Return our cells for each of a sheet's rows. Of its problem and action, the first has the id and the state."""
    names = ["record_id"] * with_id + list(BESIDE)
    last_of_title = flat.loc[:, ~flat.columns.duplicated(keep="last")]
    table = last_of_title[[titles[name] for name in names]].set_axis(names, axis="columns").set_axis(rows)
    firsts, lasts = (table[~table.index.duplicated(keep=keep)] for keep in ("first", "last"))
    return lasts.assign(**{name: firsts[name] for name in ("record_id", "state") if name in names})


def _add_columns(
    sheet: Worksheet, header: int, beside: pd.DataFrame, titles: dict[str, str], read: pd.DataFrame
) -> None:
    """Write our columns after the sheet's last one, or where an earlier run has put them."""
    if not header:
        return
    earlier = {name: at + 1 for name, at in columns_beside(cell.value for cell in sheet[header]).items()}
    last = max(cell.column for row in sheet.iter_rows() for cell in row if cell.value is not None)
    new = [name for name in (ROW_COLUMN, *beside.columns) if name not in earlier]
    columns = earlier | {name: last + number for number, name in enumerate(new, start=1)}
    model = next(cell for cell in sheet[header] if cell.value is not None)
    for name, column in columns.items():
        cell = sheet.cell(header, column)
        cell.value = _id_title(titles) if name == "record_id" else titles.get(name, name)
        if name in new:
            for style in ("font", "fill", "border", "alignment"):
                setattr(cell, style, copy(getattr(model, style)))
            _set_width(sheet, column, 40 if name in ("problem_text", "reason") else 18, hidden=name == ROW_COLUMN)
    own = [place for place in range(read.shape[1]) if place + 1 not in earlier.values()]
    for row, values in zip(
        beside.index, beside.astype(object).where(beside.notna(), "").to_dict("records"), strict=True
    ):
        for name, value in values.items():
            _put(sheet.cell(row, columns[str(name)]), value, row)
        # A formula has no value until Excel has opened the file, so the row has two checksums.
        computed = read.loc[row, own]
        saved = (cell for place, cell in zip(own, computed, strict=True) if sheet.cell(row, place + 1).data_type != "f")
        sums = checksum(values[name] for name in EDITED), checksum(computed), checksum(saved)
        sheet.cell(row, columns[ROW_COLUMN]).value = mark(f"{sheet.title}!{row}", sums)
    if new:
        _extend_ranges(sheet, header, max(columns.values()))


def _id_title(titles: dict[str, str]) -> str:
    return german.FIELD_TITLES["record_id"] if german.is_german(list(titles.values())) else "record_id"


def _set_width(sheet: Worksheet, column: int, width: int, *, hidden: bool) -> None:
    for dimension in sheet.column_dimensions.values():  # One may stand for all columns to the right.
        if dimension.min and dimension.min < column <= (dimension.max or 0):
            dimension.max = column - 1
    dimension = sheet.column_dimensions[get_column_letter(column)]
    dimension.min, dimension.max, dimension.width, dimension.hidden = column, column, width, hidden


def _extend_ranges(sheet: Worksheet, header: int, new_last: int) -> None:
    """Take our columns into the sheet's filter and table, since sorting would otherwise part them from their rows."""
    filters = [sheet.auto_filter]
    for table in sheet.tables.values():
        if (area := CellRange(table.ref)).min_row == header:
            for column in range(area.max_col + 1, new_last + 1):
                taken = {each.name.lower() for each in table.tableColumns}
                title = cell_text(sheet.cell(header, column).value) or f"Column{column}"
                sheet.cell(header, column).value = title = title + " " * (title.lower() in taken)
                table.tableColumns.append(TableColumn(id=max(each.id for each in table.tableColumns) + 1, name=title))
            filters += [table, table.autoFilter]
            break
    for each in filters:
        if each and each.ref and (area := CellRange(each.ref)).min_row == header:
            area.expand(right=max(new_last - area.max_col, 0))
            each.ref = area.coord


def _fill(sheet: Worksheet, frame: pd.DataFrame) -> None:
    for column, (title, values) in enumerate(frame.items(), start=1):
        _put(sheet.cell(1, column), cell_text(title), 1)
        sheet.cell(1, column).font = Font(bold=True)
        widest = max([len(cell_text(title)), *as_text(values.head(200)).str.len()])
        sheet.column_dimensions[get_column_letter(column)].width = min(widest + 3, 60)
        for row, value in enumerate(values.astype(object).where(values.notna(), ""), start=2):
            _put(sheet.cell(row, column), value, row)
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions


def _put(cell: Any, value: Any, row: int) -> None:
    value = excel_value(value, row)
    if isinstance(value, str):
        cell.value = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", value) or None
        cell.data_type = "s" if value else "n"  # Whatever it starts with, it is no formula.
        return
    cell.value = value
    if isinstance(value, dt.date | dt.time):
        cell.number_format = next(code for kind, code in _DATE_FORMATS.items() if isinstance(value, kind))
