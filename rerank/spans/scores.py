"""Precision, recall and F1 of mentions, anaphors and relations. Spans must match exactly."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from rerank.metrics import Score, ratio
from rerank.spans.documents import COREFERENCE, Link, Links, implied, mentions_of

Sides = Sequence[tuple[Links, Links]]
"""The true and the found links of each document."""


@dataclass(frozen=True)
class LinkScores:
    anaphor: Score
    """Of finding a span that has a link of this type, whatever its antecedent."""
    relation: Score
    true_links: int


@dataclass(frozen=True)
class Scores:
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


def score(true: Iterable[Links], found: Iterable[Links]) -> Scores:
    sides = list(zip(true, found, strict=True))
    types = sorted({link.kind for both in sides for links in both for link in links} - {COREFERENCE})
    coreference = _only(sides, [COREFERENCE])
    surface = _link_scores(coreference)
    return Scores(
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
    """As in the authors' scorer, a link is right if the truth implies it, and missed unless the found links do."""
    right = sum(len(found & implied(true)) for true, found in sides)
    missed = sum(len(true - implied(found)) for true, found in sides)
    return _counted(right, sum(len(found) for _, found in sides) - right, missed)


def _counted(right: int, wrong: int, missed: int) -> Score:
    return Score.of(ratio(right, right + wrong), ratio(right, right + missed))
