"""PR-CDLM: a cross-encoder over a solution, a problem and that problem's latest step, with their funclocs and times.

The frozen layers of the base read each record by itself, and so once for all its pairs (Cao et al. 2020). One trained
layer then attends across the records of a pair, and the head of Ebner (2022, section 3.4) scores their mentions. That
layer and the head are the adapter, and are small enough to run in NumPy.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file

from index.encoders import TokenEncoder, load_token_encoder
from index.models import SBERT
from index.progress import Progress, silent
from index.runtime import batches, padded
from index.threads import single_threaded
from rerank.linkage.features import unit
from rerank.models import STAGE
from rerank.models.shortlist import FEATURES, RECORD_TOKENS, Shortlist
from rerank.records import Records, Slice

ADAPTER_FILE = Path(__file__).with_name("pr-cdlm.safetensors")
"""The adapter that ships, for SBERT. `python -m data.fit_reranker` makes it."""
WIDTH, HEADS, HIDDEN = 64, 2, 32
NEIGHBOUR_TOKENS = 16
"""Of each neighbouring entry, for a model that reads those."""
COSINES = 4
"""Of the solution with the problem and with the step: by the base's mentions, and by the linker's vectors."""
COSINE_GAIN, MENTION_GAIN = 4.0, 0.3
USUAL_TEXTS = 12
"""Further texts of each kind that are read, since a shift's few would not show what is usual."""
STEP_SHARE = 0.8
"""What likeness to the step is worth beside likeness to the problem."""

Array = Any
"""Of NumPy, or of PyTorch while the adapter is trained."""


class Segment(IntEnum):
    PADDING = 0
    SOLUTION = 1
    PROBLEM = 2
    STEP = 3
    NEIGHBOUR = 4


