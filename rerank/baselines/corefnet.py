"""CorefNet (Fang, Li and Zhu 2019): whether two mentions are of one event. The numbers are the paper's equations."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from index.tokens import Tokens
from rerank.baselines.events import REACH, Arguments, Event, Switches
from rerank.models.networks import mean_vectors

WORD, POSITION = 50, 10
FILTERS, KERNELS = WORD + POSITION, (3, 4, 5)
DROPOUT = 0.5
PAIR, HIDDEN = 64, 128
"""The widths of the pair features' layer and of the classifier, which the paper does not give."""


class CorefNet(nn.Module):
    """The network. Of the transformer it uses the embedding table alone, where the paper has GloVe."""

    axes: Tensor
    centre: Tensor

    def __init__(self, transformer: Any, tokens: Tokens, features: int, switches: Switches) -> None:
        super().__init__()
        self.transformer, self.tokens, self.switches = transformer.requires_grad_(False), tokens, switches
        width = transformer.get_input_embeddings().embedding_dim
        self.register_buffer("axes", torch.eye(width, WORD))
        self.register_buffer("centre", torch.zeros(width))
        self.positions = nn.Parameter(torch.randn(2 * REACH + 1, POSITION))
        self.embedding_norm, self.dropout = nn.BatchNorm1d(FILTERS), nn.Dropout(DROPOUT)
        self.convolutions = nn.ModuleList(nn.Conv1d(FILTERS, FILTERS, size) for size in KERNELS)
        self.pair = nn.Sequential(nn.Linear(features, PAIR), nn.BatchNorm1d(PAIR), nn.ReLU())
        if switches.attention:
            self.across, self.within = nn.Linear(FILTERS, 3 * FILTERS, False), nn.Linear(FILTERS, 3 * FILTERS, False)
        joined = 2 * FILTERS + PAIR + switches.roles * 2 * len(Arguments._fields) * WORD
        self.classifier = nn.Sequential(
            nn.Linear(joined, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(HIDDEN, 1)
        )
        self.eval()

    def adopt(self, events: Sequence[Event]) -> None:
        """Reduce word vectors to the axes on which these events' words differ most. This comes before training."""
        vectors = self._wide(sorted({word for event in events for word in event.window}))
        self.centre = vectors.mean(dim=0)
        axes = torch.linalg.eigh(torch.cov(vectors.T, correction=0)).eigenvectors.flip(1)[:, :WORD]
        self.axes = nn.functional.pad(axes, (0, WORD - axes.shape[1])).contiguous()

    def forward(self, events: Sequence[Event], first: np.ndarray, second: np.ndarray, features: np.ndarray) -> Tensor:
        """Return the log-odds of each pair of positions in `events`. What depends on one event is computed once."""
        words = self._embed([event.window for event in events])
        given = words.any(dim=2)
        given[:, REACH] = True  # Or a text without words would have nothing to attend to.
        pairs = torch.from_numpy(np.c_[first, second]).to(words.device)
        states, given = self._convolve(words, given), _of(given, pairs)
        states = self._attend(states, pairs, given) if self.switches.attention else _of(states, pairs)
        parts = [states.masked_fill(~given[..., None], -torch.inf).max(dim=2).values]
        if self.switches.roles:
            roles = self._embed([event.arguments for event in events]) / WORD**0.5  # Or these 400 inputs dominate.
            parts.append(_of(self.dropout(roles), pairs))  # 6
        parts.append(self.pair(torch.from_numpy(features).to(words)))
        return self.classifier(torch.cat([part.flatten(1) for part in parts], dim=1))[:, 0].float()  # 7 to 9

    def _convolve(self, words: Tensor, given: Tensor) -> Tensor:
        embedded = torch.cat([words, self.positions.expand(len(words), -1, -1)], dim=2).mT
        states = embedded = self.dropout(self.embedding_norm(embedded)) * given[:, None]
        for size, convolution in zip(KERNELS, self.convolutions, strict=True):
            states = convolution(nn.functional.pad(states, ((size - 1) // 2, size // 2))).relu()
        return (states + embedded if self.switches.residual else states).mT  # 2

    def _attend(self, states: Tensor, pairs: Tensor, given: Tensor) -> Tensor:
        """Return the word states after each event's words attend to the other's, and then all to each other."""
        attention = nn.functional.scaled_dot_product_attention
        (queries, keys, values), others = self.across(states).chunk(3, dim=2), pairs.flip(1)
        crossed = attention(_of(queries, pairs), _of(keys, others), _of(values, others), given.flip(1)[:, :, None])  # 3
        queries, keys, values = self.within(crossed.flatten(1, 2)[:, None]).chunk(3, dim=3)  # 4
        return attention(queries, keys, values, given.flatten(1)[:, None, None]).view_as(crossed)  # 5

    def _embed(self, rows: Sequence[Sequence[str]]) -> Tensor:
        """Return (rows, texts, `WORD`): a vector of variance 1 for each text, or zero for a blank."""
        numbers = {text: number for number, text in enumerate(dict.fromkeys(chain.from_iterable(rows)))}
        wide = self._wide(list(numbers))
        vectors = WORD**0.5 * nn.functional.normalize((wide - self.centre) @ self.axes) * wide.any(dim=1, keepdim=True)
        return vectors[torch.tensor([[numbers[text] for text in row] for row in rows])].float()

    def _wide(self, texts: Sequence[str]) -> Tensor:
        return mean_vectors(self.transformer, self.tokens, [text.lower() for text in texts])


def _of(values: Tensor, pairs: Tensor) -> Tensor:
    """Return (pairs, 2, ...): the values of each pair's two events."""
    return values.index_select(0, pairs.flatten()).unflatten(0, (-1, 2))
