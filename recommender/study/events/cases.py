"""A document as the models see it: its event mentions, all their pairs, and the features of each pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from recommender.study.ecb import Document
from recommender.study.events.grammar import Trigger, triggers
from rerank.clustering import Graph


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
    def of(cls, document: Document) -> Self:
        """With the paper's features: whether two triggers agree in lemma, words, part of speech and tense."""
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
class Part:
    """Train, dev or test. Its mentions are numbered through all its documents."""

    cases: tuple[Case, ...]
    """The documents that have a pair."""
    first: np.ndarray
    second: np.ndarray
    chains: np.ndarray
    documents: np.ndarray
    """The true chain and the document of each mention."""

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        """Documents with a single mention come last, since they have no case."""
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
    """The pairs of several cases, with their triggers numbered through."""
    offsets = np.cumsum([0, *(len(case.triggers) for case in cases[:-1])])
    first, second = np.hstack(
        [np.array([case.first, case.second]) + at for case, at in zip(cases, offsets, strict=True)]
    )
    return first, second
