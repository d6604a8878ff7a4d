"""CorefNet on a log, where an entry is an event and no trigger is marked."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from index.progress import Progress, silent
from rerank.records import Pairs, Records, Slice
from rerank.scorers import STAGE
from rerank.scorers.corefnet import CorefNet
from rerank.scorers.events import REACH, Arguments, Event, Switches
from rerank.scorers.sequences import Sequencer, pair_features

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
    """In any language long words say most. So the trigger is the longest whose window reaches the entry's start."""
    words = tuple(_WORD.findall(text.lower()))
    at = max(range(min(len(words), REACH + 1)), key=lambda at: len(words[at]), default=0)
    return Event(words, at, Arguments(" ".join(words[:at]), " ".join(words[at + 1 :]), funcloc))
