"""One table of an input, with its header found and its titles, rules, page breaks and footers removed."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from index.messages import Message
from recommender.logs.cells import as_text, blank, contains, map_distinct, unique_titles
from recommender.logs.formats import Grid
from recommender.logs.vocabulary import TITLES, count_titles, fold, key
from recommender.memory import release_unused

DATE = re.compile(r"\s*(?:\d{1,4}[./-]\d\d?[./-]\d\d|\d\d?[. -]+[^\W\d]{3,9}[. -]+\d\d)")

_LONGEST = 200
_ROWS = "rows?|records?|entries|items|zeilen|einträge|datensätze|sätze|treffer|meldungen|aufträge"
_SUM = "(?:grand )?total|sum|summe|gesamt(?:summe|ergebnis)?|insgesamt|anzahl|count|number of"
_TOTAL = rf"(?:{_SUM}|{_ROWS})[ :]*+(?:{_ROWS})?[\d .,:]*+(?:{_ROWS})?"
_REMARKS = (
    _TOTAL,
    rf"[\d.,]+ (?:{_ROWS})\b.*",
    r"(?:page|seite|kw|week):? ?\d+(?: ?(?:of|von|/) ?\d+)?",
    r"(?:[tdmjyhs]{2,4}\W+)+[tdmjyhs]{2,4}",  # a hint such as hh:mm
    r"(?:end of|ende de[rs]) (?:list|report|file|data|bericht)\w*",
    r"(?:exported|generated|printed|exportiert|gedruckt|erstellt)(?:(?: on| at| am)?:? \d| by| von).*",
)


def find_boilerplate(text: pd.DataFrame, widths: pd.Series, header: int) -> pd.Series:
    """Return which rows below the header are boilerplate, not records. `widths` counts each row's filled cells."""
    position = pd.Series(np.arange(len(text)), index=text.index)
    columns = widths.iloc[max(header, 0)]
    narrow = (widths > 0) & (widths <= max(min(2, columns - 1), columns // 3))
    above, last = (widths > 0) & (position < header), position == position[widths > 0].max()
    lines = _lines(text[narrow | above | last])
    wording = lines.str.replace(r"[\d ]", "", regex=True)
    titles = wording[above[lines.index] & wording.str.contains("[a-zA-Z]")]
    remarks = _says(lines, _TOTAL) | (narrow[lines.index] & _says(lines, "|".join(_REMARKS)))
    set_apart = (narrow & last & (widths.shift() == 0))[lines.index]
    remarks |= set_apart & _says(lines, rf"(?:{_SUM})\b.*")
    found = (remarks & ~lines.index.isin(_records_among(text, lines.index[remarks], header))) | wording.isin(titles)
    found = found.reindex(text.index, fill_value=False) | _closing_remarks(text, widths, position, header)
    return (found | _repeats_header(text, header)) & (position > header)


def find_misplaced(text: pd.DataFrame, header: int) -> list[int]:
    """Return the rows above the header that look like records, as after sorting a sheet along with its header."""
    above = text.iloc[: max(header, 0)]
    rows = above.loc[_records_among(text, above.index, header)]
    labelled = [count_titles(row) > 1 or any(cell.endswith(":") for cell in row) for row in rows.to_numpy()]
    return [row for row, is_label in zip(rows.index, labelled, strict=True) if not is_label]


def _records_among(text: pd.DataFrame, rows: pd.Index, header: int) -> pd.Index:
    """Return those of `rows` that have a date in a date column and any words at all in a text column."""
    if rows.empty:
        return rows
    titles = text.iloc[max(header, 0)].map(key)
    dates, texts = (text.loc[rows, titles.isin([field, *TITLES[field]])].to_numpy() for field in ("datetime", "text"))
    return rows[[any(map(DATE.match, date)) and any(words) for date, words in zip(dates, texts, strict=True)]]


def _lines(text: pd.DataFrame) -> pd.Series:
    columns = (pa.array(column, pa.large_string()) for _, column in text.items())
    joined = pd.Series(pc.binary_join_element_wise(*columns, pa.scalar(" ", pa.large_string())), text.index, "str")
    return joined.str.replace(r"\s+", " ", regex=True).str.strip()


def _says(lines: pd.Series, pattern: str) -> pd.Series:
    whole = re.compile(rf"\W*(?:{pattern})\W*", re.IGNORECASE)
    return map_distinct(lines, lambda line: len(line) < _LONGEST and whole.fullmatch(line) is not None, "bool")


def _repeats_header(text: pd.DataFrame, header: int) -> pd.Series:
    """Return which rows repeat the header. Files that were pasted together repeat the byte-order mark too."""
    titles, rows = text.iloc[max(header, 0)].str.strip(), np.arange(len(text) if header >= 0 else 0)
    for place, title in titles[titles != ""].items():
        rows = rows[text[place].iloc[rows].str.strip(' \t\ufeff"') == title]
    return pd.Series(text.index.isin(text.index[rows]), index=text.index)


def _closing_remarks(text: pd.DataFrame, widths: pd.Series, position: pd.Series, header: int) -> pd.Series:
    """Return which rows are lone first-column cells after the last record and an empty row, such as a disclaimer.

    Records that were pasted there with another separator are lone cells too, but have it right after a number.
    """
    end = position[widths > 1].max()
    gap = position[(position > end) & (widths == 0)].min()
    first = (text.iloc[max(header, 0)] != "").idxmax()
    cells = text[first][position > gap]
    remarks = cells.str.contains("[a-zA-Z]") & ~cells.str.contains(r"\d[,;\t|][^\s\d]")
    return remarks.reindex(text.index, fill_value=False)


HEADER_SEARCH_ROWS = 60

_CONTENT = r"[\pL\pN]"
"""A letter or digit, which blanks and the dashes of a rule lack."""


@dataclass(frozen=True)
class Sheet:
    """A table under distinct text titles, indexed by the row numbers that its user sees."""

    file: str
    grid: Grid
    table: pd.DataFrame
    titles: dict[str, Hashable]
    """The titles as written, where they differ from the table's."""
    surplus: list[str] = field(default_factory=list)
    """Columns beyond the end of the header, which only an unquoted separator fills."""
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    header: int = 0
    """The number of the row with the titles, or 0 if there is none."""
    owners: pd.DataFrame | None = None
    """`places`, where the rows are copies of those on other sheets."""

    @property
    def places(self) -> pd.DataFrame:
        """For each row, the `sheet`, the `header` and the `row` where it is kept."""
        rows = self.table.index
        own = {"sheet": blank(rows, self.grid.title), "header": self.header, "row": rows}
        return pd.DataFrame(own, rows) if self.owners is None else self.owners

    @property
    def name(self) -> str:
        return Message("{file}, sheet {sheet}", file=self.file, sheet=self.grid.sheet) if self.grid.sheet else self.file


def to_sheet(file: str, grid: Grid, expected: Iterable[str] = ()) -> Sheet:
    """Extract the table from a grid. `expected` are titles that the user named, which help to find the header."""
    release_unused()  # Arrow would keep what making the grid took.
    if grid.titled or grid.cells.empty:
        return Sheet(file, grid, *_titled(grid.cells, list(grid.cells.columns)))
    text = pd.DataFrame({place: as_text(column) for place, column in grid.cells.items()})
    filled = pd.DataFrame({place: contains(column, _CONTENT) for place, column in text.items()})
    header = _header_row(text.head(HEADER_SEARCH_ROWS), filled, {fold(title) for title in expected})
    labels = text.iloc[header].tolist() if header >= 0 else [""] * text.shape[1]
    boilerplate = find_boilerplate(text, filled.sum(axis="columns"), header)
    keep = filled.any(axis="columns") & ~boilerplate & (np.arange(len(text)) > header)
    used = [place for place, label in enumerate(labels) if label.strip() or (text[place][keep].str.strip() != "").any()]
    table, titles = _titled(grid.cells.loc[keep, used].fillna(""), [labels[place] for place in used])
    beyond = grid.cells.iloc[header, used].isna() & (header >= 0)
    notes = [f"The header is in row {text.index[header]}."] if header > 0 else []
    if boilerplate.any():
        notes.append(f"Left out as titles or footers: row {', '.join(map(str, text.index[boilerplate][:20]))}.")
    doubts = []
    if misplaced := find_misplaced(text, header):
        doubts.append(
            Message("row {rows} was left out, since the header is below it. Put the header on top.", rows=misplaced)
        )
    surplus, row = list(table.columns[beyond.to_numpy()]), int(text.index[header]) * (header >= 0)
    return Sheet(file, grid, table, titles, surplus, tuple(notes), tuple(doubts), row)


def _titled(cells: pd.DataFrame, labels: list[Hashable]) -> tuple[pd.DataFrame, dict[str, Hashable]]:
    titles = unique_titles(labels)
    renamed = {title: label for title, label in zip(titles, labels, strict=True) if title != label}
    return cells.set_axis(pd.Index(titles, dtype="str"), axis="columns"), renamed


def _header_row(head: pd.DataFrame, filled: pd.DataFrame, expected: set[str]) -> int:
    """Return the position of the row with the most known titles, else of the first wide row, or -1 if that is data."""
    rows: list[list[str]] = head.to_numpy().tolist()
    widths = filled.head(len(rows)).sum(axis="columns").tolist()
    dated = [any(map(DATE.match, row)) for row in rows]
    known = [
        0 if is_dated else count_titles(row) + len((expected - {""}) & set(map(fold, row)))
        for row, is_dated in zip(rows, dated, strict=True)
    ]
    first = next(place for place, width in enumerate(widths) if width >= max(widths) * 2 / 3)
    best = known.index(max(known))
    # The filters above a report have known titles too, but are narrower than a header that stands over dates.
    is_filter = best < first and not dated[first] and any(dated[first:]) and 2 * widths[best] <= widths[first]
    if max(known) > 1 and not is_filter:
        return best
    return -1 if dated[first] else first
