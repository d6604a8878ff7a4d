"""How the thesis trains its transformers (section 3.4.3): a link or not, on as many random pairs as links."""

import numpy as np
import torch
from torch import Tensor, nn

from rerank.scorers.networks import PairReader
from rerank.scorers.sequences import Sequences
from rerank.training.drills import Drill
from rerank.training.objectives import upper_half_and_head

MAX_CHECKED = 200
"""Held-out links that are read after each epoch."""

Example = tuple[Drill, int, np.ndarray]
"""The position of a link, and those of its rivals."""


class Balanced:
    """An example is a link and one of its rivals, which is drawn afresh in each epoch."""

    name = "pairs"
    batch_size = 4
    epochs = 5
    rate, head_rate = 6e-5, 5e-4

    def __init__(self, network: PairReader, training: list[Drill], held_out: list[Drill]) -> None:
        self.network = network
        self._examples, checked = _examples(training), _examples(held_out)
        self._held_out = checked[:: len(checked) // MAX_CHECKED + 1]
        self.size = len(self._examples)

    def parameter_groups(self) -> list[dict]:
        return upper_half_and_head(self.network, self.rate, self.head_rate)

    def loss(self, examples: np.ndarray, rng: np.random.Generator) -> Tensor:
        return self._loss([self._examples[example] for example in examples], rng)

    @torch.no_grad()
    def validate(self) -> float:
        return -float(self._loss(self._held_out, np.random.default_rng(0))) if self._held_out else 0.0

    def _loss(self, examples: list[Example], rng: np.random.Generator) -> Tensor:
        sequences = [
            self.network.sequencer(drill.part, drill.pairs[np.array([link, rng.choice(rivals)])])
            for drill, link, rivals in examples
        ]
        scores = self.network.read(Sequences.join(sequences)).view(-1, 2)
        return -(nn.functional.logsigmoid(scores[:, 0]) + nn.functional.logsigmoid(-scores[:, 1])).mean() / 2


def stages(network: PairReader, training: list[Drill], held_out: list[Drill]) -> list[Balanced]:
    return [Balanced(network, training, held_out)]


def _examples(drills: list[Drill]) -> list[Example]:
    lists = ((drill, at[drill.right[at]], at[~drill.right[at]]) for drill in drills for at in drill.lists)
    return [(drill, links[0], rivals) for drill, links, rivals in lists if len(links) and len(rivals)]
