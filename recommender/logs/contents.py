"""What a column's values look like, for where its title alone would mislead."""

from collections.abc import Container

import pandas as pd

from recommender.logs.cells import as_text, contains, without_placeholders
from recommender.logs.dates import date_text, has_clock
from recommender.logs.keys import keys
from recommender.logs.vocabulary import fold

SAMPLE = 2_000

_CLOCK = r"\d\d?[:.]\d\d(?:[:.]\d\d)?(?: ?(?:uhr|h|[ap]m))?"


class Contents:
    """Questions about the columns of one table, by title."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self._values: dict[str, pd.Series] = {}

    def values(self, title: str) -> pd.Series:
        """The cells that hold something."""
        if title not in self._values:
            text = without_placeholders(as_text(self.table[title]).str.strip())
            self._values[title] = text[text != ""]
        return self._values[title]

    def are_among(self, title: str, known: Container[str]) -> bool:
        """Whether at least half of the values, folded, are known."""
        counts = self.values(title).value_counts()
        return sum(count for word, count in counts.items() if fold(str(word)) in known) * 2 >= counts.sum()

    def are_words(self, title: str) -> bool:
        """Not a flag, as SAP's `Long text` is, and not numbers or dates."""
        return self._share(title, r"[xjny]|[\d .,:/+-]+|ja|nein|yes|no|true|false") < 0.9

    def are_sentences(self, title: str) -> bool:
        return self._share(title, r".*[a-z]{3}.* .*[a-z]{2}.*") > 0.5

    def are_dates(self, title: str) -> bool:
        """Not clock times, durations or names."""
        return self._share(title, _CLOCK + r"|\D*|\d{1,4}(?:[.,]\d+)?|\d{6}") < 0.5

    def are_clocks(self, title: str) -> bool:
        return self._share(title, r".*\d[:.h]\d\d.*|\d{3,6}|0[.,]\d+|\d\d? ?(?:uhr|[ap]m)") > 0.5

    def are_all_dated(self, title: str) -> bool:
        return bool((date_text(self.values(title)) != "").sum() == len(self.table))

    def come_with_clocks(self, title: str) -> bool:
        return has_clock(self.values(title).head(SAMPLE))

    def often_repeat(self, title: str, within: str | None) -> bool:
        """Whether over a tenth of the values were there before, beside the same value in the column `within`."""
        values = self.values(title)
        names = keys(as_text(self.table[within])[values.index], values) if within else values
        return bool(names.duplicated().sum() > len(values) / 10)

    def _share(self, title: str, pattern: str) -> float:
        sample = self.values(title).head(SAMPLE)
        return float(contains(sample, f"(?is)^(?:{pattern})$").mean()) if len(sample) else 0.0
