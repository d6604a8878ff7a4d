"""Which equipment a record is about. Search, an equipment's history and the report all go by this.

It is the record's funcloc, or the machine below that funcloc whose tag the text names.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from index.lexical import MAX_CHARACTERS
from index.postings import codes, packed
from recommender.cases.corpus import Corpus

MAX_TAGS = 4
"""Of a query, so many of the longest are looked up."""

_TAG = re.compile(
    r"\b(?!(?:DN|PN|NW|IP|ISO|DIN|EN|WO|NR)[-_ ]?\d|PT ?100)"
    r"(?:[A-Z]{1,4}[-_]?\d{2,4}|[A-Z]{1,2} \d{3,4})(?:[-_]?[A-Z]| [A-C])?\b(?![.,]\d)"
)
"""Sizes, norms and orders are written like tags. So is too much else in lower case: "at 400"."""
_ENDS_IN_TAG = re.compile(r"[A-Za-z]\d{2,5}[A-Za-z]?$")
_LAST = chr(0x10FFFF)


class Placed(NamedTuple):
    """Where a record was logged, and what it names."""

    tenant: int
    funcloc: str
    path: str
    """Packed."""
    tag: str


def first_tag(text: str) -> str:
    found = _TAG.search(text, endpos=MAX_CHARACTERS)
    return found[0] if found else ""


def find_equipment(counts: dict[Placed, int]) -> list[tuple[str, str]]:
    """Return the packed path and the name of the equipment of each kind of record. Both are empty if nothing tells."""
    pack = cache(packed)
    names = {(each.tenant, each.path): each.funcloc for each in reversed(counts)}
    machines: dict[tuple[int, str], list[str]] = defaultdict(list)
    for (tenant, path), funcloc in names.items():
        for tag in codes(funcloc):
            if tag[0].isalpha() and (machine := _up_to(tag, path)):
                machines[tenant, tag].append(machine)
    homes: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for each, count in counts.items():
        if each.tag and each.path:
            homes[each.tenant, pack(each.tag)][each.path] += count

    def resolved(each: Placed) -> str:
        tag = pack(each.tag)
        if not tag or _up_to(tag, each.path):
            return each.path
        if known := set(machines.get((each.tenant, tag), ())):
            below = [machine for machine in known if contains(each.path, machine)]
            return below[0] if len(below) == 1 else each.path
        if _ENDS_IN_TAG.search(each.funcloc) and (each.tenant, each.path) not in parents:
            return each.path
        home = next((path for path, _ in homes[each.tenant, tag].most_common() if contains(each.path, path)), "")
        return home + tag

    parents = _parents(names)
    paths = {each: resolved(each) for each in counts}
    for each, path in paths.items():
        names.setdefault((each.tenant, path), f"{each.funcloc} {each.tag}".strip())
    return [(path, names[each.tenant, path]) for each, path in paths.items()]


def placing_rows(corpus: Corpus, numbers: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Return for each case the row that tells its equipment: its first, or one that names a part of the first's."""
    places = corpus.equipment.terms
    exact = np.where(nested(corpus, places[firsts][numbers], places), places, -1)
    order = np.lexsort((-exact, numbers))
    return order[np.searchsorted(numbers[order], np.arange(len(firsts)))]


def nested(corpus: Corpus, outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Return whether each `outer` equipment `contains` its `inner` one. A path sorts before those below it."""
    paths = corpus.equipment.names
    distinct, positions = np.unique(outer, return_inverse=True)
    bounds = [_bounds(paths, paths[place]) for place in distinct.tolist()]
    stop, longer, after_longer = np.array(bounds, int).reshape(-1, 3)[positions].T
    return (outer <= inner) & (inner < stop) & ~((longer <= inner) & (inner < after_longer))


def _bounds(paths: list[str], path: str) -> tuple[int, int, int]:
    """Return where the paths that start with one end, and the range of those that only continue its last number."""
    longer = (bisect_left(paths, path + "0"), bisect_left(paths, path + ":")) if path[-1:].isdigit() else (0, 0)
    return _starting(paths, path).stop, *longer


def _parents(places: Iterable[tuple[int, str]]) -> set[tuple[int, str]]:
    ordered = sorted(places)
    return {one for one, other in pairwise(ordered) if one[0] == other[0] and contains(one[1], other[1])}


def contains(outer: str, inner: str) -> bool:
    """Return whether a packed path is another or lies above it. P1010 is not below P101."""
    return inner.startswith(outer) and not (outer[-1:].isdigit() and inner[len(outer) : len(outer) + 1].isdigit())


def _up_to(code: str, path: str) -> str:
    """Return the start of a packed path that ends in a code, or nothing."""
    start = path[: path.rfind(code) + len(code)] if code in path else ""
    return start if contains(start, path) else ""


@dataclass(frozen=True)
class Location:
    """The equipment that a query or a filter asks about."""

    here: np.ndarray
    """Which records are about it, or about a part of it."""
    nearness: np.ndarray
    """From 0 to 1: how much of what its path tells they share. The plant's own code, which all have, is nothing."""

    @classmethod
    def of(cls, funcloc: str, text: str, corpus: Corpus, visible: np.ndarray, counts: np.ndarray) -> Self:
        """Locate the equipment by the funcloc, or without one by a tag in the text.

        Args:
            counts: For each of the corpus's equipment paths, and one more, the visible records at those before it.
        """
        places = corpus.equipment
        here, told = np.zeros(len(places.names), bool), np.zeros(len(places.names), np.float32)
        placed = counts[-1] - counts[bisect_left(places.names, "\0")]
        for path in _paths(funcloc, text, corpus, visible, counts):
            for length in range(1, len(path) + 1):
                span = _starting(places.names, path[:length])
                if not (sharing := counts[span.stop] - counts[span.start]):
                    break
                told[span] = np.maximum(told[span], np.log(placed / sharing))
            span = _starting(places.names, path)
            here[span] |= np.array([contains(path, other) for other in places.names[span]], bool)
        return cls(here.take(places.terms) & visible, (told / (told.max(initial=0) or 1)).take(places.terms))


def _starting(paths: list[str], start: str) -> slice:
    return slice(bisect_left(paths, start), bisect_left(paths, start + _LAST))


def _paths(funcloc: str, text: str, corpus: Corpus, visible: np.ndarray, counts: np.ndarray) -> set[str]:
    """Return the packed equipment paths that a funcloc, or without one a tag in the text, stands for.

    Records tell a funcloc's path, which may come from a table of parents and so differ from its code.
    """
    code, names = packed(funcloc), corpus.equipment.names
    logged = corpus.paths.names[_starting(corpus.paths.names, code + "\t")] if code else []
    if paths := {term.partition("\t")[2] for term in logged if visible[corpus.paths.holders(term)].any()}:
        return paths
    span = _starting(names, code)
    if code and counts[span.stop] > counts[span.start]:
        return {code}
    tags = sorted((tag for tag in codes(text) if tag[0].isalpha()), key=len, reverse=True)
    for tag in [code] if code else tags[:MAX_TAGS]:
        seen = (path for at, path in enumerate(names) if tag in path and counts[at + 1] > counts[at])
        if paths := {_up_to(tag, path) for path in seen} - {""}:
            return paths
    return {code} - {""}
