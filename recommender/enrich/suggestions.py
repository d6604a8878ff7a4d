"""Finds the given types that look wrong, at next to no cost beyond the embeddings that linking needs anyway."""

import numpy as np
import pandas as pd
from scipy import linalg

from index.encoders import Encoder
from index.progress import Progress
from index.threads import single_threaded
from recommender.enrich.classifier import shipped
from recommender.enrich.cues import cues, has_cue
from recommender.enrich.features import CUE_WEIGHT, sample
from recommender.enrich.types import PENALTY, UNTYPED
from recommender.logs.log import INFORMATION, TYPES

MARGIN = 0.5
"""How far another type must lead the given one, in scores that lie around 0 and 1."""
INFORMATION_SHARE = 0.02
"""Linking embeds no information, so only this share of the log's size is spent on it, and at least `_FEWEST` texts."""

_FEWEST = 64
_BLOCK = 10_000


def suggest_types(entries: pd.DataFrame, encoder: Encoder, progress: Progress) -> np.ndarray:
    """For each entry, a `text` with its `label`, the label that fits it far better, or `UNTYPED`."""
    checked = _affordable(sample(entries, len(entries)))
    if checked.empty:
        return np.full(len(entries), UNTYPED)
    vectors = encoder.encode(checked["text"].tolist(), progress)
    blocks = np.array_split(np.arange(len(checked)), -(-len(checked) // _BLOCK))
    suggested = np.concatenate([_suggestions(checked.iloc[block], vectors[block]) for block in blocks])
    merged = entries.merge(checked.assign(suggested=suggested), how="left")
    return merged["suggested"].fillna(UNTYPED).to_numpy(dtype=int)


def _affordable(entries: pd.DataFrame) -> pd.DataFrame:
    """Every problem and solution, and some information: half of it with the words of a fault or a repair."""
    information = entries["label"] == TYPES.index(INFORMATION)
    suspect = has_cue(entries["text"][information].tolist(), "fault", "repair")
    budget = max(_FEWEST, int(INFORMATION_SHARE * len(entries)))
    chosen = entries[information].groupby(suspect).head(budget // 2)
    return entries[~information | entries.index.isin(chosen.index)]


def _suggestions(entries: pd.DataFrame, vectors: np.ndarray) -> np.ndarray:
    """Each entry is judged by the classifier, and by what the others show of its errors in this log."""
    texts, labels = entries["text"].tolist(), entries["label"].to_numpy()
    problem, information, *roles = np.exp(shipped().log_probabilities(texts)).T
    first = np.c_[problem, sum(roles), information]
    features = np.column_stack([vectors - vectors.mean(axis=0), CUE_WEIGHT * cues(texts), 2 * first])
    scores = first + _left_out(features, np.eye(len(TYPES))[labels] - first)
    lead = scores.max(axis=1) - scores[np.arange(len(entries)), labels]
    return np.where(lead > MARGIN, scores.argmax(axis=1), UNTYPED)


@single_threaded()
def _left_out(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """What a ridge regression on all the other rows predicts for each row."""
    solved = linalg.solve(features.T @ features + PENALTY * np.eye(features.shape[1]), features.T, assume_a="pos")
    leverage = np.einsum("ij,ji->i", features, solved)[:, None]
    return (features @ (solved @ targets) - leverage * targets) / (1 - leverage)
