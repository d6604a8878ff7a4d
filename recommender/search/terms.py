"""What texts and funclocs are searched by."""

import re
from collections.abc import Set
from functools import lru_cache

from index.lexical import fold, tags, words
from recommender.search.answer import Span

WORD = re.compile(r"[^\W_]+")
WHOLE = "="
"""Stands before a whole funcloc, to tell it from the tags in it."""

MARKED_CHARACTERS = 600
"""Matches are pointed out as far as a list of results shows a text."""

_CODE = re.compile(r"[=+]?[\w\s./–-]+")
_LETTERS = re.compile(r"[^\W\d_]+")
_folded = lru_cache(maxsize=2**14)(fold)


def terms(text: str) -> list[str]:
    """The words of a text, and its codes without their separators, so that `P-101A` and `p 101 a` meet."""
    return list(dict.fromkeys([*(word for word in words(text) if len(word) > 1), *tags(text)]))


def packed(code: str) -> str:
    """A code without case and separators, except those that keep two numbers apart."""
    return re.sub(r"(?<!\d)\.|\.(?!\d)", "", ".".join(words(code)))


@lru_cache(maxsize=2**16)
def funcloc_terms(funcloc: str) -> tuple[str, ...]:
    return (WHOLE + bare(funcloc), *tags(funcloc)) if funcloc else ()


def bare(code: str) -> str:
    return "".join(words(code))


def is_tag(text: str, letters: int) -> bool:
    """Whether a text is one code of letters and digits. If it has spaces, it has at most so many letters in a row."""
    runs = _LETTERS.findall(text)
    wordy = len(text.split()) > 1 and max(map(len, runs), default=0) > letters
    return bool(runs and _CODE.fullmatch(text.strip())) and any(map(str.isdigit, text)) and not wordy


def marked(text: str, matched: Set[str]) -> tuple[Span, ...]:
    """Where a text has any of these terms."""
    text = text[:MARKED_CHARACTERS]
    found = [word.span() for word in WORD.finditer(text) if _folded(word[0]) in matched]
    if not all(map(str.isalpha, matched)):
        codes = [written for code, written in tags(text).items() if code in matched]
        found += [(start := text.find(code), start + len(code)) for code in codes]
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return tuple(spans)
