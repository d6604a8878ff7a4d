"""The objectives of PR-CDLM's two stages of training: in-batch for the encoder, then listwise for the pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from rerank.linkage.decoding import ranks
from rerank.models.networks import BiEncoder, PairReader, PrCdlm
from rerank.models.sequences import Sequences
from rerank.records import Pairs, Slice
from rerank.training.data import TenantSplit, TrainingData

TOKEN_DROPOUT = 0.15
"""Leaving tokens out regularises as dropout does, and saves time where dropout costs it."""
SHARPNESS = 16.0
"""Turns cosines into logits."""
NEGATIVES = 2
EASY = 4.0
"""A link that leads its rivals by these log-odds has nothing to teach."""
RESIDUAL = 0.5
"""How much of the linker's log-odds PR-CDLM is given. It learns what that leaves open."""


@dataclass(frozen=True)
class HardList:
    """A link and then its strongest rivals, with the linker's log-odds of each."""

    part: Slice
    pairs: Pairs
    log_odds: np.ndarray


class InBatch:
    """Tunes the sentence encoder to bring each solution nearer its problem than the batch's other problems.

    A text is read once and meets every other, so a second of this teaches more than a second of reading pairs.
    """

    name = "encoder"
    batch_size = 48
    epochs = 6
    rate = 1.5e-4

    def __init__(self, network: BiEncoder, training_data: TrainingData) -> None:
        self.network = network
        self._solutions, self._problems = _texts(
            [(tenant_split, tenant_split.training) for tenant_split in training_data.tenant_splits]
        )
        self._held_out = _texts([(tenant_split, tenant_split.held_out) for tenant_split in training_data.tenant_splits])
        self.size = len(self._solutions)

    def parameter_groups(self) -> list[dict]:
        return [{"params": unfreeze(self.network.transformer, share=1), "lr": self.rate}]

    def loss(self, examples: np.ndarray, rng: np.random.Generator) -> Tensor:
        solutions, problems = self._solutions[examples], self._problems[examples]
        entries = self.network.tokenize(np.r_[solutions, problems])
        kept = [[token for token in tokens if len(tokens) < 4 or rng.random() > TOKEN_DROPOUT] for tokens in entries]
        left, right = self.network(kept).chunk(2)
        alike = ((solutions[:, None] == solutions) | (problems[:, None] == problems)) & ~np.eye(
            len(examples), dtype=bool
        )
        logits = (SHARPNESS * left @ right.T).masked_fill(torch.from_numpy(alike).to(left.device), -torch.inf)
        own = torch.arange(len(examples), device=left.device)
        return (nn.functional.cross_entropy(logits, own) + nn.functional.cross_entropy(logits.T, own)) / 2

    @torch.no_grad()
    def validate(self) -> float:
        """Return the mean of minus the log rank of each held-out solution's problem among all of theirs."""
        left, right = self.network(self.network.tokenize(np.concatenate(self._held_out))).chunk(2)
        cosines = left @ right.T
        return -float(torch.log1p((cosines > cosines.diagonal()[:, None] + 1e-4).sum(dim=1)).mean())


class Listwise:
    """Teaches PR-CDLM to pick each solution's problem from among the rivals that the linker scores highest."""

    name = "PR-CDLM"
    batch_size = 8
    epochs = 2
    rate, head_rate = 6e-5, 3e-4

    def __init__(self, network: PrCdlm, training: list[HardList], held_out: list[HardList]) -> None:
        self.network = network
        self._lists, self._held_out = training, held_out
        self.size = len(training)

    @classmethod
    def of(cls, network: PrCdlm, training_data: TrainingData) -> Self:
        training = [
            each
            for tenant_split in training_data.tenant_splits
            for each in hard_lists(tenant_split, tenant_split.training)
        ]
        return cls(
            network,
            training,
            [
                each
                for tenant_split in training_data.tenant_splits
                for each in hard_lists(tenant_split, tenant_split.held_out)
            ],
        )

    def parameter_groups(self) -> list[dict]:
        return upper_half_and_head(self.network, self.rate, self.head_rate)

    def loss(self, examples: np.ndarray, rng: np.random.Generator) -> Tensor:
        return self._loss([self._lists[example] for example in examples])

    @torch.no_grad()
    def validate(self) -> float:
        return -float(self._loss(self._held_out)) if self._held_out else 0.0

    def _loss(self, lists: list[HardList]) -> Tensor:
        sequences = Sequences.join([self.network.sequencer(each.part, each.pairs) for each in lists])
        scores = self.network.read(sequences).view(len(lists), -1)
        given = torch.from_numpy(np.stack([each.log_odds for each in lists])).to(scores)
        return -(scores + RESIDUAL * given).log_softmax(dim=1)[:, 0].mean()


def hard_lists(tenant_split: TenantSplit, links: Pairs) -> list[HardList]:
    """Return each link that does not lead by `EASY`, with its strongest rivals.

    A link that was written as one entry is left out, since its time and funcloc give it away.
    """
    pairs, log_odds = tenant_split.blind.pairs, tenant_split.blind.evidence.strength
    right = pairs.among(links) & ~tenant_split.part.one_entry(pairs)
    order = ranks(pairs.solutions, np.where(right, np.inf, log_odds))
    chosen = np.isin(pairs.solutions, np.intersect1d(pairs.solutions[right], pairs.solutions[order == NEGATIVES]))
    lists = np.column_stack([np.flatnonzero(chosen & (order == place)) for place in range(1 + NEGATIVES)])
    hard = lists[log_odds[lists[:, 0]] - log_odds[lists[:, 1]] < EASY]
    return [HardList(tenant_split.part, pairs[at], log_odds[at]) for at in hard]


def _texts(links: list[tuple[TenantSplit, Pairs]]) -> tuple[np.ndarray, np.ndarray]:
    return (
        np.concatenate([tenant_split.part.solutions.texts[pairs.solutions] for tenant_split, pairs in links]),
        np.concatenate([tenant_split.part.problems.texts[pairs.problems] for tenant_split, pairs in links]),
    )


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
