"""Excel and OpenDocument workbooks. Cells keep their types, so that dates are dates in the output too.

A sheet is loaded as a full rectangle, with a copy of a text for each cell that has it. So a stray cell in a far corner
or a text that is filled down makes gigabytes of a small file, and calamine ends the process when memory runs out.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from recommender.errors import InputError
from recommender.logs.formats.grid import Grid, check_shape, check_size
from recommender.logs.profile import matches

_BLOCK = 2**22

_PLACE = re.compile(rb'[<:]c (?:[^<>]{0,200} )??r="([A-Z]{1,7})(\d{1,10})"[^<>/]*+><(?!/)')
_SHARED = re.compile(rb' t="s"[^<>]{0,200}><(?:\w+:)?v>(\d{1,10})<')
_OPEN_DOCUMENT = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^<>]*+)>")
_REPEATS = re.compile(rb'-repeated="(\d{1,18})"')


def check_extent(data: bytes) -> None:
    """Refuse an xlsx or ods that is beyond a limit. The size that a sheet declares cannot be trusted."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
        check_size(sum(each.file_size for each in archive.infolist()))
        if "content.xml" in names:
            _check_open_document(archive)
        else:
            _check_excel(archive, [name for name in names if re.fullmatch(r"(?i)xl/worksheets/[^/]+\.xml", name)])


def _blocks(archive: zipfile.ZipFile, name: str, end: bytes) -> Iterator[bytes]:
    """Yield a file of the archive in pieces that each stop after an `end`."""
    held: list[bytes] = []
    with archive.open(name) as file:
        while block := file.read(_BLOCK):
            whole, found, rest = block.rpartition(end)
            if found:
                yield b"".join([*held, whole, found])
                held.clear()
            held.append(rest)
    yield b"".join(held)


def _check_excel(archive: zipfile.ZipFile, sheets: list[str]) -> None:
    lengths: list[int] = []
    for name in filter(re.compile(r"(?i)xl/sharedStrings\.xml").fullmatch, archive.namelist()):
        lengths += map(len, re.split(rb"</(?:\w+:)?si>", archive.read(name)))
    size = 0
    for name in sheets:
        height = width = 0
        for block in _blocks(archive, name, b"row>"):
            if cells := _PLACE.findall(block):
                letters, numbers = map(set, zip(*cells, strict=True))
                height, width = max(height, *map(int, numbers)), max(width, *map(_column_number, letters))
                check_shape(height, width)
            size += sum(lengths[place] for place in map(int, _SHARED.findall(block)) if place < len(lengths))
            check_size(size)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _check_open_document(archive: zipfile.ZipFile) -> None:
    """Refuse an ods beyond a limit, counting repeated rows and cells but not the empty ones that end every sheet."""
    size = row = rows = column = width = 0
    for block in _blocks(archive, "content.xml", b"</table:table-row>"):
        _, *parts = _OPEN_DOCUMENT.split(block)
        for tag, attributes, content in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            times = int(found[1]) if (found := _REPEATS.search(attributes)) else 1
            if tag == b"table":
                row = width = 0
            elif tag == b"table-row":
                row, rows, column = row + times, times, 0
            else:
                column += times
                if b"value" in attributes:
                    check_shape(row, width := max(width, column))
                    check_size(size := size + rows * times * len(content))


def read_workbook(data: bytes, wanted: Sequence[str] = ()) -> list[Grid]:
    """Return a grid for each wanted sheet, or for each visible one."""
    try:
        if data.startswith(b"PK"):
            check_extent(data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            names = _chosen(book, wanted)
            cells = {name: _cells(book.get_sheet_by_name(name)) for name in names}
            return [Grid("workbook", each, sheet=name, workbook=data, title=name) for name, each in cells.items()]
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Some damage makes calamine panic, which is no `Exception`.
        if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in data:
            raise InputError("it is protected by a password. Save a copy without one.") from None
        raise InputError(
            "it is damaged or not a workbook ({cause}). Save it again as .xlsx or CSV.", cause=error
        ) from None


def _chosen(book: CalamineWorkbook, wanted: Sequence[str]) -> list[str]:
    if not wanted or len(book.sheet_names) == 1:
        shown = (sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
        return [sheet.name for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [name for name in book.sheet_names if any(matches(pattern, name) for pattern in wanted)]
    if not names:
        raise InputError(
            "it has no sheet {wanted}. Give {profile.sheets} one of: {names}.",
            wanted=list(wanted),
            names=list(book.sheet_names),
        )
    return names


def _cells(sheet: CalamineSheet) -> pd.DataFrame:
    """Return a sheet's cells, keeping only the first of several empty rows: a stray cell may be a million rows down."""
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
