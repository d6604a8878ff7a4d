"""Measures trained scorers on the held-out links, and gives them the weight that they earn there."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from rerank.linkage.scored import ScoredPairs
from rerank.models import Scorer
from rerank.models.reranker import Blend, Choices, blended, draw_probes, fit_blend, score_pairs, score_probes, shortlist
from rerank.training.data import MAX_HELD_OUT, TenantSplit, TrainingData

MIN_GAIN = 2.0
"""The log-likelihood that scorers must gain to get any weight: two standard errors."""
MAX_BIAS = 10.0


@dataclass(frozen=True)
class Calibration:
    blend: Blend
    f1_without: float
    f1_with: float


def calibrate(scorers: tuple[Scorer, ...], training_data: TrainingData, threshold: float) -> Calibration:
    choices, readings = _score_held_out(scorers, training_data)
    blend, gained = fit_blend(choices)
    before = [tenant_split.scored for tenant_split in training_data.tenant_splits]
    without = _f1(before, training_data, threshold)
    if gained < MIN_GAIN:
        return Calibration(Blend((0.0,) * len(scorers)), without, without)

    def reranked(bias: float) -> list[ScoredPairs]:
        return [
            blended(each, *reading, replace(blend, bias=bias)) for each, reading in zip(before, readings, strict=True)
        ]

    def surplus(bias: float) -> float:
        return sum(each.probabilities.sum() for each in reranked(bias)) - sum(
            each.probabilities.sum() for each in before
        )

    # Known links cannot tell how many solutions have no problem. So the expected number of links stays as it was.
    low, high = blend.bias - MAX_BIAS, blend.bias + MAX_BIAS
    bias = brentq(surplus, low, high, xtol=0.01) if surplus(low) < 0 < surplus(high) else blend.bias
    return Calibration(replace(blend, bias=bias), without, _f1(reranked(bias), training_data, threshold))


def _score_held_out(
    scorers: tuple[Scorer, ...], training_data: TrainingData
) -> tuple[Choices, list[tuple[np.ndarray, np.ndarray]]]:
    """Return the choices to fit the blend on, and for each tenant the positions and scores of the scored pairs."""
    readings, choices = [], []
    for tenant_split in training_data.tenant_splits:
        scored, at = tenant_split.scored, _held_out_shortlists(tenant_split)
        pairs = scored.pairs[at]
        scores = score_pairs(scorers, scored.part, pairs)
        readings.append((at, scores))
        log_odds, text = np.log(scored.probabilities[at]), scored.evidence.text[at]
        choices.append(
            Choices(tenant_split.part.rows(pairs)[0], pairs.among(tenant_split.held_out), log_odds, text, scores)
        )
    if training_data.labels == "known":
        return Choices.join(choices), readings
    predictions = [tenant_split.scored for tenant_split in training_data.tenant_splits]
    links = [tenant_split.scored.pairs.among(tenant_split.held_out) for tenant_split in training_data.tenant_splits]
    return score_probes(scorers, predictions, draw_probes(predictions, links, MAX_HELD_OUT)), readings


def _held_out_shortlists(tenant_split: TenantSplit) -> np.ndarray:
    """Return the positions of the shortlisted pairs of the held-out solutions, and of the open ones right after."""
    at, held_out = shortlist(tenant_split.scored), tenant_split.held_out.solutions
    return at[np.isin(tenant_split.scored.pairs.solutions[at], np.r_[held_out, held_out + 1])]


def _f1(predictions: list[ScoredPairs], training_data: TrainingData, threshold: float) -> float:
    right = proposed = 0
    for scored, tenant_split in zip(predictions, training_data.tenant_splits, strict=True):
        links = scored.pairs[(scored.ranks == 0) & (scored.probabilities >= threshold)]
        right += links.among(tenant_split.held_out).sum()
        proposed += np.isin(links.solutions, tenant_split.held_out.solutions).sum()
    return float(2 * right / max(proposed + training_data.sizes[1], 1))
