"""Writes a table as CSV, Excel or Parquet, all at once or not at all. Unasked, it replaces only its own kind."""

import datetime as dt
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
from python_calamine import CalamineWorkbook
from xlsxwriter.exceptions import FileCreateError

from recommender.errors import InputError
from recommender.folders import check_writable, replacing, unwritable
from recommender.logs import german
from recommender.logs.cells import as_text, cell_text, escape_formulas, unique_titles
from recommender.logs.inputs import Excerpt, LogSource
from recommender.logs.log import Dialect
from recommender.logs.profile import Profile

PathLike = str | os.PathLike[str]

FLAT_SHEET = "Log"
REPORT_SHEETS = 6
_HEAD_BYTES = 2**20


class Output(Enum):
    """Each kind, by the words that stand at the start of such a file and of no other."""

    LOG = ("chain_id", "link_status", "linked_to", "candidate_id", "confidence", "reason")
    LINKS = ("solution_id", "problem_id", "link_status", "confidence", "reason")
    CHANGES = ("change", "solution_id", "problem_id", "confidence", "run")
    DUPLICATES = ("duplicate_of", "first_text", "confidence", "reason")
    SCORES = ("dev_conll", "gain_low", "gain_high")
    REPORT = ("generator", "solution-recommender", "report")
    DRAWING = ("generator", "solution-recommender", "drawing")
    NOTHING = ("",)
    """For what may hold a person's work, and so is never replaced unasked."""


def check_replaceable(path: Path, kind: Output, inputs: Iterable[PathLike] = (), overwrite: bool = False) -> None:
    """Raise if `path` cannot be written or must not be replaced, so that this shows before the slow work."""
    if path.is_dir():
        raise InputError(
            "The output {path} is a folder. Name a file, such as {example}.",
            path=path,
            example=path / "linked.csv",
        )
    if not (folder := path.resolve().parent).is_dir():
        raise InputError(
            "Cannot write {path}: there is no folder {folder}. Create it, or choose another place.",
            path=path,
            folder=folder,
        )
    inputs = list(inputs)
    is_input = is_among(path, inputs)
    if (
        is_input
        and overwrite
        and (kind != Output.LOG or not path.samefile(inputs[0]))
        and path.suffix.lower() == ".xlsx"
    ):
        raise InputError("{path} is a workbook that this output cannot stand in for. Choose another name.", path=path)
    if path.exists() and not overwrite:
        if is_input:
            raise InputError(
                "The output {path} is also an input. Choose another name, or pass {argument.overwrite:True}.", path=path
            )
        if path.stat().st_size and not _is_of_kind(path, kind):
            raise InputError(
                "{path} exists, and is no earlier output of this kind. Choose another name, or pass "
                "{argument.overwrite:True}.",
                path=path,
            )
    try:
        check_writable(folder)
        if path.exists():
            path.open("r+b").close()
    except OSError as error:
        raise unwritable(path, error) from None


def is_among(path: Path, files: Iterable[PathLike]) -> bool:
    return path.exists() and any(Path(each).exists() and path.samefile(each) for each in files)


def _is_of_kind(path: Path, kind: Output) -> bool:
    """Return whether a file has the words of a kind at its start, in English or German."""
    words = {_ascii(word) for word in _words_at_start(path)}
    in_german = {_ascii(word) for name in kind.value for word in german.TITLES.get(name, name).split(" ")}
    return words >= set(kind.value) or words >= in_german


def _ascii(text: str) -> str:
    return text.encode("ascii", "ignore").decode()


def _words_at_start(path: Path) -> set[str]:
    """Return a table's titles, or the words of a page's head. A workbook that its user has worked in has none."""
    with suppress(Exception):  # Whatever cannot be read is not ours, and each format has errors of its own.
        if path.suffix.lower() == ".parquet":
            return {word for title in pq.read_schema(path).names for word in title.split()}
        if path.suffix.lower() == ".xlsx":
            with CalamineWorkbook.from_path(path) as book:
                rows, sheets = book.get_sheet_by_index(0).to_python(nrows=10), len(book.sheet_names)
            if sheets == REPORT_SHEETS and any("solution-recommender report" in row for row in rows):
                return set(Output.REPORT.value)
            with zipfile.ZipFile(path) as archive:
                is_ours = sheets == 1 or archive.comment == SIGNATURE
            return {word for title in rows[0] for word in str(title).split()} if is_ours else set()
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore").lstrip()
        return set(re.findall(r"[\w-]+", head.partition("<style>" if head.startswith("<") else "\n")[0]))
    return set()


