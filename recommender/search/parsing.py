"""How a query is read. Each of its words and codes is a keyword, with all the ways in which a log may say it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from index.encoders import Encoder
from index.lexical import MAX_CHARACTERS, WORD, fold, words
from index.neighbours import places
from index.postings import codes, spans, typos, without_zeros
from index.static import StaticEncoder
from index.thesaurus import FUNCTION_WORDS, SYMPTOM, thesaurus
from recommender.cases.corpus import without
from recommender.search.statistics import CorpusStats

SYNONYM, NARROWER, BROADER, PARTS, WITHIN = 0.95, 0.7, 0.45, 0.85, 0.55
"""What a keyword is worth if a record names its concept, a narrower or a broader one, both parts of its compound, or
holds it within a longer word."""
CODE, UNLISTED = "1", ""
"""The kinds of keyword that are not in the thesaurus."""
KIND_WEIGHTS = {SYMPTOM: 0.65, UNLISTED: 0.8}
"""Beside a part or a code. The thing says more than its fault."""
TYPO_LETTERS = range(5, 40)
"""A shorter word is one letter away from too many others."""
GIST = 300
"""The characters of a query that are encoded. The rest would double a search's time, and still count as words."""
FEW_WORDS = 6
"""The words of so short a query are also looked for within other words."""

Matches = dict[str, float]
"""Terms, each with what it is worth from 0 to 1."""


@dataclass(frozen=True)
class Glossary:
    """Each of a plant's phrases, keyed by its words, with what else it is called."""

    meanings: dict[str, str]
    abbreviations: dict[str, str]

    @classmethod
    def of(cls, glossary: Mapping[str, str]) -> Self:
        return cls(
            {" ".join(words(short)): long for short, long in glossary.items()},
            {" ".join(words(long)): short for short, long in glossary.items()},
        )

    def __contains__(self, word: str) -> bool:
        return word in self._words

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(" ".join([*self.meanings, *self.abbreviations]).split())


@dataclass
class Keyword:
    term: str
    kind: str
    """`CODE`, `UNLISTED`, or the kind of concept that it names."""
    readings: list[list[Matches]] = field(default_factory=list)
    """It is found as well as its best reading, and a reading as well as the mean of its parts."""


