"""Which words of a vocabulary are spelt like a given one: its inflections, its compounds and its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Self

import numpy as np
from scipy import sparse

from index.postings import ranges

STEM = 4
"""Inflections share at least this many first letters. A shorter word stands in too many others by chance."""
STEM_OVERLAP = 0.45
"""The cosine of their trigrams that two words of one stem need: "corroded" and "corrosion" have it."""
SHARED_PART = 6
"""Trigrams. Two compounds that share so many have a part in common: "Wellendichtung" and "Gleitringdichtung"."""

_BITS = 21  # Of a code point.


@dataclass(frozen=True)
class Spelling:
    """For each trigram, the words that hold it. Codes, which have digits, are left out: they match only exactly."""

    trigrams: np.ndarray
    starts: np.ndarray
    words: np.ndarray
    sizes: np.ndarray
    """The number of each word's trigrams."""
    stems: np.ndarray

    @classmethod
    def of(cls, vocabulary: Sequence[str]) -> Self:
        spelt = [word if len(word) >= STEM and word.isalpha() else "" for word in vocabulary]
        letters = np.frombuffer("".join(f"{word}\0" for word in spelt).encode("utf-32-le"), np.uint32).astype(np.int64)
        first, second, third = letters[:-2], letters[1:-1], letters[2:]
        within = (first > 0) & (second > 0) & (third > 0)
        keys = (first << 2 * _BITS | second << _BITS | third)[within]
        words = np.cumsum(first == 0, dtype=np.int32)[within]
        order = np.argsort(keys, kind="stable")
        keys, words = keys[order], words[order]
        distinct = (np.diff(keys, prepend=0) != 0) | (np.diff(words, prepend=-1) != 0)
        trigrams, starts = np.unique(keys[distinct], return_index=True)
        sizes = np.bincount(words[distinct], minlength=len(spelt)).astype(np.float32)
        return cls(trigrams, np.append(starts, distinct.sum()), words[distinct], sizes, np.array(spelt, f"U{STEM}"))

    def like(self, words: Sequence[str]) -> sparse.coo_array:
        """How like each word is to each of the vocabulary, from 0 to 1."""
        asked = Spelling.of(words)
        first, stop = (np.searchsorted(self.trigrams, asked.trigrams, side) for side in ("left", "right"))
        theirs = asked._holders(asked.starts[:-1], asked.starts[1:])
        shared = (theirs.T.tocsr() @ self._holders(self.starts[first], self.starts[stop])).tocoo()
        enough = shared.data >= STEM - 2
        rows, columns, count = (each[enough] for each in (shared.row, shared.col, shared.data))
        cosine = count / np.sqrt(asked.sizes[rows] * self.sizes[columns])
        contained = count == np.minimum(asked.sizes[rows], self.sizes[columns])
        inflected = (asked.stems[rows] == self.stems[columns]) & (contained | (cosine >= STEM_OVERLAP))
        like = inflected | (contained & (count > STEM - 2)) | (count >= SHARED_PART)
        return sparse.coo_array((cosine[like], (rows[like], columns[like])), shared.shape)

    def _holders(self, first: np.ndarray, stop: np.ndarray) -> sparse.csr_array:
        positions, starts = ranges(first, stop)
        ones = np.ones(len(positions), np.float32)
        return sparse.csr_array((ones, self.words[positions], starts), (len(first), len(self.sizes)))


def slips(word: str) -> set[str]:
    """The words that differ from this one by a letter too many, too few or wrong, or by two that changed places."""
    cuts = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    typed = {head + letter + rest for head, tail in cuts for rest in (tail, tail[1:]) for letter in ascii_lowercase}
    dropped = {head + tail[1:] for head, tail in cuts}
    swapped = {head + tail[1::-1] + tail[2:] for head, tail in cuts}
    return (typed | dropped | swapped) - {word}
