"""Measures where a run's time goes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from index.encoders import STAGE, Encoder
from index.progress import Progress, silent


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


@dataclass(frozen=True)
class TimedEncoder:
    """Books embedding as such, whichever stage first needs a text."""

    encoder: Encoder
    timed: Stopwatch

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        with self.timed(STAGE):
            return self.encoder.encode(texts, progress)
