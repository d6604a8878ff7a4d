"""The rows of a printed list that are no records: repeated headers and titles, totals, page numbers."""

import operator
import re
from functools import reduce

import numpy as np
import pandas as pd

from recommender.logs.cells import map_distinct

_LONGEST = 200
_ROWS = "rows?|records?|entries|items|zeilen|einträge|datensätze|sätze|treffer|meldungen|aufträge"
_SUM = "(?:grand )?total|sum|summe|gesamt(?:summe|ergebnis)?|insgesamt|anzahl|count|number of"
_TOTAL = rf"(?:{_SUM}|{_ROWS})[ :]*(?:{_ROWS})?[\d .,:]*(?:{_ROWS})?"
_REMARKS = (
    _TOTAL,
    rf"[\d.,]+ (?:{_ROWS})\b.*",
    r"(?:page|seite|kw|week):? ?\d+(?: ?(?:of|von|/) ?\d+)?",
    r"(?:[tdmjyhs]{2,4}\W+)+[tdmjyhs]{2,4}",  # a hint such as hh:mm
    r"(?:end of|ende de[rs]) (?:list|report|file|data|bericht)\w*",
    r"(?:exported|generated|printed|exportiert|gedruckt|erstellt)(?:(?: on| at| am)?:? \d| by| von).*",
)


def find_furniture(text: pd.DataFrame, widths: pd.Series, header: int) -> pd.Series:
    """Which rows below the header are no records. `widths` counts the filled cells of each row."""
    position = pd.Series(np.arange(len(text)), index=text.index)
    columns = widths.iloc[max(header, 0)]
    narrow = (widths > 0) & (widths <= max(min(2, columns - 1), columns // 3))
    above, last = (widths > 0) & (position < header), position == position[widths > 0].max()
    lines = _lines(text[narrow | above | last])
    wording = lines.str.replace(r"[\d ]", "", regex=True)
    titles = wording[above[lines.index] & wording.str.contains("[a-zA-Z]")]
    found = _says(lines, _TOTAL) | (narrow[lines.index] & _says(lines, "|".join(_REMARKS))) | wording.isin(titles)
    found = found.reindex(text.index, fill_value=False) | _closing_remarks(text, widths, position, header)
    return (found | _repeats_header(text, header)) & (position > header)


def _lines(text: pd.DataFrame) -> pd.Series:
    joined = reduce(operator.add, (column + " " for _, column in text.items()))
    return joined.str.replace(r"\s+", " ", regex=True).str.strip()


def _says(lines: pd.Series, pattern: str) -> pd.Series:
    whole = re.compile(rf"\W*(?:{pattern})\W*", re.IGNORECASE)
    return map_distinct(lines, lambda line: len(line) < _LONGEST and whole.fullmatch(line) is not None, "bool")


def _repeats_header(text: pd.DataFrame, header: int) -> pd.Series:
    """Files that were pasted together repeat the byte-order mark too."""
    titles, rows = text.iloc[max(header, 0)].str.strip(), text if header >= 0 else text[:0]
    for place, title in titles[titles != ""].items():
        rows = rows[rows[place].str.strip(' \t\ufeff"') == title]
    return pd.Series(text.index.isin(rows.index), index=text.index)


def _closing_remarks(text: pd.DataFrame, widths: pd.Series, position: pd.Series, header: int) -> pd.Series:
    """Lone cells in the first column after the last record and an empty row, such as a disclaimer."""
    end = position[widths > 1].max()
    gap = position[(position > end) & (widths == 0)].min()
    first = (text.iloc[max(header, 0)] != "").idxmax()
    return (position > gap) & text[first][position > gap].str.contains("[a-zA-Z]").reindex(text.index, fill_value=False)
