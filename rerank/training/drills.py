"""What the thesis's models learn from: each solution's link, beside random other problems of its window."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
import torch

from index.devices import on_gpu
from index.progress import Progress
from rerank.records import DAY, Pairs, Slice
from rerank.scorers.architectures import Design
from rerank.scorers.sequences import Sequencer
from rerank.training.lessons import Lesson
from rerank.training.loop import Objective, State, optimise

RIVALS = 16
"""Draws from each window. Section 5.1 of the thesis advises a limit, since all of them drown the links."""
RIVAL_HOURS = 14 * DAY
"""Older problems would teach a model no more than to look at the time."""
ALONE = 0.1
"""An open solution that is less likely than this to have a problem stands for one that has none."""
WARMUP_STEPS = 8
"""A share of the planned steps could outlast a short run."""


@dataclass(frozen=True)
class Drill:
    """Some solutions of one tenant, each with its rivals and, if it has one, its link."""

    part: Slice
    pairs: Pairs
    right: np.ndarray

    @classmethod
    def draw(cls, part: Slice, links: Pairs, alone: np.ndarray, window: float, rng: np.random.Generator) -> Self:
        """For these links, and for the solutions `alone` that have no problem."""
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


def drills_of(lessons: list[Lesson], design: Design, window: float, seed: int) -> tuple[list[Drill], list[Drill]]:
    """Those to learn from and those held out. A link written as one entry would teach a delay of zero."""
    rng, training, held_out = np.random.default_rng(seed), [], []
    for lesson in lessons:
        part, scored, links = lesson.part, lesson.scored, lesson.training
        linked = np.bincount(scored.pairs.solutions, scored.probabilities, len(part.solutions))
        alone = np.setdiff1d(np.flatnonzero(linked < ALONE), lesson.held_out.solutions)
        training.append(Drill.draw(part, links[~(part.one_entry(links) & design.features)], alone, window, rng))
        held_out.append(Drill.draw(part, lesson.held_out, alone[:0], window, rng))
    return training, held_out


def new_network(design: Design, transformer: Any, sequencer: Sequencer, seed: int) -> Any:
    """Around this transformer, which training will change."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return design.build(transformer, sequencer).to("cuda" if on_gpu() else "cpu")


def teach(
    design: Design,
    network: Any,
    drills: tuple[list[Drill], list[Drill]],
    seconds: float,
    seed: int,
    workshop: Path,
    progress: Progress,
) -> Effort:
    """Take a network through its stages. They share the time evenly, and what one leaves goes to the rest."""
    stages = [stage for stage in resolve_name(design.stages)(network, *drills) if stage.size]
    effort = Effort(0.0, 0, 0.0, False)
    for place, stage in enumerate(stages):
        share = max(seconds - effort.seconds, 1e-3) / (len(stages) - place)
        state = optimise(stage, share, seed, workshop / f"stage-{place}.step", progress, WARMUP_STEPS)
        effort = effort.plus(Effort.of(stage, state))
    return effort
