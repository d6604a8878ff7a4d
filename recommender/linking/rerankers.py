"""Decides which reranker runs, if any, and says so."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from index.errors import ModelError
from index.progress import Progress
from recommender.options import Rerank
from rerank.linkage.scored import ScoredPairs
from rerank.models import Scorer
from rerank.models.architectures import Context
from rerank.models.folder import read_card
from rerank.models.reranker import MIN_PROBES, Choices, Reranker, draw_probes, fit_blend, score_probes
from rerank.models.scorers import load_cross_encoder, load_reranker

logger = logging.getLogger(__name__)

WORTHWHILE = 4.5
"""The log-likelihood that a probe must gain: three standard errors. Reranking costs more than all else together."""
PROMISING = 0.5
"""What the first half of a probe must gain for the second to be read: one standard error."""
INSISTED_WEIGHT = 0.15
"""The weight that a cross-encoder starts from when the user insists on it."""


@dataclass(frozen=True)
class Plan:
    """How to choose a reranker once the cheap evidence is scored, and the context that it will read."""

    choose: Callable[[list[ScoredPairs], Progress], Reranker | None]
    context: Context = "none"


def plan(rerank: Rerank, model: Path | None, cross_encoder: str) -> Plan:
    """Return how the reranker will be chosen in this `rerank` mode.

    A model that the user asked for is loaded now, so that a bad one is refused before the slow work.
    """
    card = read_card(model) if model else None
    if rerank == "never":
        return Plan(lambda *_: None)
    if model and card:
        trained = load_reranker(model, card)
        if not trained.scorers:
            logger.info("The model added nothing on its held-out links, so it has no weight and changes no link.")
        return Plan(lambda *_: trained, card.context)
    if rerank == "always":
        scorer = load_cross_encoder(cross_encoder)
        return Plan(lambda predictions, progress: _insisted(scorer, predictions, progress))
    return Plan(lambda predictions, progress: _if_worthwhile(cross_encoder, predictions, progress))


def scorers_at(model: Path | None, cross_encoder: str) -> tuple[Scorer, ...]:
    """Load the scorers of a trained model, or else the pretrained cross-encoder."""
    return load_reranker(model, read_card(model)).scorers if model else (load_cross_encoder(cross_encoder),)


def _insisted(scorer: Scorer, predictions: list[ScoredPairs], progress: Progress) -> Reranker:
    blend, _ = fit_blend(score_probes((scorer,), predictions, draw_probes(predictions), progress), INSISTED_WEIGHT)
    return Reranker((scorer,), blend)


def _if_worthwhile(model: str, predictions: list[ScoredPairs], progress: Progress) -> Reranker | None:
    probes = draw_probes(predictions)
    if sum(map(len, probes)) < MIN_PROBES:
        logger.info("Reranking skipped: the log has too few sure links to try the cross-encoder on.")
        return None
    try:
        scorers = (load_cross_encoder(model),)
    except ModelError as error:
        logger.warning("Reranking skipped. %s", error)
        return None
    choices = score_probes(scorers, predictions, [some[::2] for some in probes], progress)
    if fit_blend(choices)[1] >= PROMISING:
        choices = Choices.join([choices, score_probes(scorers, predictions, [some[1::2] for some in probes], progress)])
    blend, gain = fit_blend(choices)
    if gain < WORTHWHILE:
        logger.info("Reranking skipped: on %d pairs the pretrained cross-encoder added nothing.", len(choices.right))
        return None
    logger.info("Reranking: on %d pairs the pretrained cross-encoder added to the evidence.", len(choices.right))
    return Reranker(scorers, blend)
