"""Excel and OpenDocument workbooks. Cells keep their types, so that dates are dates in the output too."""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import IO, Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError, SheetVisibleEnum

from recommender.errors import InputError
from recommender.logs.formats import grid as limits
from recommender.logs.formats.grid import Grid, check_shape, check_size
from recommender.logs.profile import matches


def read_workbook(data: bytes, wanted: Sequence[str] = ()) -> list[Grid]:
    """A grid for each wanted sheet, or for each visible one."""
    if data.startswith(b"PK"):
        _check_limits(data)
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            names = _chosen(book, wanted)
            return [Grid("workbook", _cells(book.get_sheet_by_name(name)), sheet=name) for name in names]
    except CalamineError as error:
        if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in data:
            raise InputError("it is protected by a password. Save a copy without one.") from None
        raise InputError(f"it is damaged or not a workbook ({error}). Save it again as .xlsx or CSV.") from None


def _chosen(book: CalamineWorkbook, wanted: Sequence[str]) -> list[str]:
    if not wanted or len(book.sheet_names) == 1:
        return [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    names = [name for name in book.sheet_names if any(matches(pattern, name) for pattern in wanted)]
    if not names:
        raise InputError(f"it has no sheet {', '.join(wanted)}. Give --sheet one of: {', '.join(book.sheet_names)}.")
    return names


def _cells(sheet: CalamineSheet) -> pd.DataFrame:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False) if sheet.start else []
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    whole = [[int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in rows]
    return pd.DataFrame(whole, index=range(1, len(rows) + 1), dtype=object)


def _check_limits(data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner could take all memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(each.file_size for each in archive.infolist()), limits.MAX_UNPACKED_BYTES, "it unpacks to")
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    check_shape(*_extent(sheet))


def _extent(sheet: IO[bytes]) -> tuple[int, int]:
    """The last row and column with a value. The size that a sheet declares cannot be trusted."""
    rows, letters = 0, {b""}
    while block := sheet.read(2**22):
        if cells := re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vif]', block):
            rows = max(rows, int(cells[-1][1]))
            letters.update(column for column, _ in cells)
    last = max(letters, key=lambda column: (len(column), column))
    return rows, sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(last)))
