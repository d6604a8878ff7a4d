"""Sparse features of a text: its character n-grams, its words and its equipment tags, with their idf.

Terms are hashed, so a fitted lexicon holds none of the log's words.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import Self

import mmh3
import numpy as np
from scipy import sparse

from index.neighbours import places, with_columns

BUCKETS = 2**20
GRAM_SIZES = (3, 4, 5)
MAX_GRAMS = 40_000
"""The most frequent character n-grams are kept. Rarer ones belong to rare words, which match as words."""
MAX_CHARACTERS = 4000
"""What stands further down in an entry is pasted material, and would cost time without telling more."""

WORD = re.compile(r"[^\W_]+")
_TAG = re.compile(r"\b([a-z]{1,4}[-_ ]?\d{2,5})(?:[-_ ]?[a-z])?\b", re.IGNORECASE)
_EQUIPMENT = re.compile(r"\b[A-Z]{1,4}[-_ ]?\d{2,5}(?:[-_ ]?[A-Z])?\b")
_LONG_NUMBER = re.compile(r"(?<![\d.,])0*([1-9]\d{4,})(?![.,]?\d)")
_CODE = re.compile(r"[^\W_]+(?:[-./][^\W_]+)*")


def fold(text: str) -> str:
    """Return a text without the differences of case and umlaut spelling."""
    return unicodedata.normalize("NFKC", text).casefold().replace("ä", "ae").replace("ö", "oe").replace("ü", "ue")


def words(text: str) -> list[str]:
    return WORD.findall(fold(text[:MAX_CHARACTERS]))


def written_words(text: str) -> dict[str, str]:
    """Map each folded word of a text to the way it is written there."""
    written = WORD.findall(text[:MAX_CHARACTERS])
    return dict(zip(fold("\0".join(written)).split("\0"), written, strict=False))


@lru_cache(maxsize=4096)
def tags(text: str) -> dict[str, str]:
    """Map the equipment tags and other codes of a text to the way they are written there.

    `P-101A`, `P101A` and `p 101 a` all give `p101a`, and `p101`, which they share with the spare pump `P-101B`.
    """
    if not any(map(str.isdigit, set(text := text[:MAX_CHARACTERS]))):
        return {}
    written = [part for match in _TAG.finditer(text) for part in (match[1], match[0])]
    mixed = " ".join(word for word in text.split() if not word.isalpha())
    written += [code for code in _CODE.findall(mixed) if not code.isalpha() and any(map(str.isdigit, code))]
    return {_joined(code): code for code in written}


@lru_cache(maxsize=16_384)
def _joined(code: str) -> str:
    return "".join(words(code))


def long_numbers(text: str) -> list[str]:
    """Return a text's numbers that are long enough for a notification or an order, without leading zeros."""
    return _LONG_NUMBER.findall(text, endpos=MAX_CHARACTERS)


def equipment(text: str) -> str:
    """Return a text's first upper-case equipment tag, or "". In lower case too much looks like one: "at 400"."""
    found = _EQUIPMENT.search(text, endpos=MAX_CHARACTERS)
    return "".join(words(found[0])) if found else ""


