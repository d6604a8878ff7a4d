"""What texts and funclocs are searched by."""

import re
from collections.abc import Set
from functools import lru_cache

from index.lexical import MAX_CHARACTERS, fold, tags, words
from recommender.search.answer import Span

WORD = re.compile(r"[^\W_]+")
WHOLE = "="
"""Stands before a whole funcloc, to tell it from the tags in it."""

_EQUIPMENT = re.compile(r"\b[A-Z]{1,4}[-_ ]?\d{2,5}(?:[-_ ]?[A-Z])?\b")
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


def equipment(text: str) -> str:
    """The first equipment tag of a text. In lower case, too much else looks like one: "at 400"."""
    found = _EQUIPMENT.search(text, endpos=MAX_CHARACTERS)
    return bare(found[0]) if found else ""


def is_tag(text: str) -> bool:
    """Whether a text is one code of letters and digits, however it is spaced: `P 101 A`, `10 LAC10 AP001`."""
    letters = _LETTERS.findall(text)
    if not letters or not any(map(str.isdigit, text)):
        return False
    return len(text.split()) == 1 or all(len(run) <= (4 if run.isupper() else 2) for run in letters)


def marked(text: str, matched: Set[str]) -> tuple[Span, ...]:
    """Where a text has any of these terms."""
    found = [word.span() for word in WORD.finditer(text, endpos=MAX_CHARACTERS) if _folded(word[0]) in matched]
    if not all(map(str.isalpha, matched)):
        codes = [written for code, written in tags(text).items() if code in matched]
        found += [place.span() for code in codes for place in re.finditer(rf"(?<!\w){re.escape(code)}", text)]
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return tuple(spans)
