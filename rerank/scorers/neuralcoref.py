"""The mention-ranking model of Ebner (2022), section 3.3, after Clark and Manning (2016)."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from index.progress import Progress, silent
from rerank.records import Pairs, Records, Slice
from rerank.scorers import STAGE
from rerank.scorers.networks import mean_vectors
from rerank.scorers.sequences import Sequencer, pair_features

HIDDEN, DROPOUT = (1000, 500, 500), 0.5
SPANS, FEATURES = 3, 3
"""A mention is its own text, the entries before it and those after it. A pair adds funcloc, time and distance."""
SPAN_LENGTH = 8.0
"""Of a span's vector. It makes the text as loud in the first layer as the features are."""
DISTANCE_SCALE = 50
"""The number of problems in between at which the distance feature is 1."""
BLOCK = 4096
"""Pairs that are scored at once."""


class NeuralCoref(nn.Module):
    """One network scores a problem as a solution's antecedent, and another that the solution has none.

    Of the transformer it uses the embedding table alone, where the thesis has fastText's subword vectors.
    """

    def __init__(self, transformer: Any, sequencer: Sequencer) -> None:
        super().__init__()
        self.transformer = transformer.requires_grad_(False)
        self.sequencer = sequencer
        width = SPANS * transformer.get_input_embeddings().embedding_dim
        self.single, self.pair = _FeedForward(width), _FeedForward(width)
        # The pair network's first layer is a sum of three parts, so that a solution's part is computed once.
        self.antecedent, self.features = nn.Linear(width, HIDDEN[0], False), nn.Linear(FEATURES, HIDDEN[0], False)

    def mentions(self, records: Records) -> Tensor:
        """For each record, the mean word vector of each span."""
        contexts = zip(records.texts, records.contexts, strict=True)
        spans = [span for own, (before, after) in contexts for span in (own, " ".join(before), " ".join(after))]
        return SPAN_LENGTH * mean_vectors(self.transformer, self.sequencer.tokens, spans).view(len(records), -1)

    def forward(
        self,
        solutions: Tensor,
        problems: Tensor,
        owners: Tensor,
        features: Tensor,
        noise: torch.Generator | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Each pair's score, and each solution's for having no antecedent. `owners` names each pair's solution."""
        solutions, problems = _dropped(solutions, noise), _dropped(problems, noise)
        joined = self.pair.first(solutions)[owners] + self.antecedent(problems) + self.features(features - 0.5)
        return self.pair(joined, noise), self.single(self.single.first(solutions), noise)

    @torch.no_grad()
    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        """By how much the problem beats having no antecedent."""
        scores, device = np.zeros(len(pairs), np.float32), self.transformer.device
        for start in range(0, len(pairs), BLOCK):
            block = pairs[start : start + BLOCK]
            (solutions, owners), (problems, places) = (
                np.unique(side, return_inverse=True) for side in (block.solutions, block.problems)
            )
            linked, alone = self(
                self.mentions(part.solutions[solutions]),
                self.mentions(part.problems[problems])[places],
                torch.from_numpy(owners).to(device),
                torch.from_numpy(features_of(part, block)).to(device),
            )
            scores[start : start + BLOCK] = (linked - alone[owners]).cpu().numpy()
            progress(STAGE, start + len(block), len(pairs))
        return scores


def features_of(part: Slice, pairs: Pairs) -> np.ndarray:
    """Funcloc overlap, time, and how many problems were written in between."""
    hours, written = part.problems.hours, (part.solutions.hours[pairs.solutions], part.problems.hours[pairs.problems])
    between = np.searchsorted(hours, np.maximum(*written)) - np.searchsorted(hours, np.minimum(*written), "right")
    distance = np.log1p(np.maximum(between, 0)) / np.log1p(DISTANCE_SCALE)
    return np.c_[pair_features(part, pairs), distance].astype(np.float32)


class _FeedForward(nn.Module):
    """Three hidden layers and a score. The caller applies `first`, and may add to what it gives."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, HIDDEN[0])
        self.rest = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((*HIDDEN, 1)))

    def forward(self, state: Tensor, noise: torch.Generator | None) -> Tensor:
        for layer in self.rest:
            state = layer(_dropped(state.relu(), noise))
        return state[:, 0].float()


def _dropped(values: Tensor, noise: torch.Generator | None) -> Tensor:
    """Dropout from a generator of its own, so that a step can be repeated."""
    if noise is None:
        return values
    return values * (torch.rand(values.shape, generator=noise, device=values.device) >= DROPOUT) / (1 - DROPOUT)
