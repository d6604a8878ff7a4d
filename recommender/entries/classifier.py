"""Tells problems, solutions and information apart, with or without typed records to learn from."""

from collections.abc import Sequence
from functools import cache
from importlib import resources

import numpy as np
import pandas as pd
from scipy.special import softmax

from index.encoders import Encoder
from recommender.entries.cotraining import UNTYPED, co_train
from recommender.entries.features import Features
from recommender.logs.log import TYPES

SAMPLE = 1500
"""The most typed, and the most untyped, texts to learn from. The cost grows with the cube."""

_CHUNK = 5000


def classify(texts: Sequence[str], labels: np.ndarray, encoder: Encoder | None) -> np.ndarray:
    """For each text, the probability of each of `TYPES`. `labels` holds a place in `TYPES`, or `UNTYPED`.

    The order of the texts makes no difference. Without an encoder, only their wording counts.
    """
    entries = pd.DataFrame({"text": pd.array(texts, dtype="str"), "label": labels})
    is_open = labels == UNTYPED
    typed, untyped = sample(entries[~is_open], SAMPLE), sample(entries[is_open], SAMPLE)
    lessons = pd.concat([examples(), typed, untyped])
    features = Features.fit(lessons["text"].tolist(), len(examples()), encoder)
    views = features.of(lessons["text"].tolist(), len(examples()))
    model = co_train(views, lessons["label"].to_numpy(), len(examples()))

    rest = sorted(set(entries["text"][is_open]) - set(untyped["text"]))
    chunks = (features.of(rest[start : start + _CHUNK]) for start in range(0, len(rest), _CHUNK))
    log_odds = np.concatenate([model.learnt, *map(model.log_odds, chunks)])
    rows = pd.Index([*untyped["text"], *rest]).get_indexer(pd.Index(entries["text"][is_open]))
    beliefs = np.eye(len(TYPES))[labels]
    beliefs[is_open] = softmax(log_odds, axis=1)[rows]
    return beliefs


@cache
def examples() -> pd.DataFrame:
    """Model-written entries of each type, in the general language of plants and maintenance."""
    folder = resources.files("recommender.entries") / "examples"
    texts = ((folder / f"{name}.txt").read_text("utf-8").splitlines() for name in TYPES)
    return pd.concat(pd.DataFrame({"text": each, "label": label}) for label, each in enumerate(texts))


def sample(entries: pd.DataFrame, size: int) -> pd.DataFrame:
    """Distinct entries, drawn by their content and so the same in any order."""
    distinct = entries.drop_duplicates()
    return distinct.iloc[np.argsort(pd.util.hash_pandas_object(distinct, index=False).to_numpy())[:size]]
