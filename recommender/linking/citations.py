"""Finds the problems that solutions name by their id, as in "zu Meldung 4711"."""

import re
import string
from collections.abc import Iterable

import numpy as np

from rerank.records import Pairs

DISTINCT_DIGITS = 6
"""So many digits are an id even where nothing says so."""
MENTION_LENGTH = 4
"""Shorter numbers stand in most texts for other reasons."""

_TOKEN = re.compile(r"[^\W_]+(?:[-_/][^\W_]+)*")
_ANNOUNCED = re.compile(
    r"(?P<pointer>\b(?:zu[mr]?|siehe|vgl|see|re|ref|closes)\W+)?"
    r"\b(?:(?:stör|stoer)?meld(?:ung)?|mldg|eintrag|ticket|vorgang|notif(?:ication)?|incident|entry|record|problem)"
    r"[\s.:-]*(?P<label>(?:nr|no|nummer|number|id|#)[\s.:#-]*)?$",
    re.IGNORECASE,
)
_UNIT = re.compile(r"[.,:]\d|\s?(?:%|°|(?:x|mal|times|bar|mbar|rpm|u/min|min|h|std|kg|l|mm|v|kw)\b)", re.IGNORECASE)
_LOOK_BACK = 40


def find_citations(texts: Iterable[str], problem_ids: Iterable[str]) -> tuple[Pairs, Pairs]:
    """The pairs whose solution clearly cites the problem, and those where it merely holds the problem's id."""
    tokens = [
        (row, match) for row, text in enumerate(texts) for match in _TOKEN.finditer(text) if not match[0].isalpha()
    ]
    endings = {_ending(match[0]) for _, match in tokens}
    problems: dict[str, list[int]] = {}
    for position, problem_id in enumerate(problem_ids):
        if _ending(problem_id) in endings:
            problems.setdefault(_key(problem_id), []).append(position)
    cited: list[tuple[int, int]] = []
    mentioned: list[tuple[int, int]] = []
    for solution, match in tokens:
        token, text = match[0], match.string
        digits = sum(map(str.isdigit, token))
        if not digits or _key(token) not in problems or _UNIT.match(text, match.end()):
            continue
        pairs = [(solution, problem) for problem in problems[_key(token)]]
        announced = _ANNOUNCED.search(text, max(match.start() - _LOOK_BACK, 0), match.start())
        long = len(token) >= MENTION_LENGTH
        if digits >= DISTINCT_DIGITS or (announced and (long or announced["pointer"] or announced["label"])):
            cited += pairs
        elif long:
            mentioned += pairs
    return _pairs(cited), _pairs(mentioned)


def _key(token: str) -> str:
    """An id without the differences of case, zero padding and a dash after its letters."""
    return re.sub(r"(?<=[^\W\d])[-_/]?0*(?=\d)|^0+(?=\d)", "", token.casefold())


def _ending(token: str) -> str:
    """Its last number. Equal keys have the same, and it is far quicker to find."""
    return token[len(token.rstrip(string.digits)) :].lstrip("0")


def _pairs(found: list[tuple[int, int]]) -> Pairs:
    return Pairs.of(*np.array(found, int).reshape(-1, 2).T)
