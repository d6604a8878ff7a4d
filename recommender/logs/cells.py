"""Converts cells of any type to text, cleans that text of export artefacts, and escapes formulas."""

import datetime as dt
import html
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# "NA" is missing on purpose: it is a plant, a region and a code.
_PLACEHOLDER = r"(?i:-+|[–—?]|#?n/a|n\.a\.|k\.a\.|#nv|null|none|nan|nat|<na>|\\N|\((?:null|empty|leer)\))"

ROUNDED_ID = r"\d(?:[.,]\d+)?E\+\d\d$"
"""What Excel makes of a long number. Many records share it, so it is no id."""

_INVISIBLE = "\x1b\\[[0-9;]*m|_x000[dD]_|[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\u200e\u200f\ufeff]"
_ODD_SPACE = "[\u00a0\u2007\u2009\u202f\u3000]"
_TAGS = "a|b|br|div|em|font|h[1-6]|html|body|i|img|li|ol|p|pre|span|strong|sub|sup|table|tbody|td|th|tr|u|ul"
_TAG = rf"</?(?:{_TAGS})(?:[\s\xa0]+[a-z-]+=[^<>]*|[\s\xa0]*/?)>"
_MARKUP = re.compile(rf"(?is)<!--(?:(?!-->|<!--).)*+-->|{_TAG}")
_DEEPEST_ESCAPING = 5
_ENTITY = r"&(?:[a-zA-Z]{2,8}|#\d{2,6}|#x[0-9a-fA-F]{2,5});"

# A spreadsheet computes a cell that starts like this, unless it is a plain number or only dashes.
_FORMULA = r"'*[=+\-@\t\r]"
_HARMLESS = r"'*(?:[+-]\d[\d.,]*|-+|\+)"


def as_text(column: pd.Series) -> pd.Series:
    """Convert a column of any type to text, blank where missing. The number 12.0 is `12`, and times are ISO 8601."""
    if isinstance(column.dtype, pd.StringDtype) or column.dtype.kind == "M":
        return column.astype("str").fillna("")
    if column.dtype.kind in "iu" and not isinstance(column.dtype, pd.SparseDtype):
        return pd.Series(pc.cast(pa.array(column), pa.string()), index=column.index, dtype="str").fillna("")
    cells = column.astype(object).where(column.notna(), "")
    return pd.Series([cell_text(cell) for cell in cells], index=column.index, dtype="str")


def cell_text(cell: Any) -> str:
    """Convert one cell of any type to text."""
    match cell:
        case str():
            return cell if cell.isascii() else cell.encode("utf-8", "replace").decode()
        case None:
            return ""
        case bytes():
            return cell.decode("utf-8", "replace")
        case float() if cell.is_integer():
            return str(int(cell))
        case dt.timedelta():
            minutes, seconds = divmod(round(cell.total_seconds()), 60)
            return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        case np.ndarray():
            return cell_text(cell.tolist())
        case dict() | list():
            with suppress(TypeError):
                return cell_text(json.dumps(cell, ensure_ascii=False, default=str))
    return str(cell)


def unique_titles(labels: Iterable[Hashable]) -> list[str]:
    """Return a distinct title for each column: `Description`, `Description (2)`, `Column 3`."""
    written = [cell_text(label) for label in labels]
    reserved, counts = set(written), Counter[str]()
    titles: dict[str, None] = {}
    for place, title in enumerate(written, start=1):
        stem = name = title if title.strip() else f"Column {place}"
        while name in titles or (name != title and name in reserved):
            counts[stem] += 1
            name = f"{stem} ({counts[stem] + 1})"
        titles[name] = None
    return list(titles)


def blank(index: pd.Index, value: str = "") -> pd.Series:
    """Return a text column of one value. An empty one is all zeros, which take no memory until they are written."""
    if value:
        return pd.Series(pa.repeat(value, len(index)), index=index, dtype="str")
    offsets, nothing = pa.py_buffer(np.zeros(len(index) + 1, np.int64)), pa.py_buffer(b"")
    return pd.Series(pa.LargeStringArray.from_buffers(len(index), offsets, nothing), index=index, dtype="str")


