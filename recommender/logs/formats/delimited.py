"""CSV and its relatives, with any usual separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from recommender.logs.cells import restore_formulas
from recommender.logs.formats.grid import MAX_CELL_LENGTH, Grid, text_cells
from recommender.logs.log import Dialect
from recommender.logs.vocabulary import count_titles

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}
SNIFFED_LINES = 100
SPLIT_AT_ONCE = 2**20
"""Characters. `StringIO` takes four bytes for each."""


def read_delimited(text: str, encoding: str, separator: str | None = None) -> Grid:
    """Every cell as text, exactly as written. The given separator yields only to one that reveals known titles."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    lines = _lines(text.removesuffix("\x1a")) or [""]
    if hint := re.match(r'(?i)"?sep=(.)', lines[0]):
        separator, lines[0] = separator or hint[1], "\n"
    head = lines[:SNIFFED_LINES]
    fits = {each: _fit(head, each) for each in (*SEPARATORS, separator or ",")}
    likeliest = max(fits, key=fits.__getitem__)
    if not separator or fits[separator][0] < fits[likeliest][0]:
        separator = likeliest
    misquoted: list[int] = []
    cells = text_cells(_rows(lines, separator, _is_spaced(head, separator), misquoted))
    for place in cells:
        cells[place] = restore_formulas(cells[place])
    name = f"text with {SEPARATORS.get(separator, repr(separator))}, {encoding}"
    return Grid(name, cells, dialect=Dialect(separator, encoding), doubts=_misquoted(misquoted))


def _lines(text: str) -> list[str]:
    lines: list[str] = []
    start = 0
    while start < len(text):
        stop = text.find("\n", start + SPLIT_AT_ONCE) + 1 or len(text)
        lines += io.StringIO(text[start:stop], newline="")
        start = stop
    return lines


def _fit(lines: list[str], separator: str) -> tuple[int, int, int]:
    """The right separator reveals known titles, or failing that gives most rows the same width."""
    rows = [row for row in _rows(lines, separator, True, []) if len(row) > 1]
    width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    titles = max(map(count_titles, rows), default=0)
    return titles if titles > 1 else 0, count, width


def _is_spaced(lines: list[str], separator: str) -> bool:
    """Whether a space follows every separator of the header, and so is no part of the cells."""
    header = max((line.rstrip().split(separator) for line in lines), key=count_titles)
    return len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])


def _rows(lines: list[str], separator: str, spaced: bool, misquoted: list[int]) -> Iterator[list[str]]:
    """The rows. A line with a stray quote is cut on its own, so that it cannot swallow the rows below."""
    start = 0
    while start < len(lines):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader, done = csv.reader(rest, delimiter=separator, skipinitialspace=spaced, strict=True), 0
        try:
            for row in reader:
                done = reader.line_num
                yield row if len(row) != 1 or separator not in row[0] else _unwrapped(row[0], separator)
            return
        except csv.Error:
            start += done + 1
            misquoted.append(start)
            yield _cut_loosely(lines[start - 1].rstrip("\r\n"), separator)


def _unwrapped(cell: str, separator: str) -> list[str]:
    """An Excel that expects another separator takes a whole line for one cell, and saves it in quotes."""
    try:
        return next(csv.reader([cell], delimiter=separator))
    except csv.Error:
        return [cell]


def _cut_loosely(line: str, separator: str) -> list[str]:
    """A quoted cell ends at the first quote before a separator. Other quotes are text."""
    end = re.escape(separator)
    cells = re.findall(rf' *"(.*?)" *{end}|([^{end}]*){end}', line + separator)
    return [re.sub(r'["\\]"', '"', quoted) or plain for quoted, plain in cells]


def _misquoted(lines: list[int]) -> tuple[str, ...]:
    shown = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
    return (f"the quotes do not pair up in line {shown}, so they were read as text.",) if lines else ()
