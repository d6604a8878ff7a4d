"""Trains PR-CDLM's adapter to choose among the linker's own candidates for a solution, or none of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from index.encoders import TokenEncoder
from index.progress import Progress, silent
from rerank.linkage.scored import ScoredPairs
from rerank.models.pr_cdlm import Reading, forward
from rerank.models.shortlist import WIDE, Shortlist, doubtful
from rerank.records import Pairs

MAX_LISTS = 8000
"""The base's states of more would not fit into a gigabyte."""
LEAST_NONE = 0.01
"""The probability of no problem that any list starts from."""
TOKEN_DROPOUT = 0.2
CHECKED_EVERY = 10
"""One list in so many is not learnt from, and chooses the epoch."""


@dataclass(frozen=True)
class Labelled:
    """One tenant's predictions, made without the links that label them."""

    scored: ScoredPairs
    right: np.ndarray
    """(pairs,)"""
    weights: np.ndarray
    """(solutions,): how far each one's label holds. Without a right pair, it has no problem among its candidates."""


@dataclass(frozen=True)
class Lists:
    reading: Reading
    members: list[np.ndarray]
    """The positions of each solution's pairs."""
    right: np.ndarray
    probabilities: np.ndarray
    """Those that the linker has given. The adapter learns what they leave open."""
    weights: np.ndarray

    @classmethod
    def of_doubtful(cls, base: TokenEncoder, some: list[Labelled], progress: Progress = silent) -> Self | None:
        positions = [doubtful(each.scored, WIDE, each.weights > 0.1) for each in some]
        return cls._at(base, some, positions, progress)

    @classmethod
    def of_sure(cls, base: TokenEncoder, some: list[Labelled], progress: Progress = silent) -> Self | None:
        """Set each inferred link against its next two candidates, by text alone: all else has made it sure."""
        positions = [
            np.flatnonzero((each.weights > 0)[each.scored.pairs.solutions] & (each.scored.ranks < 3)) for each in some
        ]
        if lists := cls._at(base, some, positions, progress):
            lists.reading.features[:], lists.probabilities[:] = 0, 1
        return lists

    @classmethod
    def _at(
        cls, base: TokenEncoder, some: list[Labelled], positions: list[np.ndarray], progress: Progress
    ) -> Self | None:
        solutions = [each.scored.pairs.solutions[at] for each, at in zip(some, positions, strict=True)]
        every = sum(len(np.unique(own)) for own in solutions) // MAX_LISTS + 1
        asked, columns, count, members = [], [], 0, []
        for each, at, own in zip(some, positions, solutions, strict=True):
            at = at[np.isin(own, np.unique(own)[::every])]
            pairs: Pairs = each.scored.pairs[at]
            asked += [(each.scored.part, Shortlist.at(each.scored, at))] * bool(len(at))
            columns.append((each.right[at], each.scored.probabilities[at], each.weights[pairs.solutions]))
            members += np.split(count + np.arange(len(at)), np.flatnonzero(np.diff(pairs.solutions, prepend=-1)))[1:]
            count += len(at)
        if not members:
            return None
        right, probabilities, weights = np.concatenate(columns, axis=1, dtype=np.float32)
        return cls(Reading.of(base, asked, progress), members, right, probabilities, weights)


class Listwise:
    name = "PR-CDLM"
    batch_size = 24
    layer_rate, head_rate = 1e-3, 1e-2

    def __init__(self, adapter: dict[str, np.ndarray], lists: Lists) -> None:
        self.network = nn.ParameterDict({name: torch.tensor(weights) for name, weights in adapter.items()})
        self._lists, numbers = lists, np.arange(len(lists.members))
        self._learnt, self._checked = (numbers[(numbers % CHECKED_EVERY == 1) == side] for side in (False, True))
        self.size = len(self._learnt)
        self.epochs = int(np.clip(400 * self.batch_size / self.size, 2, 8))

    @property
    def adapter(self) -> dict[str, np.ndarray]:
        return {name: weights.detach().numpy() for name, weights in self.network.items()}

    def parameter_groups(self) -> list[dict]:
        rates = {name: self.head_rate if name in ("direct", "last") else self.layer_rate for name in self.network}
        return [{"params": [self.network[name]], "lr": rate, "weight_decay": 0.1} for name, rate in rates.items()]

    def loss(self, examples: np.ndarray, rng: np.random.Generator) -> Tensor:
        return self._loss(self._learnt[examples], rng) / len(examples)

    @torch.no_grad()
    def validate(self) -> float:
        starts = range(0, len(self._checked), self.batch_size)
        return -sum(float(self._loss(self._checked[start : start + self.batch_size])) for start in starts)

    def _loss(self, numbers: np.ndarray, rng: np.random.Generator | None = None) -> Tensor:
        lists, members = self._lists, [self._lists.members[number] for number in numbers]
        at = np.concatenate(members)
        states, *others = lists.reading.inputs(at)
        if rng:
            states *= rng.random((len(states), 1)) > TOKEN_DROPOUT
        scores = forward(torch, dict(self.network), *map(torch.from_numpy, (states, *others))).float()
        owners = torch.from_numpy(np.repeat(np.arange(len(members)), list(map(len, members))))
        right, before = torch.from_numpy(lists.right[at]), torch.from_numpy(lists.probabilities[at])

        def summed(values: Tensor) -> Tensor:
            return torch.zeros(len(members)).index_add(0, owners, values)

        odds, none = before * scores.clamp(-20, 20).exp(), (1 - summed(before)).clamp(LEAST_NONE)
        chosen = summed(odds * right) + none * (summed(right) == 0)
        weights = torch.from_numpy(lists.weights[[each[0] for each in members]])
        return (weights * ((summed(odds) + none) / chosen).log()).sum()
