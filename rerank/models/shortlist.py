"""Chooses the pairs that a reranker reads, and tells it what the linker knows of each."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rerank.linkage.scored import ScoredPairs
from rerank.models.sequences import pair_features
from rerank.records import ROLES, Pairs, Slice

FEATURES = (
    "funcloc overlap", "time", "has a step", "time since the step", "text", "chain", "solution", "delay", "probability",
    "solution length", "problem length", *ROLES, *(f"step: {role}" for role in ROLES),
)  # fmt: skip
"""The first two are the thesis's. From "text" to "delay" they are the linker's match weights."""
RECORD_TOKENS = 48
"""A reranker reads so much of a record's start."""
TOKEN_LETTERS = 3.5


@dataclass(frozen=True)
class Doubt:
    """Which pairs are worth reading."""

    settled: float
    """A solution whose best candidate is this likely is not read."""
    least: float
    """Nor is a candidate that is less likely than this."""
    most: int
    """Candidates of one solution."""


NARROW, WIDE = Doubt(0.95, 0.015, 5), Doubt(0.99, 0.005, 8)
"""A model that was trained on the log gains by rescuing unlikely candidates. Another is too weak for that."""


@dataclass(frozen=True)
class Shortlist(Pairs):
    steps: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    """The position of the problem's latest likely step before the solution, or -1."""
    features: np.ndarray = field(default_factory=lambda: np.zeros((0, len(FEATURES))))
    """(pairs, `FEATURES`)"""

    @classmethod
    def at(cls, scored: ScoredPairs, positions: np.ndarray) -> Self:
        part, pairs, evidence = scored.part, scored.pairs[positions], scored.evidence[positions]
        steps, own = _latest_steps(pairs, scored.steps), part.solutions
        stepped = steps >= 0
        columns = [
            pair_features(part, pairs),
            stepped,
            stepped * np.log1p(np.abs(own.hours[pairs.solutions] - own.hours[steps])) / 4,
            *(evidence.text / 3, evidence.chain / 2, evidence.solution / 2, evidence.times[:, 0] / 3),
            np.log(scored.probabilities[positions].clip(1e-3)) / 3,
            np.log(_lengths(own.texts[pairs.solutions]) + 5) - 4,
            np.log(_lengths(part.problems.texts[pairs.problems]) + 5) - 4,
            own.roles[pairs.solutions],
            own.roles[steps] * stepped[:, None],
        ]
        return cls(pairs.solutions, pairs.problems, steps, np.column_stack(columns).astype(np.float32))

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(self.solutions[chosen], self.problems[chosen], self.steps[chosen], self.features[chosen])

    def with_own_records(self, part: Slice) -> tuple[Slice, Self]:
        """Return the part of the slice that these pairs need, and the pairs as they are numbered there."""
        solutions = np.isin(np.arange(len(part.solutions)), np.r_[self.solutions, self.steps])
        problems = np.isin(np.arange(len(part.problems)), self.problems)
        ours, theirs = np.cumsum(solutions) - 1, np.cumsum(problems) - 1
        steps = np.where(self.steps >= 0, ours[self.steps], -1)
        return part.take(solutions, problems), type(self)(
            ours[self.solutions], theirs[self.problems], steps, self.features
        )


def doubtful(scored: ScoredPairs, doubt: Doubt, among: np.ndarray, tokens: float = np.inf) -> np.ndarray:
    """Return the positions of the pairs to read, of the solutions that the mask `among` marks.

    If their texts have more than `tokens`, the most doubtful solutions are taken.
    """
    part, solutions, probabilities = scored.part, scored.pairs.solutions, scored.probabilities
    asked = unsettled(scored, doubt, among)
    at = np.flatnonzero(asked[solutions] & (probabilities >= doubt.least) & (scored.ranks < doubt.most))
    sureness = np.maximum(_best(scored), 1 - np.bincount(solutions, probabilities, len(among)))
    at = at[np.argsort(sureness[solutions[at]], kind="stable")]
    steps = _latest_steps(pairs := scored.pairs[at], scored.steps)
    own = part.solutions.texts
    texts = np.c_[own[pairs.solutions], part.problems.texts[pairs.problems], np.where(steps >= 0, own[steps], "")]
    distinct, firsts = np.unique(texts, return_index=True)
    costs = np.minimum(_lengths(distinct) / TOKEN_LETTERS + 2, RECORD_TOKENS)
    beyond = np.bincount(firsts // texts.shape[1], costs, len(at)).cumsum() > tokens
    return np.sort(at[~np.isin(pairs.solutions, pairs.solutions[beyond])])


def unsettled(scored: ScoredPairs, doubt: Doubt, among: np.ndarray) -> np.ndarray:
    """Return which solutions of the mask `among` have a candidate that is worth reading, and no sure one."""
    best = _best(scored)
    return among & (doubt.least <= best) & (best < doubt.settled)


def _best(scored: ScoredPairs) -> np.ndarray:
    return np.bincount(scored.pairs.solutions, scored.probabilities * (scored.ranks == 0), len(scored.part.solutions))


def _latest_steps(pairs: Pairs, steps: Pairs) -> np.ndarray:
    by_problem = Pairs.of(steps.problems, steps.solutions)
    before = np.searchsorted(by_problem.keys, Pairs(pairs.problems, pairs.solutions).keys) - 1
    problems, solutions = (np.append(each, -1)[before] for each in (by_problem.solutions, by_problem.problems))
    return np.where(problems == pairs.problems, solutions, -1)


def _lengths(texts: np.ndarray) -> np.ndarray:
    return np.fromiter(map(len, texts), int, len(texts))
