"""The rows of a printed list that are no records: repeated headers and titles, totals, page numbers."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recommender.logs.cells import map_distinct
from recommender.logs.vocabulary import TITLES, count_titles, key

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


def find_furniture(text: pd.DataFrame, widths: pd.Series, header: int) -> pd.Series:
    """Which rows below the header are no records. `widths` counts the filled cells of each row."""
    position = pd.Series(np.arange(len(text)), index=text.index)
    columns = widths.iloc[max(header, 0)]
    narrow = (widths > 0) & (widths <= max(min(2, columns - 1), columns // 3))
    above, last = (widths > 0) & (position < header), position == position[widths > 0].max()
    lines = _lines(text[narrow | above | last])
    wording = lines.str.replace(r"[\d ]", "", regex=True)
    titles = wording[above[lines.index] & wording.str.contains("[a-zA-Z]")]
    remarks = _says(lines, _TOTAL) | (narrow[lines.index] & _says(lines, "|".join(_REMARKS)))
    found = (remarks & ~lines.index.isin(_records_among(text, lines.index[remarks], header))) | wording.isin(titles)
    found = found.reindex(text.index, fill_value=False) | _closing_remarks(text, widths, position, header)
    return (found | _repeats_header(text, header)) & (position > header)


def find_misplaced(text: pd.DataFrame, header: int) -> list[int]:
    """The rows above the header that look like records, as after sorting a sheet along with its header."""
    above = text.iloc[: max(header, 0)]
    rows = above.loc[_records_among(text, above.index, header)]
    labelled = [count_titles(row) > 1 or any(cell.endswith(":") for cell in row) for row in rows.to_numpy()]
    return [row for row, is_label in zip(rows.index, labelled, strict=True) if not is_label]


def _records_among(text: pd.DataFrame, rows: pd.Index, header: int) -> pd.Index:
    """The rows with a date under the title of one and with words under the title of a text, whatever those say."""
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
    """Files that were pasted together repeat the byte-order mark too."""
    titles, rows = text.iloc[max(header, 0)].str.strip(), np.arange(len(text) if header >= 0 else 0)
    for place, title in titles[titles != ""].items():
        rows = rows[text[place].iloc[rows].str.strip(' \t\ufeff"') == title]
    return pd.Series(text.index.isin(text.index[rows]), index=text.index)


def _closing_remarks(text: pd.DataFrame, widths: pd.Series, position: pd.Series, header: int) -> pd.Series:
    """Lone cells in the first column after the last record and an empty row, such as a disclaimer.

    Records that were pasted there with another separator are lone cells too, but have it right after a number.
    """
    end = position[widths > 1].max()
    gap = position[(position > end) & (widths == 0)].min()
    first = (text.iloc[max(header, 0)] != "").idxmax()
    cells = text[first][position > gap]
    remarks = cells.str.contains("[a-zA-Z]") & ~cells.str.contains(r"\d[,;\t|][^\s\d]")
    return remarks.reindex(text.index, fill_value=False)
