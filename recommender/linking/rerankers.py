"""Decides which reranker runs, if any, and says so."""

import logging

from index.errors import ModelError
from index.progress import Progress
from rerank.apply import Judgement
from rerank.probe import MIN_DUELS, draw_duels, probe
from rerank.reranking import Reranker
from rerank.scorers import Scorer
from rerank.scorers.pretrained import load_cross_encoder

logger = logging.getLogger(__name__)


def insisted(scorer: Scorer, judgements: list[Judgement], progress: Progress) -> Reranker:
    """A pretrained scorer, with the weight that a probe gives it, however small."""
    return Reranker(scorer, probe(scorer, judgements, draw_duels(judgements), progress).blend)


def if_useful(model: str, judgements: list[Judgement], progress: Progress) -> Reranker | None:
    """A pretrained cross-encoder, if a probe shows that it adds to the other evidence."""
    duels = draw_duels(judgements)
    if sum(map(len, duels)) < MIN_DUELS:
        logger.info("Reranking skipped: the log has too few sure links to try the cross-encoder on.")
        return None
    try:
        scorer = load_cross_encoder(model)
    except ModelError as error:
        logger.warning("Reranking skipped. %s", error)
        return None
    found = probe(scorer, judgements, duels, progress)
    if not found.useful:
        logger.info("Reranking skipped: on %d pairs the pretrained cross-encoder added nothing.", found.pairs)
        return None
    logger.info("Reranking: on %d pairs the pretrained cross-encoder added to the other evidence.", found.pairs)
    return Reranker(scorer, found.blend)
