"""The geometry of the plots, in percent of their width and height. Templates draw them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import pandas as pd

from ui.translation import Translator

TICKS = 7
_STEPS = (
    "h",
    "3h",
    "6h",
    "12h",
    "D",
    "2D",
    "W-MON",
    "2W-MON",
    "MS",
    "2MS",
    "QS",
    "2QS",
    "YS",
    "2YS",
    "5YS",
    "20YS",
    "200YS",
)
_DAYS = (1 / 24, 1 / 8, 1 / 4, 1 / 2, 1, 2, 7, 14, 30, 61, 91, 183, 365, 730, 1826, 7305, math.inf)


@dataclass(frozen=True)
class Bars:
    values: list[float]
    top: float
    """A round number that no value exceeds, and whose half is round too."""

    @classmethod
    def of(cls, values: Iterable[float], least: float = 2) -> Self:
        values = [float(value) for value in values]
        highest = max([*values, least])
        power = 10 ** math.floor(math.log10(highest))
        return cls(values, next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= highest))

    def height(self, value: float) -> float:
        return round(100 * value / self.top, 2)


@dataclass(frozen=True)
class TimeAxis:
    first: pd.Timestamp
    last: pd.Timestamp

    @classmethod
    def over(cls, times: pd.Series) -> Self:
        margin = max((times.max() - times.min()) / 40, pd.Timedelta(hours=2))
        return cls(times.min() - margin, times.max() + margin)

    def at(self, time: datetime) -> float:
        return round(100 * ((time - self.first) / (self.last - self.first)), 2)

    def ticks(self, t: Translator) -> list[tuple[float, str]]:
        wanted = (self.last - self.first) / pd.Timedelta(days=TICKS)
        step, days = next((step, days) for step, days in zip(_STEPS, _DAYS, strict=True) if days >= wanted)
        times = pd.date_range(self.first.normalize(), self.last, freq=step)
        return [(self.at(time), _label(t, time, days)) for time in times if 2 < self.at(time) < 98]


def _label(t: Translator, time: pd.Timestamp, days: float) -> str:
    if days >= 365:
        return str(time.year)
    if days >= 30:
        return t.day(time, "yMMM")
    return f"{time:%H:%M}" if time.hour else t.day(time, "MMMd")
