"""The trade's words in German and English. A concept is a part, a symptom or an action, with all its names.

The tables beside this file are model-written. A line has a concept's German terms, its English terms, and the first
English term of a broader concept.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from index.lexical import WORD, fold

TABLES = sorted(Path(__file__).parent.glob("*.tsv"))
PART, SYMPTOM, ACTION = "#", "!", "+"
"""A concept's name starts with one of these, so that it is no word."""

MIN_STEM, MIN_PART, MAX_COMPOUND = 4, 4, 40
"""In letters. Shorter stems and parts of compounds stand in too many other words."""

NEGATIONS = frozenset(
    ["nicht", "nich", "net", "ned", "nie", "kein", "keine", "keinen", "keiner", "ohne", "not", "no", "never", "without",
     "t", "wont", "cant", "didnt", "doesnt"]
)  # fmt: skip
"""The "t" is that of "won't"."""
FUNCTION_WORDS = NEGATIONS | frozenset(
    WORD.findall(
        """aber am an auch auf aus bei beim bis da das dass dem den der des die durch ein eine einem einen einer es fuer
        hat ich im in ist mit nach noch nur oder sich sind so ueber um und vom von vor war was wie wir wird wurde zu zum
        zur a and are as at be been but by for from had has have i is it its of on or that the then there this to too we
        were when will with"""
    )
)

_ENDING = re.compile(r"(?<=\w{3})(?:(?<=(\w))\1(?:ing|ed)|ing|ed|ern|e[nrsm]|e|(?<!s)s)$")
_KINDS = {"symptoms": SYMPTOM, "actions": ACTION}


@dataclass(frozen=True)
class Mention:
    start: int
    stop: int
    """The positions of its first word and of the word after its last."""
    concepts: tuple[str, ...]
    """What the words may mean."""
    parts: tuple[tuple[str, ...], ...] = ()
    """Of a German compound, what its start and its end may mean."""


class Thesaurus:
    def __init__(self, tables: Sequence[Path]) -> None:
        names: dict[str, list[str]] = defaultdict(list)
        self._german: set[str] = set()
        self.broader: dict[str, str] = {}
        for table in tables:
            kind = _KINDS.get(table.stem, PART)
            for line in fold(table.read_text(encoding="utf-8")).splitlines()[1:]:
                german, english, broader = (cell.split("|") for cell in line.split("\t"))
                concept = kind + english[0]
                self._german.update(german)
                for term in (*german, *english):
                    names[term if term.isalpha() else " ".join(WORD.findall(term))].append(concept)
                if broader[0]:
                    self.broader[concept] = kind + broader[0]
        stems: dict[str, list[str]] = defaultdict(list)
        for term, concepts in names.items():
            stems[" ".join(map(stem, term.split()))] += concepts
        self._names, self._stems = dict(names), dict(stems)
        self._openings = {phrase.rsplit(" ", cut)[0] for phrase in stems for cut in range(1, phrase.count(" ") + 1)}
        self.narrower: dict[str, list[str]] = {}
        for concept, wider in self.broader.items():
            self.narrower.setdefault(wider, []).append(concept)
        self._word = lru_cache(2**17)(self._read_word)

    def mentions(self, words: Sequence[str]) -> Iterator[Mention]:
        """Yield the known words and phrases among a text's folded words. They may overlap."""
        stems = [stem(word) for word in words]
        for start, phrase in enumerate(stems):
            concepts, parts = self._word(words[start])
            if concepts or parts:
                yield Mention(start, start + 1, concepts, parts)
            stop = start + 1
            while phrase in self._openings and stop < len(words):
                phrase, stop = f"{phrase} {stems[stop]}", stop + 1
                if phrase in self._stems:
                    yield Mention(start, stop, tuple(dict.fromkeys(self._stems[phrase])))

    def concepts(self, words: Sequence[str]) -> list[str]:
        """Return all that a text's folded words name, also within compounds."""
        named = (some for mention in self.mentions(words) for some in (mention.concepts, *mention.parts))
        return list(dict.fromkeys(concept for some in named for concept in some))

    def __contains__(self, word: str) -> bool:
        return word in self._names

    def _read_word(self, word: str) -> tuple[tuple[str, ...], tuple[tuple[str, ...], ...]]:
        cuts = range(MIN_PART - 1, len(word) - MIN_PART + 1) if word.isalpha() and len(word) <= MAX_COMPOUND else ()
        modifiers = [term for cut in cuts for term in (word[:cut], word[:cut] + "e") if len(term) >= MIN_PART]
        heads = [
            term for cut in cuts for term in (word[cut:], word[cut:-1], word[cut:-2]) if _inflects(term, word[cut:])
        ]
        parts = tuple(
            tuple(dict.fromkeys(concept for term in terms if term in self._german for concept in self._names[term]))
            for terms in (modifiers, heads)
        )
        return () if word in FUNCTION_WORDS else self.meanings(word), parts if any(parts) else ()

    def meanings(self, word: str) -> tuple[str, ...]:
        """Return the concepts that a folded word names as a whole."""
        inflected = self._stems.get(stem(word), ()) if len(stem(word)) >= MIN_STEM else ()
        return tuple(dict.fromkeys(self._names.get(word) or self._names.get(word.removesuffix("s")) or inflected))


def _inflects(term: str, word: str) -> bool:
    return len(term) >= MIN_PART and word[len(term) :] in ("", "e", "n", "s", "en", "es")


@lru_cache(2**17)
def stem(word: str) -> str:
    """Return a folded word without its regular German or English ending."""
    return _ENDING.sub("", word)


@cache
def thesaurus() -> Thesaurus:
    return Thesaurus(TABLES)


@cache
def edition() -> str:
    """Return a digest of the tables, so that what was indexed with others is indexed again."""
    return hashlib.sha256(b"".join(table.read_bytes() for table in TABLES)).hexdigest()[:8]
