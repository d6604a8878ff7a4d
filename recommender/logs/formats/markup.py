"""The "Excel" files that are really HTML, MHTML or the XML of Excel 2003."""

import email
import re
from html.parser import HTMLParser

from recommender.errors import InputError
from recommender.logs.formats.decoding import decode
from recommender.logs.formats.grid import MAX_COLUMNS, Grid, text_cells

_ROWS, _CELLS = ("tr", "row"), ("td", "th", "cell")
_BREAKS = ("br", "p", "div", "li")
_UNSEEN = ("style", "script", "comment")


def read_mhtml(data: bytes) -> list[Grid]:
    """The tables in the HTML parts of a web archive."""
    pages = []
    for part in email.message_from_bytes(data).walk():
        if part.get_content_type() == "text/html" and isinstance(content := part.get_payload(decode=True), bytes):
            pages.append(decode(content)[0])
    return read_markup("".join(pages), "MHTML")


def read_markup(text: str, name: str = "HTML") -> list[Grid]:
    """All rows of a page as one grid, since SAP starts a table for each page. XML gives a grid for each sheet."""
    parser = _Tables()
    parser.feed(re.sub(r"(?s)<!\[CDATA\[(.*?)]]>", lambda data: data[1].replace("<", "&lt;"), text))
    parser.close()
    sheets = {sheet: rows for sheet, rows in parser.sheets.items() if rows}
    if not sheets:
        raise InputError("it is HTML or XML without a table. Open it in Excel and save it as .xlsx, or export CSV.")
    return [Grid("Excel XML" if sheet else name, text_cells(rows), sheet=sheet) for sheet, rows in sheets.items()]


class _Tables(HTMLParser):
    """Collects rows of cell texts. End tags may be missing, and a cell that spans rows is repeated in each."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        self.sheets = {"": self.rows}
        self.cell: list[str] | None = None
        self.spans = (1, 1)
        self.from_above: dict[int, tuple[int, str]] = {}
        self.inner_tables = 0
        self.unseen = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        tag, given = tag.removeprefix("ss:"), {name.removeprefix("ss:"): value or "" for name, value in attrs}
        if tag in _UNSEEN:
            self.unseen = True
        elif tag == "table" and self.cell is not None and any(self.rows[-1]):
            self.inner_tables += 1
        elif self.cell is not None and (tag in _BREAKS or self.inner_tables):
            self.cell.append("\v" if tag in _BREAKS else " ")
        elif tag == "worksheet":
            self.rows = self.sheets.setdefault(given.get("name", ""), [])
        elif tag in _ROWS:
            self._end_cell()
            self.rows.append([])
            self._take_from_above()
        elif tag in _CELLS and self.rows:
            self._start_cell(given)

    def handle_endtag(self, tag: str) -> None:
        tag = tag.removeprefix("ss:")
        if tag in _UNSEEN:
            self.unseen = False
        elif self.inner_tables:
            self.inner_tables -= tag == "table"
        elif tag in (*_CELLS, *_ROWS, "table"):
            self._end_cell()

    def handle_data(self, data: str) -> None:
        if self.cell is not None and not self.unseen:
            self.cell.append(data)

    def close(self) -> None:
        super().close()
        self._end_cell()

    def _start_cell(self, given: dict[str, str]) -> None:
        def number(name: str, default: int) -> int:
            return min(int(given[name]), MAX_COLUMNS) if given.get(name, "").isdecimal() else default

        self._end_cell()
        self.rows[-1] += [""] * (number("index", 0) - 1 - len(self.rows[-1]))
        self.spans = number("rowspan", number("mergedown", 0) + 1), number("colspan", number("mergeacross", 0) + 1)
        self.cell = []

    def _end_cell(self) -> None:
        if self.cell is None:
            return
        text = "\n".join(" ".join(line.split()) for line in "".join(self.cell).split("\v")).strip()
        (down, across), row = self.spans, self.rows[-1]
        if down > 1:
            self.from_above[len(row)] = len(self.rows) + down - 1, text
        row += [text] + [""] * (across - 1)
        self.cell = None
        self._take_from_above()

    def _take_from_above(self) -> None:
        row = self.rows[-1]
        while (above := self.from_above.get(len(row))) and len(self.rows) <= above[0]:
            row.append(above[1])
