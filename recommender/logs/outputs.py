"""Whether a command may write to a path. Unasked, it replaces only an earlier output of its own kind."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from pathlib import Path

import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook

from recommender.errors import InputError
from recommender.folders import check_writable, unwritable

PathLike = str | os.PathLike[str]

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
    """Raise now what writing would raise after the slow work."""
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file, such as {path / 'linked.csv'}.")
    if not (folder := path.resolve().parent).is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {folder}. Create it, or choose another place.")
    if path.exists() and not overwrite:
        if any(Path(each).exists() and path.samefile(each) for each in inputs):
            raise InputError(f"The output {path} is also an input. Choose another name, or pass --overwrite.")
        if path.stat().st_size and not _words_at_start(path).issuperset(kind.value):
            raise InputError(
                f"{path} exists, and is no earlier output of this kind. Choose another name, or pass --overwrite."
            )
    try:
        check_writable(folder)
        if path.exists():
            path.open("r+b").close()
    except OSError as error:
        raise unwritable(path, error) from None


def _words_at_start(path: Path) -> set[str]:
    """Return a table's titles, or the words of a page's head. A workbook with sheets of its user's has none."""
    with suppress(Exception):  # Whatever cannot be read is not ours, and each format has errors of its own.
        if path.suffix.lower() == ".parquet":
            return set(pq.read_schema(path).names)
        if path.suffix.lower() == ".xlsx":
            with CalamineWorkbook.from_path(path) as book:
                rows, sheets = book.get_sheet_by_index(0).to_python(nrows=10), len(book.sheet_names)
            if sheets == REPORT_SHEETS and any("solution-recommender report" in row for row in rows):
                return set(Output.REPORT.value)
            return set(map(str, rows[0])) if sheets == 1 else set()
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore").lstrip()
        return set(re.findall(r"[\w-]+", head.partition("<style>" if head.startswith("<") else "\n")[0]))
    return set()
