"""Excel and OpenDocument workbooks. Cells keep their types, so that dates are dates in the output too."""

import io
from collections.abc import Sequence
from typing import Any

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from recommender.errors import InputError
from recommender.logs.formats.extent import check_extent
from recommender.logs.formats.grid import Grid, check_shape, check_size
from recommender.logs.profile import matches


def read_workbook(data: bytes, wanted: Sequence[str] = ()) -> list[Grid]:
    """A grid for each wanted sheet, or for each visible one."""
    try:
        if data.startswith(b"PK"):
            check_extent(data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            names = _chosen(book, wanted)
            return [Grid("workbook", _cells(book.get_sheet_by_name(name)), sheet=name) for name in names]
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Some damage makes calamine panic, which is no `Exception`.
        if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in data:
            raise InputError("it is protected by a password. Save a copy without one.") from None
        raise InputError(f"it is damaged or not a workbook ({error}). Save it again as .xlsx or CSV.") from None


def _chosen(book: CalamineWorkbook, wanted: Sequence[str]) -> list[str]:
    if not wanted or len(book.sheet_names) == 1:
        shown = (sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
        return [sheet.name for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [name for name in book.sheet_names if any(matches(pattern, name) for pattern in wanted)]
    if not names:
        raise InputError(f"it has no sheet {', '.join(wanted)}. Give --sheet one of: {', '.join(book.sheet_names)}.")
    return names


def _cells(sheet: CalamineSheet) -> pd.DataFrame:
    """Of several empty rows only the first is kept, since a stray cell may lie a million rows further down."""
    bottom, right = sheet.end or (-1, -1)
    check_shape(bottom + 1, right + 1)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False) if sheet.start else []
    _fill_merged(rows, sheet)
    filled = [True, *(row.count("") < len(row) for row in rows)]
    kept = [number for number in range(1, len(filled)) if filled[number] or filled[number - 1]]
    whole = [
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in rows[number - 1]]
        for number in kept
    ]
    return pd.DataFrame(whole, index=kept, dtype=object)


def _fill_merged(rows: list[list[Any]], sheet: CalamineSheet) -> None:
    repeated = 0
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if (below := rows[top + 1 : bottom + 1]) and left < len(rows[top]):
            check_size(repeated := repeated + len(below) * len(str(rows[top][left])))
            for row in below:
                row[left] = rows[top][left]
