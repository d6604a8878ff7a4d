"""Measures where a run's time goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Adds up the seconds spent in each stage, without those of the stages within it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        self.seconds.setdefault(stage, 0)
        start, booked = time.perf_counter(), sum(self.seconds.values())
        yield
        within = sum(self.seconds.values()) - booked
        self.seconds[stage] += time.perf_counter() - start - within
