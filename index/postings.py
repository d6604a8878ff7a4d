"""Texts and their terms as plain arrays, which can be mapped from files and extended without reading them again."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Strings:
    """Many texts in one buffer, laid out as Arrow does. Each is decoded when it is asked for."""

    data: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, texts: Any) -> Self:
        """From a list or a pandas column."""
        import pyarrow as pa

        array = pa.array(texts, pa.large_string())
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        _, offsets, data = array.buffers()
        starts = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        return cls(np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, position: int) -> str:
        return self.data[self.starts[position] : self.starts[position + 1]].tobytes().decode()

    def tolist(self) -> list[str]:
        data, starts = self.data.tobytes(), self.starts.tolist()
        return [data[start:end].decode() for start, end in pairwise(starts)]


@dataclass(frozen=True)
class Postings:
    """Which terms each text holds. Nothing in it is weighted, so any subset of the texts can be searched as if alone.

    The terms are sorted, and each is held by some text.
    """

    vocabulary: Strings
    terms: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[Iterable[str]]) -> Self:
        held = [sorted(set(text)) for text in texts]
        vocabulary = sorted({term for text in held for term in text})
        numbers = _numbered(vocabulary)
        terms = np.array([numbers[term] for text in held for term in text], np.int32)
        return cls(Strings.of(vocabulary), terms, np.cumsum([0, *map(len, held)], dtype=np.int32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def of_text(self, row: int) -> np.ndarray:
        return self.terms[self.starts[row] : self.starts[row + 1]]

    @cached_property
    def names(self) -> list[str]:
        return self.vocabulary.tolist()

    @cached_property
    def numbers(self) -> dict[str, int]:
        return _numbered(self.names)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """A row for each text and a column for each term."""
        ones = np.ones(len(self.terms), np.float32)
        return sparse.csr_array((ones, self.terms, self.starts), (len(self), len(self.vocabulary)))

    def holding(self, term: str) -> np.ndarray:
        """Which texts hold a term."""
        found = np.zeros(len(self), bool)
        if term in self.numbers:
            found[np.searchsorted(self.starts, np.flatnonzero(self.terms == self.numbers[term]), "right") - 1] = True
        return found

    def around(self, part: str) -> list[str]:
        """The words and codes that hold a part of three characters or more. A number is no part of a longer number."""
        if len(part) < 3:
            return []
        listing, found = self._listing, dict[str, None]()
        for match in re.finditer(re.escape(part) + r"(?!(?<=\d)\d)", listing):
            if not (part[0].isdigit() and listing[match.start() - 1].isdigit()):
                found[listing[listing.rfind("\n", 0, match.start()) + 1 : listing.find("\n", match.end())]] = None
        return [term for term in found if term.isalnum()]

    @cached_property
    def _listing(self) -> str:
        return "\n".join(["", *self.names, ""])

    def joined(self, other: Self, chosen: np.ndarray) -> Self:
        """The chosen among these texts followed by the other's, with only the terms that they hold."""
        vocabulary = sorted([*self.names, *(term for term in other.names if term not in self.numbers)])
        numbers = _numbered(vocabulary)

        def renumbered(some: Self) -> np.ndarray:
            return np.array([numbers[term] for term in some.names], np.int32)[some.terms]

        positions, starts = spans(np.concatenate([self.starts, other.starts[1:] + self.starts[-1]]), chosen)
        terms = np.concatenate([renumbered(self), renumbered(other)])[positions]
        used = np.bincount(terms, minlength=len(vocabulary)) > 0
        kept = Strings.of(np.array(vocabulary, object)[used])
        return type(self)(kept, (np.cumsum(used, dtype=np.int32) - 1)[terms], starts.astype(np.int32))


def spans(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of all that the chosen runs hold, and where each run starts among them."""
    return ranges(starts[chosen], starts[chosen + 1])


def ranges(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers from each `first` up to its `stop`, and where each range starts among them."""
    starts = np.concatenate([[0], np.cumsum(stop - first)])
    return np.repeat(first - starts[:-1], stop - first) + np.arange(starts[-1]), starts


def _numbered(terms: Sequence[str]) -> dict[str, int]:
    return {term: number for number, term in enumerate(terms)}
