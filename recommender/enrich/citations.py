"""Finds the problems that a solution names, as in "zu Meldung 4711", or closes, as in "behebt auch 4712"."""

import re
import string
from collections.abc import Iterable

import numpy as np
import pandas as pd

from index.lexical import long_numbers
from recommender.logs.cells import contains
from recommender.logs.log import source_ids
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
    """Return the pairs whose solution clearly cites the problem, and those where it merely holds the problem's id."""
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
    """Return an id without the differences of case, zero padding and a dash after its letters."""
    return re.sub(r"(?<=[^\W\d])[-_/]?0*(?=\d)|^0+(?=\d)", "", token.casefold())


def _ending(token: str) -> str:
    """Return the number that an id ends in, as a filter: equal keys have the same, and it is far quicker to find."""
    return token[len(token.rstrip(string.digits)) :].lstrip("0")


def _pairs(found: list[tuple[int, int]]) -> Pairs:
    return Pairs.of(*np.array(found, int).reshape(-1, 2).T)


AHEAD = np.timedelta64(1, "D")
"""Nobody cites an id that is given out days later."""

_NOUN = r"(?:(?:stör|stoer)?meld(?:ung(?:en)?)?|mldg|eintr[aä]ge?|tickets?|notif(?:ications?)?|incidents?|problems?)"
_CLOSES = r"(?:behebt|behoben|erledigt|schlie(?:ß|ss)t|l(?:ö|oe)st|gilt|fixe[sd]|close[sd]|(?:re)?solve[sd]|covers)"
_CLOSED = r"(?:(?:mit)?erledigt|behoben|(?:ab)?geschlossen|gel(?:ö|oe)st|done|closed|fixed|(?:re)?solved)"
_FILLER = r"(?:auch|damit|ebenfalls|zugleich|für|die|ist|sind|also|the|both|is|are|now)"
_LABEL = rf"(?:{_NOUN}[\s.:]{{0,3}}(?:(?:nr|no)[\s.:]{{0,3}})?#?|#)"
_ID = r"(?=[\w-]{0,30}\d)[^\W_]++(?:[-_][^\W_]++)*+"
_AND = r"\s?(?:[,/+&]|,?\s?\b(?:und|sowie|and)\b)\s?"
_PLAIN_ID = rf"(?:\d{{{DISTINCT_DIGITS},}}|#[\w-]{{{MENTION_LENGTH},}})"

_WORTH_READING = (
    rf"(?is)\d\w*(?:\s+{_FILLER})*[\s:]+{_CLOSED}|{_CLOSES}(?:[\s:]+{_FILLER})*[\s:]+{_LABEL}?[\w-]*\d|"
    rf"{_NOUN}[\s.:#]*(?:n[ro][\s.:#]*)?[\w-]*\d|{_PLAIN_ID}.*{_PLAIN_ID}|{_PLAIN_ID}{_AND}\d"
)
"""Few texts match this, and only those are read in Python."""
_LIST = re.compile(rf"(?i)(?<![\w#-]){_LABEL}?{_ID}(?:{_AND}{_LABEL}?{_ID})*")
_MEMBER = re.compile(rf"(?i)(?P<label>{_LABEL})?(?P<id>{_ID})")
_CLOSING = re.compile(rf"(?i)\b{_CLOSES}(?:[\s:]+{_FILLER})*[\s:]+$")
_THEN_CLOSED = re.compile(rf"(?i)(?:\s+{_FILLER})*[\s:]+{_CLOSED}\b")
_OPENING = re.compile(rf"(?i)(?:^|[.,;:(\n]|\b{_FILLER})\s*$")
_ENDING = re.compile(r"(?i)\s*(?:$|[.,;](?!\d)|[)\n]|(?:mit|too|as well)\b)")
_CLAUSE_END = re.compile(r"(?i)[,;\n]|(?<!vgl)(?<!cf)\.\s|\b(?:aber|but)\b")
_DISTANCE = re.compile(
    r"(?i)\b(?:nicht|not|offen|(?:still|stays?|remains?) open|siehe|vgl|wie|see|cf|like|as in)\b|n't"
)
_AROUND = 60


def closed_problems(solutions: pd.DataFrame, problems: pd.DataFrame) -> pd.DataFrame:
    """Return the labels of each `solution` and each `problem` of its tenant that it `said` it closes, or cites.

    One that is merely cited counts only beside another. A problem goes by its id, and by a number in its text.
    """
    worth = contains(solutions["text"], _WORTH_READING).to_numpy()
    named = [(row, *each) for row, text in solutions["text"][worth].items() for each in _named(text)]
    claims = pd.DataFrame(named, columns=["solution", "id", "said"]).astype({"solution": int, "said": bool})
    claims = claims.join(solutions[["tenant_id", "datetime"]], on="solution")
    found = [claims[:0].assign(problem=0)]
    for tenant, own in claims.groupby("tenant_id"):
        theirs = problems[problems["tenant_id"] == tenant]
        # Written as clear citations, so that an id is matched just as linking matches it.
        cited, _ = find_citations("record #" + own["id"], source_ids(theirs).tolist())
        numbers = [(at, number) for at, text in enumerate(theirs["text"]) for number in long_numbers(text)]
        holders = np.array([at for at, _ in numbers], int)
        held, _ = find_citations("record #" + own["id"], [number for _, number in numbers])
        own = own.take(np.concatenate([cited.solutions, held.solutions]))
        theirs = theirs.take(np.concatenate([cited.problems, holders[held.problems]]))
        found.append(own.assign(problem=theirs.index)[theirs["datetime"].array <= own["datetime"].array + AHEAD])
    pairs = pd.concat(found, ignore_index=True)
    several = pairs.groupby("solution")["id"].transform("nunique") > 1
    return pairs[several | pairs["said"]].groupby(["solution", "problem"])["said"].any().reset_index()


def _named(text: str) -> list[tuple[str, bool]]:
    """Return the ids that a text cites as its own subject, each with whether it says in words that it closes it."""
    named = []
    for found in _LIST.finditer(text):
        start, end = found.span()
        before, after = text[max(start - _AROUND, 0) : start], text[end : end + _AROUND]
        members = list(_MEMBER.finditer(found[0]))
        label, first = members[0]["label"], members[0]["id"]
        long = len(first) >= MENTION_LENGTH
        clear = (label and (long or label != "#")) or sum(map(str.isdigit, first)) >= DISTINCT_DIGITS
        # Any other number is an id only if it fills its clause: not in "fixed #2 fan" or "Pumpe 4711 erledigt".
        led = _CLOSING.search(before) and (clear or _ENDING.match(after))
        followed = _THEN_CLOSED.match(after) and (clear or (_OPENING.search(before) and (long or label)))
        clause = f"{_CLAUSE_END.split(before)[-1]} {_CLAUSE_END.split(after)[0]}"
        if (led or followed or clear) and not _DISTANCE.search(clause):
            alike = (each["id"] for each in members if each["label"] or len(each["id"]) >= len(first) - 1)
            named += [(each, bool(led or followed)) for each in alike]
    return named
