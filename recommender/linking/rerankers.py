"""Decides which reranker runs, if any."""

import logging
from functools import partial
from pathlib import Path

from index.models import CROSS_ENCODER
from recommender.options import Rerank
from rerank.models import Scorer
from rerank.models.folder import read_card
from rerank.models.pr_cdlm import PrCdlm
from rerank.models.reranker import Reranker
from rerank.models.scorers import load_cross_encoder, load_reranker

logger = logging.getLogger(__name__)


def choose(rerank: Rerank, model: Path | None = None, cross_encoder: str = CROSS_ENCODER) -> Reranker | None:
    """Return the reranker of this `rerank` mode. A model's folder is checked now, before the slow work."""
    card = read_card(model) if model else None
    if rerank == "never":
        return None
    if model and card:
        if card.weights.pr_cdlm or card.weights.encoder:
            return load_reranker(model, card)
        logger.info("The model added nothing on its held-out links, so it has no weight and changes no link.")
        return None
    reranker = Reranker(partial(_pretrained, cross_encoder), budgeted=rerank == "auto")
    if rerank == "always":
        reranker.scorers  # noqa: B018 - One that cannot be loaded is refused now.
    return reranker


def _pretrained(name: str) -> tuple[Scorer, ...]:
    return (PrCdlm.load() if name == CROSS_ENCODER else load_cross_encoder(name),)