def other_equipment(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return a mask of the pairs of tags, given as bytes, that name different equipment of one kind.

    Tags of two kinds, as of a pump and its gauge, may belong to one fault.
    """
    nested = np.strings.startswith(one, other) | np.strings.startswith(other, one)
    return (one.astype("S1") == other.astype("S1")) & ~nested


@dataclass(frozen=True)
class Terms:
    """The hashed terms of some texts, one row each."""

    grams: sparse.csr_array
    words: sparse.csr_array
    tags: sparse.csr_array

    @staticmethod
    def count(texts: Iterable[str]) -> "Terms":
        return _count(tuple(texts))


@lru_cache(maxsize=4)
def _count(texts: tuple[str, ...]) -> Terms:
    """Count the terms of texts. The last few results are cached, since a small log is applied right after its fit."""
    split = [words(text) for text in texts]
    return Terms(hashed_grams(split, GRAM_SIZES), present(split), present([list(tags(text)) for text in texts]))


@dataclass(frozen=True)
class Idf:
    """Inverse document frequencies. A term that was not seen counts as seen once."""

    buckets: np.ndarray
    frequencies: np.ndarray
    texts: int

    @classmethod
    def fit(cls, counts: sparse.csr_array) -> Self:
        return cls(*np.unique(counts.indices, return_counts=True), texts=counts.shape[0])

    @cached_property
    def _idf(self) -> np.ndarray:
        """That of a term that was not seen, and then that of each of the `buckets`."""
        return np.log((self.texts + 1) / np.r_[1, self.frequencies]).astype(np.float32)

    def of(self, buckets: np.ndarray) -> np.ndarray:
        return self._idf[places(buckets, self.buckets)]

    def of_terms(self, terms: list[str]) -> dict[str, float]:
        return dict(zip(terms, self.of(_buckets(terms)).tolist(), strict=True))

    def weigh(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Return `counts` with each term's idf in place of its count, however often it stands in its text."""
        return sparse.csr_array((self.of(counts.indices), counts.indices, counts.indptr), counts.shape)

    def unit_vectors(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Return TF-IDF vectors of length one, with a column for each term that was seen."""
        vectors = with_columns(counts, self.buckets)
        vectors.data = (1 + np.log(vectors.data)) * (1 + self._idf[1:][vectors.indices])
        squares = sparse.csr_array((vectors.data**2, vectors.indices, vectors.indptr), vectors.shape)
        vectors.data /= np.repeat(np.sqrt(squares.sum(axis=1)), np.diff(vectors.indptr))
        return vectors


@dataclass(frozen=True)
class Lexicon:
    """The idf of each n-gram, word and tag in a log."""

    grams: Idf
    words: Idf
    tags: Idf

    @classmethod
    def fit(cls, terms: list[Terms]) -> Self:
        def rarity(view: Callable[[Terms], sparse.csr_array]) -> Idf:
            return Idf.fit(sparse.vstack([view(some) for some in terms], format="csr"))

        grams = rarity(lambda some: some.grams)
        frequent = np.sort(np.argsort(-grams.frequencies, kind="stable")[:MAX_GRAMS])
        shared = frequent[grams.frequencies[frequent] > 1]
        kept = Idf(grams.buckets[shared], grams.frequencies[shared], grams.texts)
        return cls(kept, rarity(lambda some: some.words), rarity(lambda some: some.tags))

    def weigh(self, terms: Terms) -> Terms:
        """Return unit TF-IDF vectors of the n-grams, and the idf of each word and tag."""
        return Terms(self.grams.unit_vectors(terms.grams), self.words.weigh(terms.words), self.tags.weigh(terms.tags))


def present(documents: list[list[str]]) -> sparse.csr_array:
    """Return (documents, `BUCKETS`): 1 for each hashed term that a document holds."""
    counts = _hashed(documents)
    counts.data[:] = 1
    return counts


def hashed_grams(documents: list[list[str]], sizes: tuple[int, ...]) -> sparse.csr_array:
    """Count each document's hashed n-grams. Each distinct word is cut into them once, which is most of the work."""
    vocabulary = {word: place for place, word in enumerate(sorted(set(chain.from_iterable(documents))))}
    places = np.fromiter(map(vocabulary.__getitem__, chain.from_iterable(documents)), np.int32)
    grams = _hashed([_grams(f" {word} ", sizes) for word in vocabulary])
    used, columns = np.unique(grams.indices, return_inverse=True)  # A product takes time for each column it has.
    grams = sparse.csr_array((grams.data, columns.astype(np.int32), grams.indptr), (len(vocabulary), len(used)))
    counts = _counted(places, documents, len(vocabulary)) @ grams
    return sparse.csr_array((counts.data, used[counts.indices], counts.indptr), (len(documents), BUCKETS))


def _grams(word: str, sizes: tuple[int, ...]) -> list[str]:
    return [word[start : start + size] for size in sizes for start in range(len(word) - size + 1)]


def _hashed(documents: list[list[str]]) -> sparse.csr_array:
    counts = _counted(_buckets(chain.from_iterable(documents)), documents, BUCKETS)
    counts.sum_duplicates()
    return counts


def _buckets(terms: Iterable[str]) -> np.ndarray:
    """Hash terms as scikit-learn's HashingVectorizer does, which takes longer to import than a small log to count."""
    return (np.abs(np.fromiter(map(mmh3.hash, map(str.encode, terms)), np.int64)) % BUCKETS).astype(np.int32)


def _counted(columns: np.ndarray, documents: list[list[str]], width: int) -> sparse.csr_array:
    starts = np.cumsum([0, *map(len, documents)], dtype=np.int32)
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(documents), width))
