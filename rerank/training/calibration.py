"""Measures a trained model on the held-out solutions, and settles its weight."""

from dataclasses import dataclass

import numpy as np

from rerank.linkage.scored import ScoredPairs
from rerank.models import Scorer
from rerank.models.reranker import Blend, Reranker
from rerank.training.data import TrainingData

TRUST = 0.85
"""The weight of a PR-CDLM that has learnt from known links. It is a little too sure of what it has seen."""


@dataclass(frozen=True)
class Calibration:
    blend: Blend | None
    """None if the model is not to be used."""
    f1_without: float
    f1_with: float


def calibrate(scorer: Scorer, blend: Blend | None, training_data: TrainingData, threshold: float) -> Calibration:
    """Rerank with a model, and keep it unless it loses on known links. Without a `blend`, it calibrates itself.

    The held-out links choose neither an epoch nor a weight.
    """
    splits = training_data.tenant_splits
    before = [each.scored for each in splits]
    fresh = [each.tested for each in splits] if blend else None
    after, blend = Reranker(lambda: (scorer,), blend).rerank(before, fresh=fresh)
    without, using = (_f1(predictions, training_data, threshold) for predictions in (before, after))
    loses = training_data.labels == "known" and using < without
    return Calibration(None if loses else blend, without, using)


def _f1(predictions: list[ScoredPairs], training_data: TrainingData, threshold: float) -> float:
    """Return link F1 in the held-out stretches. A link of a solution that has no problem counts against it."""
    right = proposed = 0
    for scored, split in zip(predictions, training_data.tenant_splits, strict=True):
        links = scored.pairs[(scored.ranks == 0) & (scored.probabilities >= threshold)]
        right += links.among(split.held_out).sum()
        proposed += np.isin(links.solutions, split.held_out.solutions).sum()
        proposed += (split.alone * split.tested)[links.solutions].sum()
    return float(2 * right / max(proposed + training_data.sizes[1], 1))