@dataclass(frozen=True)
class Reading:
    """Some pairs as the base has read them."""

    states: np.ndarray
    """(tokens, the base's width): of all their distinct texts, one after the other."""
    tokens: list[list[int]]
    """For each pair, its rows in `states`."""
    segments: list[list[int]]
    features: np.ndarray
    """(pairs, `COSINES` and then `FEATURES`)"""

    @classmethod
    def of(cls, base: TokenEncoder, asked: list[tuple[Slice, Shortlist]], progress: Progress = silent) -> Self:
        entries = [each for part, pairs in asked for each in _entries(part, pairs)]
        usual = (text for part, _ in asked for side in (part.solutions, part.problems) for text in _usual(side))
        texts = sorted({*(text for some in entries for text, _ in some), *usual})
        states = base.token_states(texts, lambda _, *counts: progress(STAGE, *counts))
        starts, numbers = np.cumsum([0, *map(len, states)]), {text: n for n, text in enumerate(texts)}
        tokens, segments = [], []
        for some in entries:
            spans = [range(*starts[numbers[text] :][:2]) for text, _ in some]
            spans = [
                span[:NEIGHBOUR_TOKENS] if segment == Segment.NEIGHBOUR else span
                for span, (_, segment) in zip(spans, some, strict=True)
            ]
            tokens.append([row for span in spans for row in span])
            segments.append([int(segment) for span, (_, segment) in zip(spans, some, strict=True) for _ in span])

        means = unit(np.array([each.mean(axis=0, dtype=np.float32) for each in states]))
        features = [
            np.c_[COSINE_GAIN * _cosines(part, pairs, lambda some: means[[numbers[t] for t in some]]), pairs.features]
            for part, pairs in asked
        ]
        return cls(np.concatenate(states), tokens, segments, np.concatenate(features, dtype=np.float32))

    def inputs(self, positions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the arguments of `forward` for some pairs, with only the states that they need."""
        tokens = padded([self.tokens[at] for at in positions])
        used, places = np.unique(tokens, return_inverse=True)
        segments = padded([self.segments[at] for at in positions])
        return self.states[used].astype(np.float32), places.reshape(tokens.shape), segments, self.features[positions]


def _usual(records: Records) -> np.ndarray:
    return records.texts[:: len(records) // USUAL_TEXTS + 1]


def _cosines(part: Slice, pairs: Shortlist, mentions: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return (pairs, `COSINES`). The mentions are compared without what the tenant's texts of their kind share."""
    stepped = pairs.steps >= 0
    own, theirs = part.solutions, part.problems
    sides = own[pairs.solutions], theirs[pairs.problems], own[np.where(stepped, pairs.steps, pairs.solutions)]
    centres = [
        mentions(np.r_[side.texts, _usual(kind)]).mean(axis=0) for side, kind in zip(sides, (own, theirs), strict=False)
    ]
    centred = [unit(mentions(side.texts) - centres[number % 2]) for number, side in enumerate(sides)]
    return np.column_stack(
        [
            (solution * other).sum(axis=1) * present
            for solution, *others in (centred, [side.vectors for side in sides])
            for other, present in zip(others, (True, stepped), strict=True)
        ]
    )


def _entries(part: Slice, pairs: Shortlist) -> list[list[tuple[str, Segment]]]:
    own, theirs, entries = part.solutions, part.problems, []
    for solution, problem, step in zip(pairs.solutions, pairs.problems, pairs.steps, strict=True):
        around = [text for side in (*own.contexts[solution], *theirs.contexts[problem]) for text in side]
        entries.append(
            [(own.texts[solution], Segment.SOLUTION), (theirs.texts[problem], Segment.PROBLEM)]
            + [(own.texts[step], Segment.STEP)] * bool(step >= 0)
            + [(text, Segment.NEIGHBOUR) for text in around]
        )
    return entries


def new_adapter(base_width: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return random weights that give every pair the score 0."""
    told = COSINES + len(FEATURES) + 1
    shapes = {"input": (base_width, WIDTH), "segments": (len(Segment), WIDTH), "hidden": (told + 3 * WIDTH, HIDDEN)}
    shapes |= dict.fromkeys(("query", "key", "value", "output"), (WIDTH, WIDTH))
    shapes |= {"up": (WIDTH, 2 * WIDTH), "down": (2 * WIDTH, WIDTH)}
    weights = {name: rng.normal(0, (3 * shape[0]) ** -0.5, shape) for name, shape in shapes.items()}
    weights |= {"key": weights["query"], "direct": np.zeros(told), "last": np.zeros(HIDDEN)}
    return {name: each.astype(np.float32) for name, each in weights.items()}


def forward(
    xp: Any, adapter: Mapping[str, Array], states: Array, tokens: Array, segments: Array, features: Array
) -> Array:
    """Return (pairs,): the log-odds that PR-CDLM adds to the linker's. `xp` is the module `numpy` or `torch`."""

    def normalised(values: Array) -> Array:
        return values / ((values * values).mean(-1)[..., None] + 1e-5) ** 0.5

    hidden = (states @ adapter["input"])[tokens] + adapter["segments"][segments]
    given = normalised(hidden)
    query, key, value = (
        (given @ adapter[name]).reshape(*tokens.shape, HEADS, -1).swapaxes(1, 2) for name in ("query", "key", "value")
    )
    attention = xp.exp((query @ key.swapaxes(2, 3) / (WIDTH / HEADS) ** 0.5).clip(-30, 30))
    attention = attention * (segments != int(Segment.PADDING))[:, None, None]
    mixed = attention @ value / attention.sum(-1)[..., None]
    hidden = hidden + mixed.swapaxes(1, 2).reshape(hidden.shape) @ adapter["output"]
    hidden = hidden + (normalised(hidden) @ adapter["up"]).clip(0) @ adapter["down"]

    solution, problem = (
        normalised((hidden * (segments == int(segment))[..., None]).sum(1))
        for segment in (Segment.SOLUTION, Segment.PROBLEM)
    )
    told = xp.hstack([features, xp.ones_like(features[:, :1])])
    pair = xp.hstack([told, MENTION_GAIN * xp.hstack([solution, problem, solution * problem])])
    return told @ adapter["direct"] + (pair @ adapter["hidden"]).clip(0) @ adapter["last"]


@dataclass(frozen=True)
class PrCdlm:
    base: TokenEncoder
    adapter: Mapping[str, np.ndarray]

    @classmethod
    def load(cls, base: str = SBERT, adapter: Path = ADAPTER_FILE) -> Self:
        return cls(load_token_encoder(base, RECORD_TOKENS), load_file(adapter))

    def score(self, part: Slice, pairs: Any, progress: Progress = silent) -> np.ndarray:
        """Return (pairs, 2) for a `Shortlist`: the adapter's score, and the likeness of problem or step."""
        reading, scores = Reading.of(self.base, [(part, pairs)], progress), np.zeros(len(pairs))
        with single_threaded():
            for batch in batches([len(each) for each in reading.tokens], 2048):
                scores[batch] = forward(np, self.adapter, *reading.inputs(batch))
        problem, step = reading.features[:, :2].T
        return np.c_[scores, np.maximum(problem, np.where(pairs.steps >= 0, STEP_SHARE * step, problem))]
