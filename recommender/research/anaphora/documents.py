"""Texts with typed links between their spans, and the options of training. Importing this costs nothing."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

COREFERENCE, TRANSFORMED, BRIDGING = "Coreference", "Transformed", "Bridging"

Setting = Literal["4-way", "2-way"]
"""4-way keeps a corpus's own types, however many. 2-way disregards changes of state."""
Task = Literal["joint", "coreference", "bridging"]
Sentences = tuple[tuple[str, ...], ...]


class Span(NamedTuple):
    """Words counted through the whole document. The end is inclusive."""

    start: int
    end: int


class Link(NamedTuple):
    anaphor: Span
    antecedent: Span
    kind: str
    """Every kind but `COREFERENCE` is a type of bridging."""


Links = frozenset[Link]


@dataclass(frozen=True)
class Document:
    name: str
    sentences: Sentences
    links: Links = frozenset()

    @property
    def words(self) -> list[str]:
        return [word for sentence in self.sentences for word in sentence]

    def seen_as(self, setting: Setting, task: Task = "joint") -> "Document":
        """Return the document with only the links that a model of this setting and task is to find."""
        links: Iterable[Link] = self.links
        if setting == "2-way":
            same = (COREFERENCE, TRANSFORMED)
            links = (link._replace(kind=COREFERENCE if link.kind in same else BRIDGING) for link in links)
        if task != "joint":
            links = (link for link in links if (link.kind == COREFERENCE) == (task == "coreference"))
        return replace(self, links=frozenset(links))


def kinds_of(documents: Iterable[Document]) -> tuple[str, ...]:
    """Return the types of link in the documents, sorted, with coreference first."""
    kinds = {link.kind for document in documents for link in document.links}
    return tuple(sorted(kinds, key=lambda kind: (kind != COREFERENCE, kind)))


def mentions_of(links: Iterable[Link]) -> set[Span]:
    """Return the spans that the links join. A span that is in no link is no mention."""
    return {span for link in links for span in (link.anaphor, link.antecedent)}


def implied(links: Iterable[Link]) -> Links:
    """Return a link from each anaphor to every mention that a path of coreference leads back to."""
    reached: dict[Span, set[Span]] = defaultdict(set)
    for link in sorted(link for link in links if link.kind == COREFERENCE):
        reached[link.anaphor] |= {link.antecedent} | reached[link.antecedent]
    return frozenset(Link(anaphor, span, COREFERENCE) for anaphor, spans in reached.items() for span in spans)


STEPS = 2500
"""A few minutes on one core. A small corpus needs about as many steps as a large one, so they are not epochs."""


@dataclass(frozen=True)
class SpanRecipe:
    setting: Setting = "4-way"
    task: Task = "joint"
    steps: int = STEPS
    """Rounded up to whole passes over the corpus."""
    max_minutes: float = 30.0
    seed: int = 0
