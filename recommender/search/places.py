"""How near each record is to where the new problem is."""

from bisect import bisect_left
from dataclasses import dataclass
from os.path import commonprefix
from typing import Self

import numpy as np

from index.lexical import tags
from recommender.search.scope import Scope
from recommender.search.terms import WHOLE, bare, packed

_LAST = chr(0x10FFFF)


@dataclass(frozen=True)
class Whereabouts:
    here: np.ndarray
    """Which records are at the funcloc or below it."""
    nearness: np.ndarray
    """From 0 to 1: how much of what the funcloc tells they share. The plant's own code, which all have, is nothing."""

    @classmethod
    def of(cls, funcloc: str, text: str, scope: Scope) -> Self:
        """A query without a funcloc is at the equipment that it names, if a funcloc has that tag."""
        places, path = scope.corpus.places, _path(funcloc, text, scope)
        here, told = np.zeros(len(places.names), bool), np.zeros(len(places.names), np.float32)
        placed = scope.crowding[-1] - scope.crowding[bisect_left(places.names, "\0")]
        for length in range(1, len(path) + 1):
            first, stop = _starting(places.names, path[:length])
            if not (sharing := scope.crowding[stop] - scope.crowding[first]):
                break
            told[first:stop] = np.log(placed / sharing)
        if path:
            here[slice(*_starting(places.names, path))] = True
            if path[-1].isdigit():  # P1010 is not below P101.
                here[bisect_left(places.names, path + "0") : bisect_left(places.names, path + ":")] = False
        return cls(here[places.terms], (told / (told.max(initial=0) or 1))[places.terms])


def _starting(paths: list[str], start: str) -> tuple[int, int]:
    return bisect_left(paths, start), bisect_left(paths, start + _LAST)


def _path(funcloc: str, text: str, scope: Scope) -> str:
    """Records tell a funcloc's path, which may come from a table of parents and so differ from its code."""
    corpus, code = scope.corpus, bare(funcloc)
    named = [tag for tag in sorted(tags(text), key=len, reverse=True) if not tag.isdigit()]
    for term in [WHOLE + code, code] if code else named:
        if term in corpus.codes.numbers:
            places = np.unique(corpus.places.terms[corpus.codes.holding(term) & scope.visible])
            shared = commonprefix([corpus.places.names[place] for place in places])  # noqa: RUF071
            if len(places) == 1 or shared.endswith(term):
                return shared
    return packed(funcloc)
