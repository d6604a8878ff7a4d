"""Trains the thesis's models: on each solution's link, beside random other problems of its window (section 3.4.3)."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from index.devices import on_gpu
from index.progress import Progress
from rerank.models.architectures import Architecture
from rerank.models.networks import PairReader
from rerank.models.sequences import Sequencer, Sequences
from rerank.records import DAY_HOURS, Pairs, Slice
from rerank.training.data import TenantSplit
from rerank.training.loop import Objective, State, optimise

RIVALS = 16
"""Draws from each window. Section 5.1 of the thesis advises a limit, since all of them would swamp the links."""
RIVAL_HOURS = 14 * DAY_HOURS
"""Older problems would teach a model no more than to look at the time."""
ALONE = 0.1
"""An open solution that is less likely than this to have a problem stands for one that has none."""
WARMUP_STEPS = 8
"""A share of the planned steps could outlast a short run."""


@dataclass(frozen=True)
class SampledPairs:
    """Some solutions of one tenant, each with its rivals and, if it has one, its link."""

    part: Slice
    pairs: Pairs
    right: np.ndarray

    @classmethod
    def draw(cls, part: Slice, links: Pairs, alone: np.ndarray, window: float, rng: np.random.Generator) -> Self:
        """Draw random rivals for the solutions of these links, and for the solutions `alone` that have no problem."""
        windows, solutions = part.windows(min(window, RIVAL_HOURS)), np.r_[links.solutions, alone]
        asking = np.repeat(solutions[windows.stop[solutions] > windows.start[solutions]], RIVALS)
        pairs = Pairs.union(links, Pairs(asking, rng.integers(windows.start[asking], windows.stop[asking])))
        return cls(part, pairs, pairs.among(links))

    @property
    def lists(self) -> list[np.ndarray]:
        """The positions of each solution's pairs."""
        starts = np.flatnonzero(np.diff(self.pairs.solutions, prepend=-1))
        return np.split(np.arange(len(self.pairs)), starts)[1:]


@dataclass(frozen=True)
class Effort:
    seconds: float
    examples: int
    """How many it saw, with repeats."""
    epochs: float
    cut_short: bool

    @classmethod
    def of(cls, stage: Objective, state: State) -> Self:
        seen = state.step * min(stage.batch_size, stage.size)
        return cls(state.seconds, seen, seen / stage.size, state.cut_short)

    def plus(self, other: Self) -> Self:
        sums = self.seconds + other.seconds, self.examples + other.examples, self.epochs + other.epochs
        return type(self)(*sums, self.cut_short or other.cut_short)


def sample_pairs(
    tenant_splits: list[TenantSplit], kind: Architecture, window: float, seed: int
) -> tuple[list[SampledPairs], list[SampledPairs]]:
    """Return the training pairs and the held-out pairs of each tenant.

    A model that is told the time does not train on links written as one entry, which would teach a delay of zero.
    """
    rng, training, held_out = np.random.default_rng(seed), [], []
    for tenant_split in tenant_splits:
        part, scored, links = tenant_split.part, tenant_split.scored, tenant_split.training
        linked = np.bincount(scored.pairs.solutions, scored.probabilities, len(part.solutions))
        alone = np.setdiff1d(np.flatnonzero(linked < ALONE), tenant_split.held_out.solutions)
        training.append(SampledPairs.draw(part, links[~(part.one_entry(links) & kind.features)], alone, window, rng))
        held_out.append(SampledPairs.draw(part, tenant_split.held_out, alone[:0], window, rng))
    return training, held_out


def new_network(kind: Architecture, transformer: Any, sequencer: Sequencer, seed: int) -> Any:
    """Build a seeded network around this transformer, which training will change."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return kind.build(transformer, sequencer).to("cuda" if on_gpu() else "cpu")


def train_in_stages(
    kind: Architecture,
    network: Any,
    samples: tuple[list[SampledPairs], list[SampledPairs]],
    seconds: float,
    seed: int,
    checkpoint_dir: Path,
    progress: Progress,
) -> Effort:
    """Train a network stage by stage. The stages share the time evenly, and what one leaves goes to the rest."""
    stages = [stage for stage in resolve_name(kind.stages)(network, *samples) if stage.size]
    effort = Effort(0.0, 0, 0.0, False)
    for place, stage in enumerate(stages):
        share = max(seconds - effort.seconds, 1e-3) / (len(stages) - place)
        state = optimise(stage, share, seed, checkpoint_dir / f"stage-{place}.step", progress, WARMUP_STEPS)
        effort = effort.plus(Effort.of(stage, state))
    return effort


MAX_CHECKED = 200
"""Held-out links that are read after each epoch."""

Example = tuple[SampledPairs, int, np.ndarray]
"""The position of a link, and those of its rivals."""


class Balanced:
    """An example is a link and one of its rivals, which is drawn afresh in each epoch."""

    name = "pairs"
    batch_size = 4
    epochs = 5
    rate, head_rate = 6e-5, 5e-4

    def __init__(self, network: PairReader, training: list[SampledPairs], held_out: list[SampledPairs]) -> None:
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
            self.network.sequencer(sampled.part, sampled.pairs[np.array([link, rng.choice(rivals)])])
            for sampled, link, rivals in examples
        ]
        scores = self.network.read(Sequences.join(sequences)).view(-1, 2)
        return -(nn.functional.logsigmoid(scores[:, 0]) + nn.functional.logsigmoid(-scores[:, 1])).mean() / 2


def stages(network: PairReader, training: list[SampledPairs], held_out: list[SampledPairs]) -> list[Balanced]:
    return [Balanced(network, training, held_out)]


def _examples(samples: list[SampledPairs]) -> list[Example]:
    lists = ((sampled, at[sampled.right[at]], at[~sampled.right[at]]) for sampled in samples for at in sampled.lists)
    return [(sampled, links[0], rivals) for sampled, links, rivals in lists if len(links) and len(rivals)]


def upper_half_and_head(network: PairReader, rate: float, head_rate: float) -> list[dict]:
    """Unfreeze the transformer's upper half, and return parameter groups: it at `rate`, the new head at its own."""
    head = [weight for name, weight in network.named_parameters() if not name.startswith("transformer.")]
    return [{"params": unfreeze(network.transformer, share=0.5), "lr": rate}, {"params": head, "lr": head_rate}]


def unfreeze(transformer: nn.Module, share: float) -> list[nn.Parameter]:
    """Unfreeze this upper share of the layers, and return its weights.

    The embedding table, which is most of the weights, never learns.
    """
    stacks = (module for module in transformer.modules() if isinstance(module, nn.ModuleList))
    layers = max(stacks, key=len)
    transformer.requires_grad_(False)
    return list(layers[int(len(layers) * (1 - share)) :].requires_grad_(True).parameters())
