"""Scores predicted links against annotated ones."""

import logging
from collections.abc import Sequence
from pathlib import Path

from recommender.errors import InputError
from recommender.study.anaphora.corpus import listed_kinds, read_corpus
from rerank.spans.documents import BRIDGING, Document, Setting, kinds_of
from rerank.spans.scores import LinkScores as LinkScores
from rerank.spans.scores import Scores as Scores
from rerank.spans.scores import score

logger = logging.getLogger(__name__)


def evaluate(gold: Path, predicted: Path, setting: Setting | None = None) -> tuple[Setting, Scores]:
    """The setting is 2-way by default if the predictions have its one type of bridging, and the truth has others."""
    true, found = read_corpus(gold, "test"), {each.name: each for each in read_corpus(predicted, "test")}
    for document in true:
        if document.name not in found or found[document.name].words != document.words:
            fault = "has other words for" if document.name in found else "lacks"
            raise InputError(f"{predicted} {fault} the document {document.name!r}. Run `predict` on {gold} itself.")
    if len(found) > len(true):
        logger.info("%d documents of %s are not in %s, and are not scored.", len(found) - len(true), predicted, gold)
    if setting is None:
        setting = (
            "2-way"
            if BRIDGING in {*kinds_of(found.values()), *listed_kinds(predicted)} - set(kinds_of(true))
            else "4-way"
        )
    return setting, compare(true, [found[document.name] for document in true], setting)


def compare(true: Sequence[Document], found: Sequence[Document], setting: Setting) -> Scores:
    return score(*([document.seen_as(setting).links for document in side] for side in (true, found)))
