"""Models that read a problem and a solution together. Importing this costs nothing."""

from typing import TYPE_CHECKING, Protocol

from index.progress import Progress, silent

if TYPE_CHECKING:
    import numpy as np

    from rerank.records import Pairs, Slice

STAGE = "rerank"


class Scorer(Protocol):
    def score(self, part: "Slice", pairs: "Pairs", progress: Progress = silent) -> "np.ndarray":
        """Return (pairs,), or a column for each of several scores: higher for a likelier link, on any scale."""
        ...
