"""Lets a trained model read the suspects. It learnt from links, so it has to earn its say on duplicates."""

import logging
from dataclasses import replace

import numpy as np

from index.progress import Progress
from recommender.duplicates.suspects import Suspects
from rerank.logistic import newton_step
from rerank.records import Pairs, Records, Slice
from rerank.scorers import Scorer

logger = logging.getLogger(__name__)

SURE, MIN_SURE = 1.0, 10
"""The log-odds from which a pair is taken as a true one to try a scorer on, and how many such pairs that takes."""
SHARE = 0.5
"""Of a scorer's say. The pairs that it is tried on are the easy ones."""


def second_opinion(
    suspects: Suspects, earlier: Records, later: Records, foils: Records, scorers: list[Scorer], progress: Progress
) -> Suspects:
    """Each scorer counts as far as it prefers a sure pair's earlier report to its foil. There is a record per pair."""
    tried = suspects.foils >= 0
    sure = suspects.log_odds[tried] >= SURE
    if sure.sum() < MIN_SURE:
        logger.info("The model has no say on duplicates: the log has too few sure ones to try it on.")
        return suspects
    # A foil takes the earlier report's time and place, so that only the texts differ.
    foils = replace(earlier, texts=foils.texts, vectors=foils.vectors)
    pairs, log_odds = Pairs(np.flatnonzero(tried), np.flatnonzero(tried)), suspects.log_odds.copy()
    for scorer in scorers:
        real, foiled = (scorer.score(Slice("", later, problems), pairs, progress) for problems in (earlier, foils))
        lead = (real - foiled) / max(np.std(real - foiled), 1e-6)
        expected = np.polynomial.Polynomial.fit(log_odds[tried], lead, 1, domain=[])(log_odds[tried])
        log_odds[tried] += SHARE * _weight(lead[sure]) * (lead - expected)
    return replace(suspects, log_odds=log_odds)


def _weight(leads: np.ndarray) -> float:
    weight, ones = np.zeros(1), np.ones(len(leads))
    for _ in range(10):
        weight = newton_step(leads[:, None], ones, ones, weight, np.zeros(1), pull=1)
    return max(float(weight[0]), 0)
