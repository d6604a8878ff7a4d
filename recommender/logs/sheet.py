"""One table of an input, with its header found and its titles, rules, page breaks and footers removed."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from recommender.logs.cells import as_text, contains, unique_titles
from recommender.logs.formats import Grid
from recommender.logs.furniture import DATE, find_furniture, find_misplaced
from recommender.logs.vocabulary import count_titles, fold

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

    @property
    def name(self) -> str:
        return f"{self.file}, sheet {self.grid.sheet}" if self.grid.sheet else self.file


def to_sheet(file: str, grid: Grid, expected: Iterable[str] = ()) -> Sheet:
    """The table in a grid. `expected` are titles that the user named, which help to find the header."""
    pa.default_memory_pool().release_unused()  # Arrow would keep what making the grid took.
    if grid.titled or grid.cells.empty:
        return Sheet(file, grid, *_titled(grid.cells, list(grid.cells.columns)))
    text = pd.DataFrame({place: as_text(column) for place, column in grid.cells.items()})
    filled = pd.DataFrame({place: contains(column, _CONTENT) for place, column in text.items()})
    header = _header_row(text.head(HEADER_SEARCH_ROWS), filled, {fold(title) for title in expected})
    labels = text.iloc[header].tolist() if header >= 0 else [""] * text.shape[1]
    furniture = find_furniture(text, filled.sum(axis="columns"), header)
    keep = filled.any(axis="columns") & ~furniture & (np.arange(len(text)) > header)
    used = [place for place, label in enumerate(labels) if label.strip() or (text[place][keep].str.strip() != "").any()]
    table, titles = _titled(grid.cells.loc[keep, used].fillna(""), [labels[place] for place in used])
    beyond = grid.cells.iloc[header, used].isna() & (header >= 0)
    notes = [f"The header is in row {text.index[header]}."] if header > 0 else []
    if furniture.any():
        notes.append(f"Left out as titles or footers: row {', '.join(map(str, text.index[furniture][:20]))}.")
    doubts = []
    if misplaced := ", ".join(map(str, find_misplaced(text, header))):
        doubts.append(f"row {misplaced} was left out, since the header is below it. Put the header on top.")
    return Sheet(file, grid, table, titles, list(table.columns[beyond.to_numpy()]), tuple(notes), tuple(doubts))


def _titled(cells: pd.DataFrame, labels: list[Hashable]) -> tuple[pd.DataFrame, dict[str, Hashable]]:
    titles = unique_titles(labels)
    renamed = {title: label for title, label in zip(titles, labels, strict=True) if title != label}
    return cells.set_axis(pd.Index(titles, dtype="str"), axis="columns"), renamed


def _header_row(head: pd.DataFrame, filled: pd.DataFrame, expected: set[str]) -> int:
    """The position of the row with the most known titles, or else of the first wide row. -1 if that is data."""
    rows: list[list[str]] = head.to_numpy().tolist()
    widths = filled.head(len(rows)).sum(axis="columns").tolist()
    dated = [any(map(DATE.match, row)) for row in rows]
    known = [
        0 if is_dated else count_titles(row) + len((expected - {""}) & set(map(fold, row)))
        for row, is_dated in zip(rows, dated, strict=True)
    ]
    if max(known) > 1:
        return known.index(max(known))
    first = next(place for place, width in enumerate(widths) if width >= max(widths) * 2 / 3)
    return -1 if dated[first] else first
