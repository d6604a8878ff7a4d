"""Text with separators: CSV and its relatives, and SAP's "unconverted" list, whose rows are framed by pipes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from operator import itemgetter

from index.messages import Message
from recommender.errors import InputError
from recommender.logs.cells import restore_formulas
from recommender.logs.formats.grid import MAX_BYTES, Grid, check_shape, text_cells
from recommender.logs.log import Dialect
from recommender.logs.vocabulary import count_titles

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}
SNIFFED_LINES = 100
SNIFFED_WIDTH = 50_000
SPLIT_AT_ONCE = 2**20
"""Characters. `StringIO` takes four bytes for each."""

_DATE = re.compile(r"\d\d?[./-]\d\d?[./-]\d\d")


def read_delimited(text: str, encoding: str, separator: str | None = None) -> Grid:
    """Read every cell as text, exactly as written. The given separator yields only to one that shows known titles."""
    csv.field_size_limit(MAX_BYTES - 1)  # A cell that is too long is refused later, with its row and column.
    lines = _lines(text.removesuffix("\x1a")) or [""]
    if hint := re.match(r'(?i)"?sep=([^\w"\r\n\0])', lines[0]):
        separator, lines[0] = separator or hint[1], "\n"
    head = [line[:SNIFFED_WIDTH] for line in lines[:SNIFFED_LINES]]
    fits = {each: _fit(head, each) for each in (*SEPARATORS, separator or ",")}
    likeliest = max(fits, key=fits.__getitem__)
    if not separator or fits[separator][0] < fits[likeliest][0]:
        separator = likeliest
    merged: list[int] = []
    rows = _rows(lines, separator, _is_spaced(head, separator), merged)
    del lines
    cells = text_cells(rows).apply(restore_formulas)
    doubt = Message(
        "a quote in line {lines} makes one cell of lines that look like records. If so, remove it.",
        lines=[*merged[:5], *["..."] * (len(merged) > 5)],
    )
    name = f"text with {SEPARATORS.get(separator, repr(separator))}, {encoding}"
    return Grid(name, cells, dialect=Dialect(separator, encoding), doubts=(doubt,) * bool(merged))


def _lines(text: str) -> list[str]:
    lines: list[str] = []
    start = 0
    while start < len(text):
        stop = text.find("\n", start + SPLIT_AT_ONCE) + 1 or len(text)
        lines += io.StringIO(text[start:stop], newline="")
        start = stop
    return lines


def _fit(lines: list[str], separator: str) -> tuple[int, int, int]:
    """Score a separator: by the known titles that it reveals, then by the rows of one width, then by that width."""
    read = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [row for each in read if len(row := _unwrapped(each, separator)) > 1]
    width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    titles = max(map(count_titles, rows), default=0)
    return titles if titles > 1 else 0, count, width


def _is_spaced(lines: list[str], separator: str) -> bool:
    """Return whether a space follows every separator of the header, and so is no part of the cells."""
    header = max((line.rstrip().split(separator) for line in lines), key=count_titles)
    return len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])


def _rows(lines: list[str], separator: str, spaced: bool, merged: list[int]) -> Iterator[list[str]]:
    """Yield the rows, and note in `merged` the lines from which a quote runs over what look like further records."""
    reader, done = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=spaced), 0
    for row in reader:
        first, done = done, reader.line_num
        if first < len(lines) < done:
            raise InputError("the quote that opens in line {line} is never closed. Remove it.", line=first + 1)
        if done > first + 1 and any(_is_record(line, separator, len(row)) for line in lines[first + 1 : done]):
            merged.append(first + 1)
        if first < len(lines):
            yield _unwrapped(row, separator)


def _is_record(line: str, separator: str, width: int) -> bool:
    """Return whether a line within a row could be a row itself, as when an inch mark closes a stray quote above."""
    return line.count(separator) >= width - 1 > 0 and _DATE.search(line) is not None


def _unwrapped(row: list[str], separator: str) -> list[str]:
    """Split a line that is one quoted cell, as an Excel that expects another separator saves it."""
    is_whole = len(row) == 1 and separator in row[0]
    return next(csv.reader(io.StringIO(row[0], newline=""), delimiter=separator)) if is_whole else row


_SEARCHED_LINES = 60


def is_sap_list(text: str) -> bool:
    """Return whether the text starts with a framed row and a rule, and is not a CSV that has them in a cell."""
    lines = text[:100_000].splitlines()[:_SEARCHED_LINES]
    if any(count_titles(re.split("[,;\t]", line)) > 1 for line in lines if not _is_row(line)):
        return False
    return any(map(_is_row, lines)) and any(_is_rule(line) and "---" in line for line in lines)


def read_sap_list(text: str, encoding: str) -> Grid:
    """Read an SAP list, cutting each row where the header has its pipes, since the text may hold pipes too."""
    lines = _framed_rows(re.split(r"\r\n?|\n", text.replace("\f", "")))
    header = max(lines[:_SEARCHED_LINES], key=lambda line: (count_titles(line.split("|")), line.count("|")))
    pipes = [place for place, character in enumerate(header) if character == "|"]
    check_shape(len(lines), len(pipes) - 1)
    cells = text_cells(_cut(line, pipes) if line else [] for line in lines)
    return Grid(f"SAP list, {encoding}", cells, dialect=Dialect(",", encoding))


def _is_rule(line: str) -> bool:
    return set(line) <= set(" |:+-")


def _is_row(line: str) -> bool:
    line = line.strip()
    return line.startswith("|") and line.endswith("|") and line.count("|") > 2 and not _is_rule(line)


def _framed_rows(lines: list[str]) -> list[str]:
    """Return the row that starts in each line, or a blank. One whose frame is still open goes on in the next line."""
    rows: dict[int, list[str]] = {}
    unclosed: list[str] = []
    for number, line in filter(itemgetter(1), enumerate(lines)):
        opens = line.lstrip().startswith("|")
        if "--" in line and _is_rule(line):
            unclosed = []
        elif unclosed and not opens:
            unclosed.append(line)
        elif opens or line.count("|") > 1:
            rows[number] = [line]
            unclosed = rows[number] if opens else []
        if line.rstrip().endswith("|"):
            unclosed = []
    return ["\n".join(rows.get(number, ())).rstrip() for number in range(len(lines))]


def _cut(line: str, pipes: list[int]) -> list[str]:
    if pipes and len(line) == pipes[-1] + 1 and all(line[place] == "|" for place in pipes):
        return [line[left + 1 : right].strip() for left, right in pairwise(pipes)]
    return [cell.strip() for cell in line.lstrip().removeprefix("|").removesuffix("|").split("|")]
