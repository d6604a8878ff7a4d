"""One page of a long table."""

import math
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

ROWS = 15


@dataclass(frozen=True)
class Page:
    frame: pd.DataFrame
    number: int
    first: int
    total: int

    @classmethod
    def of(cls, table: pd.DataFrame, number: int | str = 0, size: int = ROWS) -> Self:
        """A table may have shrunk since its page was asked for, so a number beyond its end gives the last."""
        number = max(0, min(int(number), math.ceil(len(table) / size) - 1))
        return cls(table.iloc[number * size : (number + 1) * size], number, number * size, len(table))

    @property
    def rows(self) -> list[dict[Any, Any]]:
        return self.frame.to_dict("records")

    @property
    def last(self) -> int:
        return self.first + len(self.frame)
