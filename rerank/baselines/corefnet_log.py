"""CorefNet on a log, where an entry is an event and no trigger is marked, and its training (equation 10)."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from index.progress import Progress, silent
from rerank.baselines.corefnet import CorefNet
from rerank.baselines.events import REACH, Arguments, Event, Switches
from rerank.models import STAGE
from rerank.models.sequences import Sequencer, pair_features
from rerank.records import Pairs, Records, Slice
from rerank.training.sampling import SampledPairs

FEATURES = 3
"""Funcloc overlap, time, and whether the triggers are the same word."""
BLOCK = 512
"""Pairs that are scored at once."""

_WORD = re.compile(r"\w+(?:-\w+)*")


class LogCorefNet(CorefNet):
    def __init__(self, transformer: Any, sequencer: Sequencer) -> None:
        super().__init__(transformer, sequencer.tokens, FEATURES, Switches())
        self.sequencer = sequencer

    def read(self, asked: Sequence[tuple[Slice, Pairs]]) -> Tensor:
        numbers: dict[Event, int] = {}

        def numbered(records: Records, positions: np.ndarray) -> np.ndarray:
            distinct, places = np.unique(positions, return_inverse=True)
            return np.array([numbers.setdefault(event, len(numbers)) for event in events_of(records[distinct])])[places]

        first = np.concatenate([numbered(part.problems, pairs.problems) for part, pairs in asked])
        second = np.concatenate([numbered(part.solutions, pairs.solutions) for part, pairs in asked])
        triggers = np.array([event.window[REACH] for event in numbers], object)
        features = np.concatenate([pair_features(part, pairs) for part, pairs in asked])
        return self(list(numbers), first, second, np.c_[features, triggers[first] == triggers[second]])

    @torch.no_grad()
    def score(self, part: Slice, pairs: Pairs, progress: Progress = silent) -> np.ndarray:
        scores = np.zeros(len(pairs), np.float32)
        for start in range(0, len(pairs), BLOCK):
            scores[start : start + BLOCK] = self.read([(part, pairs[start : start + BLOCK])]).cpu().numpy()
            progress(STAGE, min(start + BLOCK, len(pairs)), len(pairs))
        return scores


def events_of(records: Records) -> list[Event]:
    return list(map(_event, records.texts, records.funclocs))


def _event(text: str, funcloc: str) -> Event:
    """Return an entry as an event, whose trigger is the longest word with a window that reaches the entry's start.

    In any language, long words say most.
    """
    words = tuple(_WORD.findall(text.lower()))
    at = max(range(min(len(words), REACH + 1)), key=lambda at: len(words[at]), default=0)
    return Event(words, at, Arguments(" ".join(words[:at]), " ".join(words[at + 1 :]), funcloc))


RATE = 1e-3
EPOCHS = 50
"""The paper's epochs, at Adam's usual rate."""
MAX_SAMPLE = 1000
"""Solutions that set the axes of the word vectors, and held-out ones that are read after each epoch."""

Group = TypeVar("Group")


@dataclass
class Binary(Generic[Group]):
    """A binary cross-entropy objective. An example is a group of pairs that share mentions, such as a document."""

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
        """Return the binary cross-entropy of these examples.

        Dropout is seeded, so that a step can be repeated, and stays out of the transformer, where it is slow.
        """
        self.network.train().transformer.eval()
        with torch.random.fork_rng([]):
            torch.manual_seed(rng.integers(2**32))
            scores, right = self.read([self.training[example] for example in examples])
        self.network.eval()
        return torch.nn.functional.binary_cross_entropy_with_logits(scores, torch.from_numpy(right).to(scores))

    def validate(self) -> float:
        """Return the average precision on the held-out groups, since the threshold is chosen afterwards."""
        scores, right = self.predict(self.held_out)
        places = 1 + np.flatnonzero(right[np.lexsort((right, -scores))])
        return float(np.mean(np.arange(1, len(places) + 1) / places)) if len(places) else 0.0

    @torch.no_grad()
    def predict(self, groups: Sequence[Group]) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-odds and the labels of the pairs of any number of groups, read in batches."""
        read = [self.read(groups[start : start + self.batch_size]) for start in range(0, len(groups), self.batch_size)]
        scores = np.concatenate([np.zeros(0), *(scores.cpu().numpy() for scores, _ in read)])
        return scores, np.concatenate([np.zeros(0, bool), *(right for _, right in read)])


def stages(network: LogCorefNet, training: list[SampledPairs], held_out: list[SampledPairs]) -> list[Binary]:
    """Fit the word axes and return the one training stage, or none if there is nothing to learn from.

    On a log, a group is a solution with the problems that it is offered. Batch normalisation needs two of them.
    """

    def read(lists: Sequence[tuple[SampledPairs, np.ndarray]]) -> tuple[Tensor, np.ndarray]:
        scores = network.read([(sampled.part, sampled.pairs[at]) for sampled, at in lists])
        return scores, np.concatenate([sampled.right[at] for sampled, at in lists])

    lists, checked = ([(d, at) for d in samples for at in d.lists if len(at) > 1] for samples in (training, held_out))
    if not lists:
        return []
    sample = lists[:: len(lists) // MAX_SAMPLE + 1]
    sides = [
        (d.part.solutions[d.pairs.solutions[at[:1]]], d.part.problems[d.pairs.problems[at[:1]]]) for d, at in sample
    ]
    network.adopt([event for both in sides for records in both for event in events_of(records)])
    return [Binary("pairs", network, read, lists, checked[:: len(checked) // MAX_SAMPLE + 1], EPOCHS)]
