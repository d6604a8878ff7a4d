"""A document's event mentions, their pairs and features. Rules of English stand in for a tagger and a role labeller."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from simplemma import lemmatize

from recommender.research.clustering import Graph
from recommender.research.ecb import EcbDocument, EventMention
from rerank.baselines.events import Arguments, Event

_PARTICLES = {"a", "an", "the", "about", "at", "down", "for", "from", "in", "into", "of", "off", "on", "out", "over",
              "to", "up", "with"}  # fmt: skip
_DETERMINERS = {"a", "an", "the", "this", "that", "these", "those", "his", "her", "its", "their", "our", "'s"}
_MODALS = {"will", "'ll", "would", "shall", "should", "may", "might", "can", "could", "must", "to"}
_LEAD = 2
"""Words before a trigger in which its determiner or modal may stand."""


@dataclass(frozen=True)
class Trigger:
    """An event mention, as a model may see it."""

    event: Event
    start: int
    end: int
    sentence: int
    text: str
    lemma: str
    """Of its head."""
    noun: bool
    tense: str


def triggers(document: EcbDocument) -> Iterator[Trigger]:
    starts = np.cumsum([0, *map(len, document.sentences)])
    for mention in document.events:
        number = int(np.searchsorted(starts, mention.start, "right")) - 1
        words, offset = [word.lower() for word in document.sentences[number]], int(starts[number])
        first, last = mention.start - offset, mention.end - offset
        head, lead = _head(words, first, last), set(words[max(first - _LEAD, 0) : first])
        lemma = lemmatize(words[head], lang="en").lower()
        near = [entity for entity in document.entities if offset <= entity.start < offset + len(words)]
        yield Trigger(
            Event(tuple(words), head, _arguments(mention, near, document.tokens)),
            mention.start,
            mention.end,
            number,
            " ".join(words[first : last + 1]),
            lemma,
            noun=bool(lead & _DETERMINERS),
            tense="future" if lead & _MODALS else _tense(words[head], lemma),
        )


def _head(words: list[str], first: int, last: int) -> int:
    """Return a trigger's head index: the verb of "checked into", the last noun of "6.1 magnitude earthquake"."""
    content = [at for at in range(first, last + 1) if words[at] not in _PARTICLES] or [first]
    return content[-1] if len(content) > last - first else content[0]


def _tense(word: str, lemma: str) -> str:
    if word.endswith("ing"):
        return "progressive"
    return "present" if word == lemma or word.endswith("s") else "past"


def _arguments(trigger: EventMention, entities: list[EventMention], tokens: tuple[str, ...]) -> Arguments:
    """Return a trigger's nearest arguments. The participant before it is the agent, and the one after the patient."""

    def nearest(kind: str, side: int = 0) -> str:
        fitting = (each for each in entities if each.kind == kind and side * (each.start - trigger.start) >= 0)
        found = min(fitting, key=lambda each: max(each.start - trigger.end, trigger.start - each.end), default=None)
        return " ".join(tokens[found.start : found.end + 1]) if found else ""

    return Arguments(nearest("participant", -1), nearest("participant", 1), nearest("place"), nearest("time"))


@dataclass(frozen=True)
class Case:
    sentences: tuple[tuple[str, ...], ...]
    triggers: tuple[Trigger, ...]
    first: np.ndarray
    second: np.ndarray
    """The positions of each pair's earlier and later trigger."""
    features: np.ndarray
    right: np.ndarray
    """The answer for each pair."""

    @classmethod
    def of(cls, document: EcbDocument) -> Self:
        """Build all pairs with the paper's features: agreement in lemma, words, part of speech and tense."""
        found, chains = tuple(triggers(document)), np.array([mention.chain for mention in document.events])
        first, second = np.triu_indices(len(found), 1)
        traits = np.array([(each.lemma, each.text, each.noun, each.tense) for each in found], object)
        features = (traits[first] == traits[second]).astype(np.float32)
        return cls(document.sentences, found, first, second, features, chains[first] == chains[second])

    @property
    def same_lemma(self) -> np.ndarray:
        return self.features[:, 0]

    def column(self, name: str) -> np.ndarray:
        return np.array([getattr(trigger, name) for trigger in self.triggers])


@dataclass(frozen=True)
class CorpusPart:
    """Train, dev or test. Its mentions are numbered through all its documents."""

    cases: tuple[Case, ...]
    """The documents that have a pair."""
    first: np.ndarray
    second: np.ndarray
    chains: np.ndarray
    documents: np.ndarray
    """The true chain and the document of each mention."""

    @classmethod
    def of(cls, documents: Sequence[EcbDocument]) -> Self:
        """Build a part from documents. Those with a single mention come last, since they have no case."""
        documents = sorted(documents, key=lambda document: len(document.events) < 2)
        cases = tuple(Case.of(document) for document in documents if len(document.events) > 1)
        mentions = np.array([(at, each.chain) for at, document in enumerate(documents) for each in document.events])
        return cls(cases, *joined(cases), np.unique(mentions, axis=0, return_inverse=True)[1], mentions[:, 0])

    @property
    def same_lemma(self) -> np.ndarray:
        return np.concatenate([case.same_lemma for case in self.cases])

    def graph(self, scores: np.ndarray) -> Graph:
        return Graph(len(self.chains), self.first, self.second, scores)


def joined(cases: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
    """Return the earlier and later triggers of the pairs of several cases, numbered through all the cases."""
    offsets = np.cumsum([0, *(len(case.triggers) for case in cases[:-1])])
    first, second = np.hstack(
        [np.array([case.first, case.second]) + at for case, at in zip(cases, offsets, strict=True)]
    )
    return first, second
