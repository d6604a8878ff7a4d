"""How NeuralCoref is trained: on all pairs, then on the top pairs, then by ranking (equations 3.6 to 3.8).

Each loss takes a row per solution and a column per antecedent. Column 0 is having none, and padding is neither `true`
nor `false`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from rerank.records import Records
from rerank.scorers.neuralcoref import NeuralCoref, features_of
from rerank.training.drills import Drill

FALSE_NEW, FALSE_ANAPHOR, WRONG_LINK = 0.8, 0.4, 1.0
"""What each kind of mistake costs: a missed problem, one where there is none, and the wrong one."""
MAX_CHECKED = 1000
"""Held-out solutions that are read after each epoch."""

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


def all_pairs(scores: Tensor, true: Tensor, false: Tensor) -> Tensor:
    return -(logsigmoid(scores) * true + logsigmoid(-scores) * false).sum(dim=1)


def top_pairs(scores: Tensor, true: Tensor, false: Tensor) -> Tensor:
    return -logsigmoid(_best(scores, true)) - logsigmoid(-_best(scores, false))


def ranking(scores: Tensor, true: Tensor, false: Tensor) -> Tensor:
    """The costliest violation of the margin. A true antecedent costs nothing, so the loss is never negative."""
    costs = torch.where(true[:, :1], FALSE_ANAPHOR, WRONG_LINK).repeat(1, scores.shape[1])
    costs[:, 0] = FALSE_NEW
    return (costs * false * (1 + scores - _best(scores, true)[:, None])).amax(dim=1)


def _best(scores: Tensor, among: Tensor) -> Tensor:
    return scores.masked_fill(~among, -torch.inf).amax(dim=1)


@dataclass(frozen=True)
class _Table:
    """The mention-pair table of some drills. The words' vectors never change, so they are averaged once."""

    solutions: Tensor
    problems: Tensor
    antecedents: Tensor
    """For each solution, rows of `problems`, filled up with -1."""
    features: Tensor
    right: Tensor

    @staticmethod
    def of(network: NeuralCoref, drills: list[Drill]) -> "_Table | None":
        if not (drills := [drill for drill in drills if len(drill.pairs)]):
            return None
        solutions, rows = _mentions(network, [(each.part.solutions, each.pairs.solutions) for each in drills])
        problems, places = _mentions(network, [(each.part.problems, each.pairs.problems) for each in drills])
        columns = np.arange(len(rows)) - np.searchsorted(rows, rows)

        def spread(values: np.ndarray, filler: int) -> Tensor:
            table = np.full((len(solutions), columns.max() + 1, *values.shape[1:]), filler, values.dtype)
            table[rows, columns] = values
            return torch.from_numpy(table).to(solutions.device)

        features = np.concatenate([features_of(each.part, each.pairs) for each in drills])
        right = np.concatenate([each.right for each in drills])
        return _Table(solutions, problems, spread(places, -1), spread(features, 0), spread(right, 0))

    def read(
        self, network: NeuralCoref, rows: np.ndarray, noise: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """What a loss takes."""
        antecedents, right = self.antecedents[rows], self.right[rows]
        given = antecedents >= 0
        problems, features = self.problems[antecedents[given]], self.features[rows][given]
        linked, alone = network(self.solutions[rows], problems, given.nonzero()[:, 0], features, noise)
        scores = torch.cat([alone[:, None], linked.new_zeros(given.shape).masked_scatter(given, linked)], dim=1)
        has_one = right.any(dim=1, keepdim=True)
        return scores, torch.cat([~has_one, right], dim=1), torch.cat([has_one, given & ~right], dim=1)


def _mentions(network: NeuralCoref, sides: list[tuple[Records, np.ndarray]]) -> tuple[Tensor, np.ndarray]:
    """The vectors of the records that these positions name, each once, and for every position its row among them."""
    vectors: list[Tensor] = []
    rows = []
    for records, positions in sides:
        distinct, places = np.unique(positions, return_inverse=True)
        rows.append(places + sum(map(len, vectors)))
        vectors.append(network.mentions(records[distinct]))
    return torch.cat(vectors), np.concatenate(rows)


@dataclass
class Phase:
    """An example is a solution with its antecedents."""

    name: str
    measure: Loss
    rate: float
    network: NeuralCoref
    training: _Table
    held_out: _Table | None
    size: int
    batch_size: int = 32
    epochs: int = 20

    def parameter_groups(self) -> list[dict]:
        return [{"params": [weight for weight in self.network.parameters() if weight.requires_grad], "lr": self.rate}]

    def loss(self, examples: np.ndarray, rng: np.random.Generator) -> Tensor:
        noise = torch.Generator(self.training.solutions.device).manual_seed(int(rng.integers(2**32)))
        return self.measure(*self.training.read(self.network, examples, noise)).mean()

    @torch.no_grad()
    def validate(self) -> float:
        if self.held_out is None:
            return 0.0
        count = len(self.held_out.solutions)
        rows = np.arange(0, count, count // MAX_CHECKED + 1)
        return -float(self.measure(*self.held_out.read(self.network, rows)).mean())


def stages(network: NeuralCoref, training: list[Drill], held_out: list[Drill]) -> list[Phase]:
    """The later phases refine what the first has learnt, so they take smaller steps."""
    if (table := _Table.of(network, training)) is None:
        return []
    shared = (network, table, _Table.of(network, held_out), len(table.solutions))
    return [
        Phase("all pairs", all_pairs, 1e-3, *shared),
        Phase("top pairs", top_pairs, 3e-4, *shared),
        Phase("ranking", ranking, 1e-4, *shared),
    ]