@dataclass(frozen=True)
class ParsedQuery:
    stats: CorpusStats
    keywords: list[Keyword]
    """Their readings hold only terms of visible records."""
    corrections: dict[str, str]
    vectors: np.ndarray
    """The embeddings, one per row, of the query, and of a short one also without the words that the log lacks."""
    knows_trade: bool
    """Whether the encoder does."""

    @classmethod
    def of(cls, text: str, stats: CorpusStats, glossary: Glossary, encoder: Encoder) -> Self:
        text = text[:MAX_CHARACTERS].encode(errors="replace").decode()
        corrections = _corrections(words(text), stats, glossary)
        keywords = _keywords(text, corrections, stats, glossary)
        gists = [_replaced(_replaced(text, corrections), glossary.meanings)[:GIST]]
        if len(keywords) <= FEW_WORDS:
            lacking = {each.term: "" for each in keywords if not each.readings}
            gists += [" ".join(_replaced(gists[0], lacking).split())] * (0 < len(lacking) < len(keywords))
        vectors = np.vstack([without(stats.corpus.void, encoder.encode([each])) for each in gists])
        return cls(stats, keywords, corrections, vectors, isinstance(encoder, StaticEncoder))

    @cached_property
    def known(self) -> np.ndarray:
        """Which keywords the log has in some form."""
        return np.array([bool(each.readings) for each in self.keywords], bool)

    @cached_property
    def weights(self) -> np.ndarray:
        """Each keyword's idf, by the most frequent of its forms."""
        frequencies = [
            max((min(map(self._frequency, reading)) for reading in each.readings), default=1) for each in self.keywords
        ]
        idf = np.log((self.stats.count + 2) / np.maximum(frequencies, 1))
        return (idf * [KIND_WEIGHTS.get(each.kind, 1) for each in self.keywords]).astype(np.float32)

    @cached_property
    def terms(self) -> Matches:
        """Every term that counts for some keyword."""
        return _best_of(*(part for _, _, part in self._parts))

    @cached_property
    def rough(self) -> np.ndarray:
        """Every record's overlap with the query, from one pass. A keyword counts once for each form in the record."""
        postings, weights = self.stats.corpus.terms, self.weights.tolist()
        worth = _best_of(
            *({term: share * value * weights[at] for term, value in part.items()} for at, share, part in self._parts)
        )
        columns = [postings.numbers[term] for term in worth]
        return postings.by_term[:, columns] @ np.array(list(worth.values()), np.float32)

    def found_in(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how well each record holds each keyword, as (rows, keywords), and how much of the record that is."""
        stats, numbers = self.stats, self.stats.corpus.terms.numbers
        found = np.zeros((len(rows), len(self.keywords)), np.float32)
        if not self.terms:
            return found, np.zeros(len(rows))
        names = sorted(self.terms)
        columns, (records, terms) = np.array([numbers[term] for term in names]), stats.corpus.terms.of_texts(rows)
        held = places(terms, columns) - 1
        records, held = records[held >= 0], held[held >= 0]
        positions = {term: position for position, term in enumerate(names)}
        cells = [(positions[term], at, value) for at, each in enumerate(self._parts) for term, value in each[2].items()]
        counted, parts, values = map(np.array, zip(*sorted(cells), strict=True))
        at, starts = spans(np.searchsorted(counted, np.arange(len(columns) + 1)), held)
        by_part = np.zeros((len(rows), len(self._parts)), np.float32)
        holders = np.repeat(records, np.diff(starts))
        np.maximum.at(by_part.ravel(), holders * len(self._parts) + parts[at], values.astype(np.float32)[at])

        by_part *= np.array([share for _, share, _ in self._parts], np.float32)
        readings = [reading for each in self.keywords for reading in each.readings]
        by_reading = np.add.reduceat(by_part, _starts([sum(map(bool, each)) for each in readings]), axis=1)
        counts = [len(each.readings) for each in self.keywords if each.readings]
        found[:, self.known] = np.maximum.reduceat(by_reading, _starts(counts), axis=1)
        masses = np.array([self.terms[term] for term in names]) * stats.terms.idf[columns]
        return found, np.bincount(records, masses[held], len(rows)) / stats.terms.masses[rows]

    @cached_property
    def _parts(self) -> list[tuple[int, float, Matches]]:
        """Each part of each reading that the log has, with its keyword and its share in the reading."""
        readings = ((at, reading) for at, each in enumerate(self.keywords) for reading in each.readings)
        return [(at, 1 / len(reading), part) for at, reading in readings for part in reading if part]

    def _frequency(self, part: Matches) -> float:
        return max((self.stats.frequency(term) * value**2 for term, value in part.items()), default=0)


def _starts(lengths: Sequence[int]) -> np.ndarray:
    return np.cumsum([0, *lengths[:-1]])


def _keywords(text: str, corrections: Mapping[str, str], stats: CorpusStats, glossary: Glossary) -> list[Keyword]:
    typed = words(text)
    mended = [corrections.get(word, word) for word in typed]
    aliases = [
        (span, [word for word in words(phrases[phrase]) if word not in FUNCTION_WORDS])
        for phrases in (glossary.meanings, glossary.abbreviations)
        for span, phrase in _phrases(mended, phrases)
    ]
    spelt = _spelt_like([*typed, *mended, *(word for _, alias in aliases for word in alias)], stats)
    keywords = [
        Keyword(meant, UNLISTED if meant.isalpha() else CODE, [[_best_of(spelt[word], spelt[meant])]])
        for word, meant in zip(typed, mended, strict=True)
    ]
    for mention in thesaurus().mentions(mended):
        for keyword in keywords[mention.start : mention.stop]:
            keyword.readings += [[_named(mention.concepts)], [_named(part, PARTS) for part in mention.parts]]
            if mention.concepts:
                keyword.kind = mention.concepts[0][0]
    for span, alias in aliases:
        for keyword in keywords[span]:
            keyword.readings.append([_best_of(spelt[word], _named(thesaurus().concepts([word]))) for word in alias])

    telling = [each for each in keywords if _tells(each, glossary)]
    distinct = {each.term: each for each in reversed(telling)}
    distinct |= {code: Keyword(code, CODE, [[{code: 1}]]) for code in codes(text) if code not in distinct}
    keywords = list(distinct.values()) or [each for each in keywords if len(each.term) > 1]
    for keyword in keywords:
        if len(keywords) <= FEW_WORDS:
            keyword.readings.append([dict.fromkeys(stats.corpus.terms.around(without_zeros(keyword.term)), WITHIN)])
        seen = ([{t: v for t, v in part.items() if stats.frequency(t)} for part in each] for each in keyword.readings)
        keyword.readings = [reading for reading in seen if any(reading)]
    return keywords


def _tells(keyword: Keyword, glossary: Glossary) -> bool:
    """Return whether a keyword is worth searching for.

    A letter or a function word counts only as part of a known phrase, as in "u/s" and "springt nicht an".
    """
    minor = len(keyword.term) < 2 or keyword.term in FUNCTION_WORDS
    return not minor or (len(keyword.readings) > 1 and (keyword.term.isalpha() or keyword.term in glossary))


def _spelt_like(asked: list[str], stats: CorpusStats) -> dict[str, Matches]:
    """Return each word itself, with its inflections, its compounds and its parts among the log's terms."""
    asked, names = list(dict.fromkeys(asked)), stats.corpus.terms.names
    like, found = stats.corpus.spelling.like(asked), {word: {} for word in asked}  # type: ignore[var-annotated]
    for row, column, value in zip(like.row.tolist(), like.col.tolist(), like.data.tolist(), strict=True):
        found[asked[row]][names[column]] = value**0.5
    return {word: matches | {without_zeros(word): 1} for word, matches in found.items()}


def _named(concepts: Sequence[str], worth: float = 1) -> Matches:
    broader, narrower = thesaurus().broader, thesaurus().narrower
    return (
        {broader[concept]: worth * BROADER for concept in concepts if concept in broader}
        | {each: worth * NARROWER for concept in concepts for each in narrower.get(concept, ())}
        | dict.fromkeys(concepts, worth * SYNONYM)
    )


def _best_of(*some: Matches) -> Matches:
    best: Matches = {}
    for matches in some:
        best |= {term: value for term, value in matches.items() if value > best.get(term, 0)}
    return best


def _corrections(typed: list[str], stats: CorpusStats, glossary: Glossary) -> dict[str, str]:
    """Return for each unknown word the most frequent known one that a single typo turns into it."""
    asked = [word for word in dict.fromkeys(typed) if word.isalpha() and len(word) in TYPO_LETTERS]
    unknown = [word for word in asked if not (stats.frequency(word) or word in glossary or thesaurus().meanings(word))]
    corrections = {}
    for word, like in _spelt_like(unknown, stats).items() if unknown else ():
        if any(word in term and stats.frequency(term) and word[:-1] != term[: len(word) - 1] for term in like):
            continue  # It ends a compound of the log.
        near = sorted(other for other in typos(word) if other[0] == word[0])
        # "leaking" is a form of the log's "leak", and no slip for its "leasing".
        inflected = any(word.startswith(term) and len(term) < len(word) - 1 and stats.frequency(term) for term in like)
        meant = [other for other in near if stats.frequency(other) and (other in like or not inflected)]
        listed = (other for other in near if other in thesaurus())
        if meant := meant or [other for other in listed if any(map(stats.frequency, thesaurus().concepts([other])))]:
            corrections[word] = max(meant, key=stats.frequency)
    return corrections


def _phrases(folded: Sequence[str], phrases: Mapping[str, str]) -> Iterator[tuple[slice, str]]:
    """Yield where each of the phrases stands among the words, the longest first and without overlaps."""
    longest, done = max((key.count(" ") + 1 for key in phrases), default=0), 0
    for first in range(len(folded)):
        for stop in range(min(first + longest, len(folded)), first, -1):
            if first >= done and (phrase := " ".join(folded[first:stop])) in phrases:
                yield slice(first, stop), phrase
                done = stop


def _replaced(text: str, phrases: Mapping[str, str]) -> str:
    found: list[re.Match[str]] = list(WORD.finditer(text)) if phrases else []
    pieces, done = [], 0
    for span, phrase in _phrases([fold(word[0]) for word in found], phrases):
        pieces += [text[done : found[span.start].start()], phrases[phrase]]
        done = found[span.stop - 1].end()
    return "".join([*pieces, text[done:]])
