"""The mention-ranking model of Ebner (2022), section 3.3, after Clark and Manning (2016), and its training.

Each loss takes a row per solution and a column per antecedent. Column 0 is having none, and padding is neither `true`
nor `false`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from index.progress import Progress, silent
from rerank.models import STAGE
from rerank.models.networks import mean_vectors
from rerank.models.sequences import Sequencer, pair_features
from rerank.records import Pairs, Records, Slice
from rerank.training.sampling import SampledPairs

HIDDEN, DROPOUT = (1000, 500, 500), 0.5
SPANS, FEATURES = 3, 3
"""A mention is its own text, the entries before it and those after it. A pair adds funcloc, time and distance."""
SPAN_LENGTH = 8.0
"""Of a span's vector. It gives the text as much weight in the first layer as the features have."""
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
        """Return (records, `SPANS` * width): the mean word vector of each span of each record."""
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
        """Return each pair's score, and each solution's for no antecedent. `owners` gives each pair's solution."""
        solutions, problems = _dropped(solutions, noise), _dropped(problems, noise)
        joined = self.pair.first(solutions)[owners] + self.antecedent(problems) + self.features(features - 0.5)
        return self.pair(joined, noise), self.single(self.single.first(solutions), noise)

    @torch.no_grad()
    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        """Return by how much each pair's problem outscores having no antecedent."""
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
    """Return (pairs, `FEATURES`): funcloc overlap, time, and the log-scaled count of problems written in between."""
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
    """Apply dropout from the generator `noise`, so that a step can be repeated. Without one, change nothing."""
    if noise is None:
        return values
    return values * (torch.rand(values.shape, generator=noise, device=values.device) >= DROPOUT) / (1 - DROPOUT)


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
    """Return each row's costliest margin violation. A true antecedent costs nothing, so it is never negative."""
    costs = torch.where(true[:, :1], FALSE_ANAPHOR, WRONG_LINK).repeat(1, scores.shape[1])
    costs[:, 0] = FALSE_NEW
    return (costs * false * (1 + scores - _best(scores, true)[:, None])).amax(dim=1)


def _best(scores: Tensor, among: Tensor) -> Tensor:
    return scores.masked_fill(~among, -torch.inf).amax(dim=1)


@dataclass(frozen=True)
class _Table:
    """The mention-pair table of sampled pairs. The words' vectors never change, so they are averaged once."""

    solutions: Tensor
    problems: Tensor
    antecedents: Tensor
    """For each solution, rows of `problems`, filled up with -1."""
    features: Tensor
    right: Tensor

    @staticmethod
    def of(network: NeuralCoref, samples: list[SampledPairs]) -> "_Table | None":
        if not (samples := [sampled for sampled in samples if len(sampled.pairs)]):
            return None
        solutions, rows = _mentions(network, [(each.part.solutions, each.pairs.solutions) for each in samples])
        problems, places = _mentions(network, [(each.part.problems, each.pairs.problems) for each in samples])
        columns = np.arange(len(rows)) - np.searchsorted(rows, rows)

        def spread(values: np.ndarray, filler: int) -> Tensor:
            table = np.full((len(solutions), columns.max() + 1, *values.shape[1:]), filler, values.dtype)
            table[rows, columns] = values
            return torch.from_numpy(table).to(solutions.device)

        features = np.concatenate([features_of(each.part, each.pairs) for each in samples])
        right = np.concatenate([each.right for each in samples])
        return _Table(solutions, problems, spread(places, -1), spread(features, 0), spread(right, 0))

    def read(
        self, network: NeuralCoref, rows: np.ndarray, noise: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the `scores`, `true` and `false` that a `Loss` takes, for the solutions at `rows`."""
        antecedents, right = self.antecedents[rows], self.right[rows]
        given = antecedents >= 0
        problems, features = self.problems[antecedents[given]], self.features[rows][given]
        linked, alone = network(self.solutions[rows], problems, given.nonzero()[:, 0], features, noise)
        scores = torch.cat([alone[:, None], linked.new_zeros(given.shape).masked_scatter(given, linked)], dim=1)
        has_one = right.any(dim=1, keepdim=True)
        return scores, torch.cat([~has_one, right], dim=1), torch.cat([has_one, given & ~right], dim=1)


def _mentions(network: NeuralCoref, sides: list[tuple[Records, np.ndarray]]) -> tuple[Tensor, np.ndarray]:
    """Return the vectors of the records at these positions, each once, and every position's row among them."""
    vectors: list[Tensor] = []
    rows = []
    for records, positions in sides:
        distinct, places = np.unique(positions, return_inverse=True)
        rows.append(places + sum(map(len, vectors)))
        vectors.append(network.mentions(records[distinct]))
    return torch.cat(vectors), np.concatenate(rows)


@dataclass
class Phase:
    """A training stage with one loss. An example is a solution with its antecedents."""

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


def stages(network: NeuralCoref, training: list[SampledPairs], held_out: list[SampledPairs]) -> list[Phase]:
    """Return the three training phases. The later ones refine what the first has learnt, so take smaller steps."""
    if (table := _Table.of(network, training)) is None:
        return []
    shared = (network, table, _Table.of(network, held_out), len(table.solutions))
    return [
        Phase("all pairs", all_pairs, 1e-3, *shared),
        Phase("top pairs", top_pairs, 3e-4, *shared),
        Phase("ranking", ranking, 1e-4, *shared),
    ]
