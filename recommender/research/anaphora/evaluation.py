"""Precision, recall and F1 of predicted mentions, anaphors and relations. Spans must match exactly."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from recommender.errors import InputError
from recommender.research.anaphora.corpus import listed_kinds, read_corpus
from recommender.research.anaphora.documents import (
    BRIDGING,
    COREFERENCE,
    Document,
    Link,
    Links,
    Setting,
    implied,
    kinds_of,
    mentions_of,
)
from rerank.metrics import Score, ratio

logger = logging.getLogger(__name__)

Sides = Sequence[tuple[Links, Links]]
"""The true and the found links of each document."""


@dataclass(frozen=True)
class LinkScores:
    anaphor: Score
    """Of finding a span that has a link of this type, whatever its antecedent."""
    relation: Score
    true_links: int


@dataclass(frozen=True)
class SpanScores:
    mention: Score
    surface: LinkScores
    """Coreference, where only the annotated antecedent is right."""
    atom: LinkScores
    """Coreference, where any mention that the chain leads back to is right."""
    bridging: LinkScores
    overall: LinkScores
    """Surface coreference and bridging, counted together."""
    types: dict[str, LinkScores]
    """Each type of bridging alone."""


def score(true: Iterable[Links], found: Iterable[Links]) -> SpanScores:
    sides = list(zip(true, found, strict=True))
    types = sorted({link.kind for both in sides for links in both for link in links} - {COREFERENCE})
    coreference = _only(sides, [COREFERENCE])
    surface = _link_scores(coreference)
    return SpanScores(
        _matched(sides, mentions_of),
        surface,
        LinkScores(surface.anaphor, _atom(coreference), surface.true_links),
        _link_scores(_only(sides, types)),
        _link_scores(sides),
        {kind: _link_scores(_only(sides, [kind])) for kind in types},
    )


def _only(sides: Sides, kinds: Collection[str]) -> Sides:
    def kept(links: Links) -> Links:
        return frozenset(link for link in links if link.kind in kinds)

    return [(kept(true), kept(found)) for true, found in sides]


def _link_scores(sides: Sides) -> LinkScores:
    anaphors = _matched(sides, lambda links: {(link.anaphor, link.kind) for link in links})
    return LinkScores(anaphors, _matched(sides, set), sum(len(true) for true, _ in sides))


def _matched(sides: Sides, items: Callable[[Iterable[Link]], set]) -> Score:
    sets = [(items(true), items(found)) for true, found in sides]
    right = sum(len(true & found) for true, found in sets)
    return _counted(
        right, sum(len(found - true) for true, found in sets), sum(len(true - found) for true, found in sets)
    )


def _atom(sides: Sides) -> Score:
    """Score atom coreference as the authors' scorer does.

    A found link is right if the true links imply it. A true link is missed unless the found links imply it.
    """
    right = sum(len(found & implied(true)) for true, found in sides)
    missed = sum(len(true - implied(found)) for true, found in sides)
    return _counted(right, sum(len(found) for _, found in sides) - right, missed)


def _counted(right: int, wrong: int, missed: int) -> Score:
    return Score.of(ratio(right, right + wrong), ratio(right, right + missed))


def evaluate(gold: Path, predicted: Path, setting: Setting | None = None) -> tuple[Setting, SpanScores]:
    """Score a predicted corpus against a gold one, and return the setting with the scores.

    The setting is 2-way by default if the predictions have its one type of bridging, and the truth has others.
    """
    true, found = read_corpus(gold, "test"), {each.name: each for each in read_corpus(predicted, "test")}
    for document in true:
        if document.name not in found or found[document.name].words != document.words:
            fault = "has other words for" if document.name in found else "lacks"
            raise InputError(
                "{predicted} {fault} the document {document!r}. Run `predict` on {gold} itself.",
                predicted=predicted,
                fault=fault,
                document=document.name,
                gold=gold,
            )
    if len(found) > len(true):
        logger.info("%d documents of %s are not in %s, and are not scored.", len(found) - len(true), predicted, gold)
    if setting is None:
        setting = (
            "2-way"
            if BRIDGING in {*kinds_of(found.values()), *listed_kinds(predicted)} - set(kinds_of(true))
            else "4-way"
        )
    return setting, compare(true, [found[document.name] for document in true], setting)


def compare(true: Sequence[Document], found: Sequence[Document], setting: Setting) -> SpanScores:
    return score(*([document.seen_as(setting).links for document in side] for side in (true, found)))
