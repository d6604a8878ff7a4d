"""What the values of a column look like: times, prose, codes, or a handful of status words."""

from collections.abc import Container
from functools import cached_property

import numpy as np
import pandas as pd

from recommender.logs.cells import as_text, contains, prose, without_placeholders
from recommender.logs.dates import date_text, has_clock, looks_like_date
from recommender.logs.log import keys
from recommender.logs.vocabulary import STATUS_WORDS, fold

SAMPLE = 1_000
"""Rows, spread over the table, by which a column is judged."""
HANDFUL = 8

_CLOCK = r"\d\d?[:.]\d\d(?:[:.]\d\d)?(?: ?(?:uhr|h|[ap]m))?"


class Column:
    def __init__(self, cells: pd.Series) -> None:
        self._cells = cells

    @cached_property
    def values(self) -> pd.Series:
        """All cells as text, without blanks and placeholders."""
        return _written(self._cells)

    @cached_property
    def sample(self) -> pd.Series:
        count = len(self._cells)
        return _written(self._cells.iloc[np.linspace(0, count - 1, min(count, SAMPLE)).astype(int)]).str[:500]

    @property
    def filled(self) -> float:
        return len(self.sample) / max(min(len(self._cells), SAMPLE), 1)

    @cached_property
    def variety(self) -> float:
        """From 0, where one value is repeated, to 1, where all differ."""
        return (self.sample.nunique() - 1) / (len(self.sample) - 1) if len(self.sample) > 1 else len(self.sample)

    @cached_property
    def words(self) -> float:
        """The mean number of words in a value."""
        return float(prose(self.sample).str.count(r"[^\s\d_./-]{2,}").mean()) if len(self.sample) else 0.0

    @property
    def examples(self) -> list[str]:
        return self.sample.drop_duplicates().head(2).str[:40].tolist()

    @cached_property
    def is_prose(self) -> bool:
        """Whether people wrote it freely: it has several words, and they vary."""
        spaced = self.share(r"[^{\[].*\pL{2}.*\s.*\pL.*") > 0.5
        return spaced and self.variety > 0.05 and not (self.is_status or self.is_dated)

    @cached_property
    def is_status(self) -> bool:
        """Whether it is picked from a short list."""
        distinct = self.sample.nunique()
        handful = 0 < distinct <= HANDFUL and len(self.sample) >= 3 * distinct and self.words <= 3
        return handful or (distinct > 0 and self.is_among(STATUS_WORDS))

    @cached_property
    def is_dated(self) -> bool:
        dates = date_text(self.sample.iloc[:: len(self.sample) // 50 + 1])
        return sum(map(looks_like_date, dates)) > 0.7 * (dates != "").sum()

    @property
    def is_number(self) -> bool:
        return self.share(r"\d+(?:[.,]\d{3})*(?:[.,]\d+)?") > 0.5

    @property
    def is_hierarchy(self) -> bool:
        """Whether it holds codes of three levels or more, such as `K1-B02-P3`."""
        return self.share(r"[=+]?\pL[\pL\d]*(?:[-./_][\pL\d]+){2,}") > 0.6

    @property
    def is_key(self) -> bool:
        """Whether it has a number or a code for nearly every row, and never the same one twice."""
        coded = self.share(r"(?:\pL{1,12} )?[^\s,]*\d[^\s,]*") > 0.9 and self.share(r"\d+\.\d{1,2}|.*:.*") < 0.1
        return coded and self.filled > 0.5 and self.values.is_unique and (self.is_number or not self.is_dated)

    @property
    def is_words(self) -> bool:
        """Whether it is no flag, as SAP's `Long text` is, and holds no numbers or dates."""
        return self.share(r"[xjny]|[\d .,:/+-]+|ja|nein|yes|no|true|false") < 0.9

    @property
    def is_sentences(self) -> bool:
        return self.share(r".*[a-z]{3}.* .*[a-z]{2}.*") > 0.5

    @property
    def may_be_dates(self) -> bool:
        """Whether most values are not clock times, durations or names. Unreadable ones are then bad rows."""
        return self.share(_CLOCK + r"|\D*|\d{1,4}(?:[.,]\d+)?|\d{6}") < 0.5

    @property
    def is_clock(self) -> bool:
        return self.share(r".*\d[:.h]\d\d.*|\d{3,6}|0[.,]\d+|\d\d? ?(?:uhr|[ap]m)|PT\d.*") > 0.5

    @property
    def is_all_dated(self) -> bool:
        return bool((date_text(self.values) != "").sum() == len(self._cells))

    @property
    def has_each_day_once(self) -> bool:
        """Whether it has the date only on each day's first entry, as books that are kept by hand do."""
        starts_filled = len(self.values) > 1 and self.values.index[0] == self._cells.index[0]
        return starts_filled and self.filled <= 0.6 and self.values.is_unique and self.is_dated and not self.has_clock

    @property
    def has_clock(self) -> bool:
        return has_clock(self.sample)

    def is_among(self, known: Container[str]) -> bool:
        """Return whether at least half of the values, folded, are in `known`."""
        return 2 * sum(fold(value) in known for value in self.sample) >= len(self.sample)

    def often_repeats(self, within: pd.Series | None) -> bool:
        """Return whether over a tenth of the values are repeats, beside the same value in the column `within`."""
        names = self.values if within is None else keys(as_text(within)[self.values.index], self.values)
        return bool(names.duplicated().sum() > len(self.values) / 10)

    def share(self, pattern: str) -> float:
        return float(contains(self.sample, f"(?is)^(?:{pattern})$").mean()) if len(self.sample) else 0.0


def _written(cells: pd.Series) -> pd.Series:
    text = without_placeholders(as_text(cells).str.strip())
    return text[text != ""]
