"""Pairs of problems that may report one event."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from rerank.linkage.funclocs import Relation

BLOCK = 512
"""Problems that are weighed together, against themselves and as many before them. So a growing log changes only its
last block, and a flood costs linear time."""


@dataclass(frozen=True)
class Suspects:
    """Records are named by their rows."""

    later: np.ndarray
    earlier: np.ndarray
    log_odds: np.ndarray
    """That the two are one event, if nothing was fixed in between."""
    relations: np.ndarray
    """Of their funclocs."""
    foils: np.ndarray
    """The problem that is most like the later one among those of other days, or -1."""

    @classmethod
    def joined(cls, some: Iterable["Suspects"]) -> Self:
        none = np.zeros(0, int)
        parts = [cls(none, none, np.zeros(0), none, none), *some]
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    @classmethod
    def decided(cls, later: np.ndarray, earlier: np.ndarray) -> Self:
        """Return the pairs that a person calls one event."""
        return cls(
            later, earlier, np.full(len(later), np.inf), np.full(len(later), Relation.UNKNOWN), np.full(len(later), -1)
        )

    def __len__(self) -> int:
        return len(self.later)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def renamed(self, rows: np.ndarray) -> Self:
        """With `rows[n]` in place of each row `n`."""
        foils = np.where(self.foils < 0, -1, rows[self.foils])
        return replace(self, later=rows[self.later], earlier=rows[self.earlier], foils=foils)


@dataclass(frozen=True)
class Block:
    rows: np.ndarray
    """Problems of one tenant, by time."""
    start: int
    """Those before this position are an earlier block's own."""


def blocks(problems: np.ndarray, tenants: np.ndarray) -> Iterator[Block]:
    """Cuts the rows of problems that are sorted by tenant and time. `tenants` has a value for each of them."""
    for own in np.split(problems, np.flatnonzero(tenants[1:] != tenants[:-1]) + 1):
        for start in range(0, len(own), BLOCK):
            yield Block(own[max(start - BLOCK, 0) : start + BLOCK], min(start, BLOCK))