def map_distinct(column: pd.Series, function: Callable[[str], Any], dtype: str = "str") -> pd.Series:
    """Apply a function once to each distinct value."""
    codes, values = pd.factorize(column)
    mapped = pd.Series([function(value) for value in values.tolist()], dtype=dtype)
    return mapped.take(codes).set_axis(column.index)


def contains(text: pd.Series, pattern: str) -> pd.Series:
    """Return which cells match a pattern, in linear time. pandas hands many to Python's backtracking engine."""
    found = pc.match_substring_regex(pa.array(text), pattern)
    return pd.Series(found.to_numpy(zero_copy_only=False), index=text.index, dtype=bool)


def tidy(text: pd.Series) -> pd.Series:
    """Normalise accents and spaces, and remove control characters and the apostrophe before a formula."""
    unusual = text.str.contains(r"[^\n -~¡-¬®-ÿ]|_x000|^'")
    if unusual.any():
        text = text.mask(unusual, map_distinct(text[unusual], _tidy))
    return text.str.strip()


def _tidy(text: str) -> str:
    text = re.sub(_ODD_SPACE, " ", re.sub(_INVISIBLE, "", text))
    return unicodedata.normalize("NFC", re.sub(r"^'+(?=[=+\-@])", "", re.sub("\r\n?", "\n", text)))


def prose(text: pd.Series) -> pd.Series:
    """Return what a person wrote, without the HTML of a rich-text editor."""
    marked = contains(text, f"(?is)<!--.*-->|{_TAG}|{_ENTITY}")
    if marked.any():
        text = text.mask(marked, map_distinct(text[marked], _without_markup))
    return tidy(text)


def _without_markup(text: str) -> str:
    """Remove HTML tags and entities, repeatedly, since some exports escape their HTML once more."""
    for _ in range(_DEEPEST_ESCAPING):
        before, text = text, re.sub(_ENTITY, lambda entity: html.unescape(entity[0]), _MARKUP.sub(" ", text))
        if text == before:
            break
    return " ".join(text.split())


def identifiers(text: pd.Series) -> pd.Series:
    """Return ids as written, except that `.0` is removed where a program turned a whole column of 12 into 12.0."""
    text = tidy(text)
    dotted = text[text.str.contains(".", regex=False)]
    return text.str.removesuffix(".0") if len(dotted) and dotted.str.fullmatch(r"\d+\.0").all() else text


def without_placeholders(text: pd.Series) -> pd.Series:
    """Blank the cells that only say that they are empty, such as `n/a` or `-`."""
    found = text.str.fullmatch(_PLACEHOLDER)
    return text.mask(found, "") if found.any() else text


def unpadded(ids: pd.Series) -> pd.Series:
    """Strip from numeric ids the leading zeros that one export writes and the next leaves out."""
    return ids.mask(ids.str.fullmatch(r"0\d+"), ids.str.slice(stop=-1).str.lstrip("0") + ids.str.slice(-1))


def escape_formulas(text: pd.Series) -> pd.Series:
    """Put an apostrophe before the cells that a spreadsheet would compute."""
    risky = text.str.match(_FORMULA)
    return text.mask(risky & ~text.str.fullmatch(_HARMLESS), "'" + text) if risky.any() else text


def restore_formulas(text: pd.Series) -> pd.Series:
    """Remove the apostrophes that `escape_formulas` adds, and the `="..."` by which others keep leading zeros."""
    if (wrapped := text.str.fullmatch('="[^"]*"')).any():
        text = text.mask(wrapped, text.str.slice(2, -1))
    escaped = text.str.match("'" + _FORMULA)
    return text.mask(escaped & ~text.str.fullmatch(_HARMLESS), text.str.slice(1)) if escaped.any() else text
