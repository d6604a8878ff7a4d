"""Models that read a problem and a solution together."""

from typing import Protocol

import numpy as np

from index.progress import Progress, silent
from rerank.records import Pairs, Slice

STAGE = "rerank"


class Scorer(Protocol):
    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        """A number per pair that is higher for a likelier link. The scale is the scorer's own."""
        ...
