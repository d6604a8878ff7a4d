"""How a query is read: with its typos mended, and with the plant's abbreviations both ways."""

import re
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from index.encoders import Encoder
from index.lexical import MAX_CHARACTERS, fold, words
from index.spelling import slips
from recommender.search.corpus import without
from recommender.search.scope import Scope
from recommender.search.terms import WORD, terms

TYPO_LETTERS = range(5, 40)
"""A shorter word is one letter away from too many others."""
FAMILIAR = 0.6
"""With a smaller share of its words known or mendable, a query is in another language and has no typos to mend."""
GIST = 300
"""The characters of a query that are encoded. The rest would double a search's time, and still count as words."""
FEW_WORDS = 12
"""A query of so few is also searched as it was typed, since one wrong correction would change what it means."""


@dataclass(frozen=True)
class Glossary:
    meanings: dict[str, str]
    abbreviations: dict[str, str]
    """Each is keyed by its phrase's words."""

    @classmethod
    def of(cls, glossary: Mapping[str, str]) -> Self:
        return cls(
            {" ".join(words(short)): long for short, long in glossary.items()},
            {" ".join(words(long)): short for short, long in glossary.items()},
        )

    def knows(self, word: str) -> bool:
        return word in self.meanings or word in self.abbreviations


@dataclass(frozen=True)
class Wording:
    """One way to put a query, set against the vocabulary."""

    columns: np.ndarray
    """The terms of the vocabulary that are like some term of the query."""
    likeness: sparse.csr_array
    """A row for each of those, and a column for each term of the query."""
    closeness: np.ndarray
    """The highest of each row."""
    worth: np.ndarray
    """The same, with each term of the query weighted by its rarity."""
    rarities: np.ndarray
    is_word: np.ndarray

    @classmethod
    def of(cls, text: str, scope: Scope) -> Self:
        asked, corpus = terms(text), scope.corpus
        numbers = np.array([corpus.words.numbers.get(term, -1) for term in asked], int)
        known, like = np.flatnonzero(numbers >= 0), corpus.spelling.like(asked)
        rows, columns = np.concatenate([like.row, known]), np.concatenate([like.col, numbers[known]])
        values, seen = np.concatenate([like.data, np.ones(len(known))]), scope.frequencies[columns] > 0
        columns, positions = np.unique(columns[seen], return_inverse=True)
        likeness = np.zeros((len(columns), len(asked)), np.float32)
        np.maximum.at(likeness, (positions, rows[seen]), values[seen])
        rarities = np.full(len(asked), scope.unseen, np.float32)
        rarities[known] = scope.rarities[numbers[known]]
        closeness, worth = likeness.max(axis=1, initial=0), (likeness * rarities).max(axis=1, initial=0)
        is_word = np.array([term.isalpha() for term in asked], bool)
        return cls(columns, sparse.csr_array(likeness), closeness, worth, rarities, is_word)


@dataclass(frozen=True)
class Reading:
    """A record matches as well as it matches the best of the wordings and the best of the vectors."""

    wordings: list[Wording]
    rough: np.ndarray
    """Every record's overlap with the query, from one pass. It counts a word twice if a record has two forms of it."""
    corrections: dict[str, str]
    _vectors: Future[np.ndarray]

    @property
    def vectors(self) -> np.ndarray:
        """They are encoded on another core, so whatever needs only the words should be done first."""
        return self._vectors.result()

    @classmethod
    def of(cls, text: str, scope: Scope, glossary: Glossary, encoder: Encoder) -> Self:
        text = text[:MAX_CHARACTERS].encode(errors="replace").decode()
        corrections = _corrections(text, scope, glossary)
        mended = _replaced(text, corrections)
        spelt_out = _replaced(mended, glossary.meanings)
        typed = [text] if len(words(text)) <= FEW_WORDS and len(text) <= GIST else []
        aside, gists = ThreadPoolExecutor(1), list(dict.fromkeys([spelt_out[:GIST], *typed]))
        vectors = aside.submit(lambda: without(scope.corpus.void, encoder.encode(gists)))
        aside.shutdown(wait=False)
        texts = dict.fromkeys([mended, spelt_out, _replaced(mended, glossary.abbreviations), *typed])
        wordings = [Wording.of(each, scope) for each in texts]
        return cls(wordings, _rough(wordings, scope), corrections, vectors)


def _rough(wordings: list[Wording], scope: Scope) -> np.ndarray:
    weights = np.zeros(len(scope.rarities), np.float32)
    for wording in wordings:
        weights[wording.columns] = np.maximum(weights[wording.columns], wording.worth)
    return scope.corpus.words.matrix @ weights / np.sqrt(scope.masses)


def _corrections(text: str, scope: Scope, glossary: Glossary) -> dict[str, str]:
    """For each word that the log does not have, the most frequent one that a slip of a finger turns into it."""
    asked, vocabulary = [word for word in dict.fromkeys(words(text)) if word.isalpha()], scope.corpus.words
    unknown = [word for word in asked if not (scope.frequency(word) or glossary.knows(word))]
    if not unknown:
        return {}
    like, corrections, familiar = scope.corpus.spelling.like(unknown), {}, len(asked) - len(unknown)
    for row, word in enumerate(unknown):
        kin = {vocabulary.names[term] for term in like.col[like.row == row] if scope.frequencies[term]}
        # "leaking" is a form of the log's "leak", and no slip for its "leasing".
        near = slips(word) & (kin or vocabulary.numbers.keys()) if len(word) in TYPO_LETTERS else set()
        if meant := sorted(other for other in near if other[0] == word[0] and scope.frequency(other)):
            corrections[word] = max(meant, key=scope.frequency)
        familiar += bool(kin or meant)
    return corrections if familiar >= FAMILIAR * len(asked) else {}


def _replaced(text: str, phrases: Mapping[str, str]) -> str:
    """A text with each of the phrases replaced, the longest first."""
    found: list[re.Match[str]] = list(WORD.finditer(text)) if phrases else []
    folded, longest = [fold(word[0]) for word in found], max((key.count(" ") + 1 for key in phrases), default=0)
    pieces, done = [], 0
    for first, word in enumerate(found):
        for stop in range(min(first + longest, len(found)), first, -1):
            if word.start() >= done and (phrase := " ".join(folded[first:stop])) in phrases:
                pieces += [text[done : word.start()], phrases[phrase]]
                done = found[stop - 1].end()
    return "".join([*pieces, text[done:]])
