"""Serves stored vectors where an encoder is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from index.progress import Progress, silent
from recommender.logs.log import INFORMATION
from recommender.store.schema import positions
from recommender.store.tables import Tables


@dataclass(frozen=True)
class Recalled:
    texts: Sequence[str]
    vectors: np.ndarray

    @classmethod
    def of(cls, tables: Tables, records: pd.DataFrame) -> Self:
        """For the problems and solutions among these records."""
        ids, vectors = tables.vectors(key=records["key"][records["type"] != INFORMATION])
        return cls(records["text"].iloc[positions(ids["key"], records["key"])].tolist(), vectors)

    def encode(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        rows = dict(zip(self.texts, range(len(self.texts)), strict=True))
        return self.vectors[[rows[text] for text in texts]]
