"""The "Excel" files that are really HTML, MHTML or the XML of Excel 2003."""

import email
import html
import re

from index.messages import Message
from recommender.errors import InputError
from recommender.logs.formats.decoding import decode
from recommender.logs.formats.grid import Grid, check_shape, check_size, text_cells

_ROWS, _CELLS = ("tr", "row"), ("td", "th", "cell")
_BREAKS = ("br", "p", "div", "li")
_SAVE_AGAIN = Message("Open it in Excel and save it as .xlsx, or export CSV.")
_WIDEST_SPAN = 1000
"""As in a browser. Pages give a title a span such as 9999 to have it fill its row."""

# `html.parser` takes quadratic time on what is left open, and drops the rows after it. Here nothing reaches past the
# next opening of its kind, and what is not closed by then is text. So only the attributes of a row or cell may hold
# tags, as a tooltip does.
_TOKEN = re.compile(
    r"""<(?:
        !--(?:(?!-->|<!--).)*+-->
      | !\[CDATA\[(?P<literal>(?:(?!]]>|<!\[CDATA\[).)*+)]]>
      | (?:ss:)?(?P<unseen>style|script|comment)\b(?:(?!</?(?:ss:)?(?P=unseen)\b).)*+</(?:ss:)?(?P=unseen)\s*+>
      | [!?][^<>]*+>
      | (?P<end>/?)(?:ss:)?(?P<tag>(?P<tabular>t[rdh](?=\s))|[a-z][\w:.-]*+)
        (?P<attributes>(?:
            ="(?:[^"<]|<(?!(?(tabular)/?t[rdh]\b|[a-z/])))*+"
          | ='(?:[^'<]|<(?!(?(tabular)/?t[rdh]\b|[a-z/])))*+'
          | [^<>]
        )*+)>
    )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""(?:ss:)?([\w:-]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s/]++))?""")


def read_mhtml(data: bytes) -> list[Grid]:
    """Read the tables in the HTML parts of a web archive."""
    try:
        parts = [part for part in email.message_from_bytes(data).walk() if part.get_content_type() == "text/html"]
        contents = [part.get_payload(decode=True) for part in parts]
    except (RecursionError, TypeError, ValueError):
        raise InputError("it is a damaged web archive. {remedy}", remedy=_SAVE_AGAIN) from None
    pages = [decode(content)[0] for content in contents if isinstance(content, bytes)]
    return read_markup("".join(pages), "MHTML")


def read_markup(text: str, name: str = "HTML") -> list[Grid]:
    """Read all rows of HTML as one grid, since SAP starts a table for each page. XML gives a grid for each sheet."""
    tables, done = _Tables(), 0
    for token in _TOKEN.finditer(text):
        if tables.cell is not None:
            tables.cell += _unescaped(text[done : token.start()]), token["literal"] or ""
        if token["end"]:
            tables.end(token["tag"].lower())
        elif token["tag"]:
            tables.start(token["tag"].lower(), token["attributes"])
        done = token.end()
    if tables.cell is not None:
        raise InputError(
            "it ends inside row {count}, so it is cut off or misses a tag. Export it again.", count=len(tables.rows)
        )
    sheets = {sheet: rows for sheet, rows in tables.sheets.items() if rows}
    if not sheets:
        raise InputError("it is HTML or XML without a table. {remedy}", remedy=_SAVE_AGAIN)
    return [Grid("Excel XML" if sheet else name, text_cells(rows), sheet=sheet) for sheet, rows in sheets.items()]


def _unescaped(text: str) -> str:
    """Replace HTML entities, except for very long numbers: `html.unescape` raises on thousands of digits."""
    return html.unescape(re.sub(r"&(?=#\d{10})", "&amp;", text)) if "&" in text else text


def _values(attributes: str) -> dict[str, str]:
    return {name.lower(): _unescaped(value.strip("\"'")) for name, value in _ATTRIBUTE.findall(attributes)}


class _Tables:
    """Collects rows of cell texts. End tags may be missing, and a cell that spans rows is repeated in each."""

    def __init__(self) -> None:
        self.rows: list[list[str]] = []
        self.sheets = {"": self.rows}
        self.cell: list[str] | None = None
        self.spans = (1, 1)
        self.from_above: dict[int, tuple[int, str]] = {}
        self.inner_tables = self.repeated = 0
        self.rowless = 0
        """The inner tables that have no row yet. If the cell ends first, they were only its text."""

    def start(self, tag: str, attributes: str) -> None:
        if tag == "table" and self.cell is not None and any(self.rows[-1]):
            self.inner_tables += 1
            self.rowless += 1
        elif self.cell is not None and (tag in _BREAKS or self.inner_tables):
            self.rowless = 0 if tag in _ROWS + _CELLS else self.rowless
            self.cell.append("\v" if tag in _BREAKS else " ")
        elif tag == "worksheet":
            self._end_cell()
            self.rows, self.from_above = self.sheets.setdefault(_values(attributes).get("name", ""), []), {}
        elif tag in _ROWS:
            self._end_cell()
            self.rows.append([])
            self._take_from_above()
        elif tag in _CELLS and self.rows:
            self._start_cell(_values(attributes))
            if attributes.endswith("/"):
                self._end_cell()

    def end(self, tag: str) -> None:
        if tag in _CELLS:
            self.inner_tables, self.rowless = self.inner_tables - self.rowless, 0
        if self.inner_tables:
            if tag == "table":
                self.inner_tables, self.rowless = self.inner_tables - 1, max(self.rowless - 1, 0)
        elif tag in (*_CELLS, *_ROWS, "table", "body", "html"):
            self._end_cell()

    def _start_cell(self, given: dict[str, str]) -> None:
        def number(name: str, default: int) -> int:
            return int(given[name]) if re.fullmatch(r"\d{1,6}", given.get(name, "")) else default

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
        row += [text] + [""] * (min(across, _WIDEST_SPAN) - 1)
        self.cell = None
        self._take_from_above()

    def _take_from_above(self) -> None:
        row = self.rows[-1]
        while (above := self.from_above.get(len(row))) and len(self.rows) <= above[0]:
            row.append(above[1])
            self.repeated += len(above[1])
        check_shape(len(self.rows), len(row))
        check_size(self.repeated)
