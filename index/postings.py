"""The word index of search: a text's terms, their postings as plain arrays, and the words that are spelt alike."""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from string import ascii_lowercase
from typing import Any, Self

import numpy as np
from scipy import sparse

from index.lexical import MAX_CHARACTERS, WORD, fold, tags
from index.thesaurus import FUNCTION_WORDS, thesaurus

_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_NUMBERED = re.compile(r"\b([^\W\d_]+)[-_ .]?(\d\d?)\b(?![.,:]\d)")


def terms(text: str) -> list[str]:
    """Return a text's distinct words, codes and concepts."""
    words = WORD.findall(fold(text))
    plain = (word if word.isalpha() else without_zeros(word) for word in words if len(word) > 1)
    return list(dict.fromkeys([*plain, *codes(text), *thesaurus().concepts(words)]))


def codes(text: str) -> dict[str, str]:
    """Return a text's tags, numbers and numbered things such as "Kessel 1", each with the way it is written there.

    `CV-04`, `cv 4` and `CV004` all give `cv4`.
    """
    if not any(map(str.isdigit, set(text))):
        return {}
    numbered = _NUMBERED.finditer(text, endpos=MAX_CHARACTERS)
    found = {fold(each[1] + each[2]): each[0] for each in numbered if fold(each[1]) not in FUNCTION_WORDS}
    return {without_zeros(code): written for code, written in (found | tags(text)).items()}


def packed(code: str) -> str:
    """Return a code without case, leading zeros and separators, except those that keep two numbers apart."""
    return without_zeros(re.sub(r"(?<!\d)\.|\.(?!\d)", "", ".".join(WORD.findall(fold(code)))))


def bare(code: str) -> str:
    """Return a code as `codes` gives it."""
    return without_zeros("".join(WORD.findall(fold(code))))


def without_zeros(code: str) -> str:
    return _LEADING_ZEROS.sub("", code)


@dataclass(frozen=True)
class Strings:
    """Many texts in one buffer, laid out as Arrow does. Each is decoded when it is asked for."""

    data: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, texts: Any) -> Self:
        """Pack a list, a pandas column or an Arrow array of texts."""
        import pyarrow as pa

        column = texts.cast(pa.large_string()) if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string())
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        _, offsets, data = column.buffers()
        starts = np.frombuffer(offsets, np.int64)[column.offset : column.offset + len(column) + 1]
        return cls(np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, position: int) -> str:
        return str(self.data.data[self.starts[position] : self.starts[position + 1]], "utf-8")

    def arrow(self) -> Any:
        """Return the texts as an Arrow array that shares their memory."""
        import pyarrow as pa

        return pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(self.starts), pa.py_buffer(self.data))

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
        seen, held, starts = dict[str, int](), array("i"), array("i", [0])
        for text in texts:
            held.extend(seen.setdefault(term, len(seen)) for term in sorted(set(text)))
            starts.append(len(held))
        numbers = _numbered(vocabulary := sorted(seen))
        terms = np.array([numbers[term] for term in seen], np.int32)[np.array(held, np.int32)]
        return cls(Strings.of(vocabulary), terms, np.array(starts, np.int32))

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

    @cached_property
    def by_term(self) -> sparse.csc_array:
        """`matrix` as an inverted index, so that a query visits only the texts that hold its terms."""
        return self.matrix.tocsc()

    def holding(self, term: str) -> np.ndarray:
        """Return a mask of the texts that hold a term."""
        found = np.zeros(len(self), bool)
        found[self.holders(term)] = True
        return found

    def holders(self, term: str) -> np.ndarray:
        """Return the rows of the texts that hold a term."""
        if (column := self.numbers.get(term)) is None:
            return np.zeros(0, int)
        return self.by_term.indices[self.by_term.indptr[column] : self.by_term.indptr[column + 1]]

    def of_texts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (positions in `rows`, terms): all that these texts hold."""
        at, starts = spans(self.starts, rows)
        return np.repeat(np.arange(len(rows)), np.diff(starts)), self.terms[at]

    def around(self, part: str) -> list[str]:
        """Return the words and codes that contain `part`, which needs three characters or more.

        A number does not match within a longer number.
        """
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
        """Append `other`'s texts to these, and return the postings of the `chosen` rows, without unused terms."""
        import pyarrow as pa
        import pyarrow.compute as pc

        names = pa.concat_arrays([self.vocabulary.arrow(), other.vocabulary.arrow()])
        order = pc.sort_indices(names).to_numpy()
        vocabulary = names.take(order).dictionary_encode()
        numbers = np.empty(len(names), np.int32)
        numbers[order] = vocabulary.indices
        positions, starts = spans(np.concatenate([self.starts, other.starts[1:] + self.starts[-1]]), chosen)
        terms = numbers[np.concatenate([self.terms, other.terms + len(self.vocabulary)])[positions]]
        used = np.zeros(len(vocabulary.dictionary), bool)
        used[terms] = True
        kept = Strings.of(vocabulary.dictionary.filter(used))
        return type(self)(kept, (np.cumsum(used, dtype=np.int32) - 1)[terms], starts.astype(np.int32))


def spans(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of all items of the `chosen` runs, and where each run starts among them."""
    return ranges(starts[chosen], starts[chosen + 1])


def ranges(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers from each `first` up to its `stop`, and where each range starts among them."""
    starts = np.concatenate([[0], np.cumsum(stop - first)])
    return np.repeat(first - starts[:-1], stop - first) + np.arange(starts[-1]), starts


def _numbered(terms: Sequence[str]) -> dict[str, int]:
    return {term: number for number, term in enumerate(terms)}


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
        """Return (words, vocabulary): the spelling similarity of each word to each known one, from 0 to 1."""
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


def typos(word: str) -> set[str]:
    """Return the words one typo away: a letter too many, too few or wrong, or two that changed places."""
    cuts = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    typed = {head + letter + rest for head, tail in cuts for rest in (tail, tail[1:]) for letter in ascii_lowercase}
    dropped = {head + tail[1:] for head, tail in cuts}
    swapped = {head + tail[1::-1] + tail[2:] for head, tail in cuts}
    return (typed | dropped | swapped) - {word}
