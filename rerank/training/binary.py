"""How CorefNet is trained (its equation 10): every pair corefers or does not, with none left out for balance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from rerank.scorers.corefnet_log import LogCorefNet, events_of
from rerank.training.drills import Drill

RATE = 1e-3
EPOCHS = 50
"""The paper's epochs, at Adam's usual rate."""
MAX_SAMPLE = 1000
"""Solutions that set the axes of the word vectors, and held-out ones that are read after each epoch."""

Group = TypeVar("Group")


@dataclass
class Binary(Generic[Group]):
    """An example is a group of pairs that share their mentions, such as a document."""

    name: str
    network: Any
    read: Callable[[Sequence[Group]], tuple[Tensor, np.ndarray]]
    """The log-odds of some groups' pairs, and which of them are right."""
    training: Sequence[Group]
    held_out: Sequence[Group]
    epochs: int
    batch_size: int = 16
    groups: list[dict] | None = None
    """Of parameters, if not all learn at `RATE`."""

    def __post_init__(self) -> None:
        self.size = len(self.training)

    def parameter_groups(self) -> list[dict]:
        return self.groups or [{"params": [w for w in self.network.parameters() if w.requires_grad], "lr": RATE}]

    def loss(self, examples: np.ndarray, rng: np.random.Generator) -> Tensor:
        """Dropout is seeded, so that a step can be repeated, and stays out of the transformer, where it is slow."""
        self.network.train().transformer.eval()
        with torch.random.fork_rng([]):
            torch.manual_seed(rng.integers(2**32))
            scores, right = self.read([self.training[example] for example in examples])
        self.network.eval()
        return torch.nn.functional.binary_cross_entropy_with_logits(scores, torch.from_numpy(right).to(scores))

    def validate(self) -> float:
        """Average precision, since the threshold is chosen afterwards."""
        scores, right = self.judge(self.held_out)
        places = 1 + np.flatnonzero(right[np.lexsort((right, -scores))])
        return float(np.mean(np.arange(1, len(places) + 1) / places)) if len(places) else 0.0

    @torch.no_grad()
    def judge(self, groups: Sequence[Group]) -> tuple[np.ndarray, np.ndarray]:
        """What `read` gives, for any number of groups."""
        read = [self.read(groups[start : start + self.batch_size]) for start in range(0, len(groups), self.batch_size)]
        scores = np.concatenate([np.zeros(0), *(scores.cpu().numpy() for scores, _ in read)])
        return scores, np.concatenate([np.zeros(0, bool), *(right for _, right in read)])


def stages(network: LogCorefNet, training: list[Drill], held_out: list[Drill]) -> list[Binary]:
    """On a log, a group is a solution with the problems that it is offered. Batch normalisation needs two of them."""

    def read(lists: Sequence[tuple[Drill, np.ndarray]]) -> tuple[Tensor, np.ndarray]:
        scores = network.read([(drill.part, drill.pairs[at]) for drill, at in lists])
        return scores, np.concatenate([drill.right[at] for drill, at in lists])

    lists, checked = ([(d, at) for d in drills for at in d.lists if len(at) > 1] for drills in (training, held_out))
    if not lists:
        return []
    sample = lists[:: len(lists) // MAX_SAMPLE + 1]
    sides = [
        (d.part.solutions[d.pairs.solutions[at[:1]]], d.part.problems[d.pairs.problems[at[:1]]]) for d, at in sample
    ]
    network.adopt([event for both in sides for records in both for event in events_of(records)])
    return [Binary("pairs", network, read, lists, checked[:: len(checked) // MAX_SAMPLE + 1], EPOCHS)]
