"""Two sets of text features that err in different ways: what a text is about, and how it is worded.

Neither holds an embedding: a fault and its fix have the same subject, and the default encoder draws them together.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from recommender.enrich.cues import cues, plain

if TYPE_CHECKING:
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

# A row of n-grams has length 1. These weights bring the other features to about that.
CUE_WEIGHT = 0.4
EDGE_WEIGHT = 0.3
FORM_WEIGHT = 0.6

LONGEST_TEXT = 1000
"""Characters that are read. What an entry is shows long before that."""


@dataclass(frozen=True)
class TextFeatures:
    topic: sparse.csr_array
    manner: sparse.csr_array

    @property
    def both(self) -> sparse.csr_array:
        return sparse.hstack([self.topic, self.manner], format="csr")


@dataclass(frozen=True)
class TextFeaturizer:
    ngrams: "TfidfVectorizer"
    edges: "CountVectorizer"
    usual_form: np.ndarray

    @staticmethod
    def fit(texts: Sequence[str]) -> "TextFeaturizer":
        from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

        lower = _lower(texts)
        ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2, sublinear_tf=True, dtype=np.float32)
        edges = CountVectorizer(analyzer=_edges, min_df=2, dtype=np.float32)
        return TextFeaturizer(ngrams.fit(lower), edges.fit(lower), form(texts).mean(axis=0))

    def transform(self, texts: Sequence[str]) -> TextFeatures:
        """Return the topic and manner features of the texts, a row for each."""
        lower, unusual_form = _lower(texts), form(texts) - self.usual_form
        manner = [EDGE_WEIGHT * self.edges.transform(lower), CUE_WEIGHT * cues(lower), FORM_WEIGHT * unusual_form]
        topic = sparse.csr_array(self.ngrams.transform(lower))
        return TextFeatures(topic, sparse.hstack([sparse.csr_array(block) for block in manner], format="csr"))


def sample(entries: pd.DataFrame, size: int) -> pd.DataFrame:
    """Return distinct entries, drawn by their content and so the same in any order."""
    distinct = entries.drop_duplicates()
    return distinct.iloc[np.argsort(pd.util.hash_pandas_object(distinct, index=False).to_numpy())[:size]]


def form(texts: Sequence[str]) -> np.ndarray:
    """Return (texts, 9): flags for length and punctuation.

    Problems and solutions are often written by other people, or into other fields.
    """
    column = pd.Series(texts, dtype="str")
    habits = [column.str.contains(habit) for habit in (r"[.!]$", r"^[a-zäöü]", r"\d", ",")]
    return np.column_stack(habits + [column.str.len() >= length for length in (16, 32, 64, 128, 256)]).astype(
        np.float32
    )


def _lower(texts: Sequence[str]) -> list[str]:
    return plain(texts).str.slice(stop=LONGEST_TEXT).tolist()


def _edges(text: str) -> list[str]:
    """Return the first and last words and their affixes. Shorthand has its verb first in English, last in German."""
    words = re.findall(r"[^\W\d]+", text) or [""]
    first, last = words[0], words[-1]
    opening = [first, f"{' '.join(words[:2])} ~", f"~{first[-2:]}"]
    closing = [last, f"~{last[-2:]}", f"{last[:2]}~{last[-1:]}"]
    return [f"^{each}" for each in opening] + [f"{each}$" for each in closing]