SIGNATURE = b"solution-recommender"
"""The zip comment of a linked workbook. It is gone once any other program has saved the file."""
EXCEL_ROWS = 1_048_576
EXCEL_CELL_LENGTH = 32_767
EXCEL_EXACT_INTEGERS = 10**15
EXCEL_DATE_FORMATS = {dt.datetime: 22, dt.date: 14, dt.time: 21}
"""Excel's built-in formats, which it shows as its user's country writes them."""
ROWS_PER_WRITE = 25_000


def input_files(source: LogSource, profile: Profile | None) -> tuple[PathLike, ...]:
    """Return every file that reading `source` depends on, which an output must not replace unasked."""
    tree = (profile.funcloc_table,) if profile and profile.funcloc_table else ()
    if isinstance(source, pd.DataFrame | Excerpt):
        return tree
    return (source, *tree) if isinstance(source, str | os.PathLike) else (*source, *tree)


def check_output(path: PathLike, kind: Output, inputs: Iterable[PathLike] = (), overwrite: bool = False) -> None:
    """Raise now what `write_table` would raise after the slow work, or if it would replace another kind of file."""
    if not Path(path).is_dir():
        _writer(Path(path))
    check_replaceable(Path(path), kind, inputs, overwrite)


def write_table(frame: pd.DataFrame, path: PathLike, dialect: Dialect | None = None) -> None:
    """Write a table in the format that the extension names. A CSV is plain UTF-8 without a `dialect`."""
    path = Path(path)
    write = _writer(path)
    try:
        with replacing(path) as draft:
            write(frame, draft, dialect or Dialect())
    except FileCreateError as error:
        raise unwritable(path, error.args[0]) from None


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write tables for people to read, each on a sheet of its name."""
    try:
        with replacing(path) as draft:
            _write_sheets(sheets, draft, wrapped=True)
    except FileCreateError as error:
        raise unwritable(path, error.args[0]) from None


def _writer(path: Path) -> Callable[[pd.DataFrame, Path, Dialect], None]:
    writers = {".csv": _write_csv, ".tsv": _write_tsv, ".xlsx": _write_excel, ".parquet": _write_parquet}
    if path.suffix.lower() not in writers:
        raise InputError(
            "Cannot tell which format {path} should have. End its name in {choices}.", path=path, choices=list(writers)
        )
    return writers[path.suffix.lower()]


def _write_tsv(frame: pd.DataFrame, path: Path, dialect: Dialect) -> None:
    _write_csv(frame, path, Dialect("\t", dialect.encoding))


def _write_csv(frame: pd.DataFrame, path: Path, dialect: Dialect) -> None:
    newline = "\n" if dialect.encoding == "utf-8" else "\r\n"
    try:
        with path.open("w", encoding=dialect.encoding, newline="") as file:
            file.write(dialect.separator.join(_csv_cells(pd.Series(list(frame.columns)), dialect)) + newline)
            for start in range(0, len(frame), ROWS_PER_WRITE):
                rows = frame.iloc[start : start + ROWS_PER_WRITE]
                columns = [_csv_cells(column, dialect) for _, column in rows.items()]
                file.writelines(dialect.separator.join(row) + newline for row in zip(*columns, strict=True))
    except UnicodeEncodeError as error:
        raise InputError(
            "Cannot write {path}: {encoding} has no {character!r}. Use {profile.output_encoding:utf-8-sig}.",
            path=path.name,
            encoding=dialect.encoding,
            character=error.object[error.start],
        ) from None


def _csv_cells(column: pd.Series, dialect: Dialect) -> list[str]:
    text = as_text(column)
    if dialect.separator == ";" and (column.dtype.kind == "f" or column.dtype == object):
        is_decimal = column.astype(object).map(lambda cell: isinstance(cell, float)).astype(bool)
        text = text.mask(is_decimal, text.str.replace(".", ","))
    text = escape_formulas(text)
    special = text.str.contains('["\r\n]') | text.str.contains(dialect.separator, regex=False)
    return text.mask(special, '"' + text.str.replace('"', '""') + '"').tolist()


def _write_parquet(frame: pd.DataFrame, path: Path, _: Dialect) -> None:
    frame = frame.set_axis(unique_titles(frame.columns), axis="columns")
    for title, column in frame.items():
        if (column.dtype == object and column.dropna().map(type).nunique() > 1) or not _fits_parquet(column):
            frame[title] = as_text(column)
    frame.to_parquet(path, index=False)


def _fits_parquet(column: pd.Series) -> bool:
    """Return whether Parquet can hold a column, going by the values of an object column and the type of any other."""
    try:
        (column if column.dtype == object else column.head(1)).to_frame().to_parquet(index=False)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return False
    return True


def _write_excel(frame: pd.DataFrame, path: Path, _: Dialect) -> None:
    _write_sheets({FLAT_SHEET: frame}, path, wrapped=False)


def _write_sheets(sheets: Mapping[str, pd.DataFrame], path: Path, *, wrapped: bool) -> None:
    if max(map(len, sheets.values())) >= EXCEL_ROWS:
        raise InputError(
            "Cannot write {path}: Excel's limit is {limit:,} records. Write .csv or .parquet.",
            path=path.name,
            limit=EXCEL_ROWS - 1,
        )
    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
        bold, plain = book.add_format({"bold": True}), book.add_format({"text_wrap": wrapped, "valign": "top"})
        formats = {
            kind: book.add_format({"num_format": code, "valign": "top"}) for kind, code in EXCEL_DATE_FORMATS.items()
        }
        for name, frame in sheets.items():
            sheet = book.add_worksheet(name)
            for place, (title, column) in enumerate(frame.items()):
                sheet.write_string(0, place, excel_value(cell_text(title), 1), bold)
                widest = max([len(cell_text(title)), *as_text(column.head(200)).str.len()])
                sheet.set_column(place, place, min(widest + 3, 60), plain)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(frame), frame.shape[1] - 1)
            sheet.set_landscape()
            sheet.fit_to_pages(1, 0)
            cells = frame.astype(object).where(frame.notna(), "")
            for row, values in enumerate(cells.itertuples(index=False, name=None), start=1):
                for place, value in enumerate(values):
                    _write_cell(sheet, row, place, value, formats)


def _write_cell(sheet: Any, row: int, place: int, value: Any, formats: dict[type, Any]) -> None:
    value = excel_value(value, row + 1)
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    elif isinstance(value, int | float):
        sheet.write_number(row, place, value)
    elif isinstance(value, dt.date | dt.time):
        sheet.write_datetime(row, place, value, next(form for kind, form in formats.items() if isinstance(value, kind)))
    elif value:
        sheet.write_string(row, place, value)


def excel_value(value: Any, row: int) -> Any:
    """Return a value as it is where Excel can hold it exactly, and else as text, which Excel never computes."""
    if isinstance(value, int | float) and abs(value) < EXCEL_EXACT_INTEGERS:
        return value
    if isinstance(value, dt.date | dt.time) and _fits_excel(value):
        return value
    if (length := excel_length(text := cell_text(value))) > EXCEL_CELL_LENGTH:
        raise InputError(
            "Row {row} has a cell of {length:,} characters, and Excel's limit is {limit:,}. Write .csv or .parquet.",
            row=row,
            length=length,
            limit=EXCEL_CELL_LENGTH,
        )
    return text


def excel_length(text: str) -> int:
    """Return a text's length as Excel counts it: in UTF-16, where an emoji is two characters."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def _fits_excel(value: dt.date | dt.time) -> bool:
    return getattr(value, "tzinfo", None) is None and (isinstance(value, dt.time) or value.year > 1904)
