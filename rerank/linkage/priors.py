"""What is usual for a tenant's links, how that turns comparisons into match weights, and the priors that ship."""

import json
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit, logit

from rerank.linkage import delays
from rerank.linkage.comparisons import Comparisons
from rerank.linkage.decoding import FIXED, REPORTED, STATES, Potentials, ranks
from rerank.linkage.text import PAIR_FEATURES
from rerank.records import ROUTINE, Pairs, Slice

MAX_TEXT = 12.0
NO_PROBLEM_RANGE = (-4.0, 9.0)
"""Of the log-odds that a solution alone can give. Whatever it says, strong evidence may speak otherwise."""
UNLIKE_STEPS = 0.5
"""The log-odds that a solution loses for being no more like a problem's earlier steps than like the problem."""
CONFIRMATION_WEIGHT = 2.2
"""Of `Comparisons.recency`. A confirmation follows its fix within days, however late the fix was."""

CONTENDERS, NEGLIGIBLE = 20, -9.0
"""The most candidates of a solution that are decoded, and their least log-odds against no problem."""

SHARPENING = {"spelling": 0.1, "shared tag": 0.2, "same funcloc": 0.3, "nested funcloc": 0.3, "bias": -0.1}
USUAL_ASSOCIATION, ASSOCIATION_PULL = 0.9, 0.7
"""Decoys include faults that came back, so the fit understates these features. Predictions make up for it."""
USUAL_ORPHANS, TEMPERING = 0.1, 2.6
"""Beyond this share of work without a problem, each further share softens high log-odds by this much."""


@dataclass(frozen=True)
class MatchWeights:
    """Log-likelihood ratios with a row per pair. Their sum is its log-odds against the solution having no problem."""

    times: np.ndarray
    """(pairs, `STATES`): by the state in which the solution would find the problem."""
    place: np.ndarray
    text: np.ndarray
    chain: np.ndarray
    """What the problem's earlier steps add to the text. It counts only if there are any."""
    solution: np.ndarray
    """From the solution alone: whether it is of a kind that has a problem."""
    citation: np.ndarray
    reranker: np.ndarray

    @cached_property
    def log_odds(self) -> np.ndarray:
        """(`STATES`, pairs)"""
        log_odds = self.times.T + self.chain * (np.arange(len(STATES)) != REPORTED)[:, None]
        log_odds = log_odds + self.place + self.text + self.solution
        return np.where(self.citation > 0, self.citation + np.maximum(log_odds, 0), log_odds) + self.reranker

    @property
    def strength(self) -> np.ndarray:
        """Each pair's log-odds, if its problem were in the state that suits it best."""
        return self.log_odds.max(axis=0)

    def contenders(self, compared: Comparisons) -> np.ndarray:
        """Return the positions of the pairs that are worth decoding."""
        strength = self.strength
        at = np.flatnonzero(compared.known | (compared.candidate & (strength > NEGLIGIBLE)))
        return at[ranks(compared.pairs.solutions[at], strength[at]) < CONTENDERS]

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))

    @classmethod
    def join(cls, some: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(each, column.name) for each in some]) for column in fields(cls)))


@dataclass(frozen=True)
class LinkPriors:
    hazards: np.ndarray
    """(`STATES`, delay bins): the probability of a step at each age of a problem, by the state that it is in."""
    transitions: np.ndarray
    """(`STATES`, work roles): the role of that step."""
    wording: np.ndarray
    """(work roles,): the mean probability that the texts of steps give each role."""
    relations: np.ndarray
    """Where a step's funcloc stands to its problem's, if both have one."""
    shares: np.ndarray
    """(3,): of the solutions that have a problem, that are work without one, and that are routine."""
    pair_weights: np.ndarray
    """(`PAIR_FEATURES`,)"""
    nearby: np.ndarray
    """(2,): a factor on the text evidence of neighbours in time, and what is added to it."""
    solution_weights: np.ndarray
    """(`SOLUTION_FEATURES`,): they give the log-odds that a solution has no problem."""

    @classmethod
    def mean(cls, some: list[Self]) -> Self:
        return cls(*(np.mean([getattr(each, part.name) for each in some], axis=0) for part in fields(cls)))

    def no_problem(self, features: np.ndarray) -> np.ndarray:
        """Return each solution's log-odds of having no problem, before any problem is looked at."""
        return (features @ self.solution_weights).clip(*NO_PROBLEM_RANGE)

    def routine(self, part: Slice, max_odds: float = np.inf) -> np.ndarray:
        """Return the probability that each solution is routine work, if it has no problem.

        That multiplies the odds of its wording, by at most `max_odds`.
        """
        worded, odds = part.solutions.roles[:, ROUTINE], min(self.shares[2] / self.shares[1], max_odds)
        return worded * odds / (worded * odds + 1 - worded)

    def weigh(self, compared: Comparisons, no_problem: np.ndarray) -> MatchWeights:
        densities = [delays.density(hazards, compared.delays, compared.ticks) for hazards in self.hazards]
        times = np.log(np.array(densities) / compared.rates)
        times[FIXED] += CONFIRMATION_WEIGHT * compared.recency
        place = np.log(np.append(self.relations, 1)[compared.relations] / compared.chances)
        text = np.minimum(compared.texts @ self.pair_weights.astype(np.float32), MAX_TEXT)
        text = np.where(compared.nearby, self.nearby[0] * text + self.nearby[1], text)
        # A step resembles its problem, so the two must not both count in full.
        chain = np.where(np.isfinite(compared.chain), np.logaddexp(0, compared.chain - text) - UNLIKE_STEPS, 0)
        solution = -no_problem[compared.pairs.solutions] - np.log(self.shares[0])
        return MatchWeights(times.T, place, text, chain, solution, compared.citations, np.zeros(len(place)))

    def potentials(self, part: Slice, pairs: Pairs, evidence: MatchWeights) -> Potentials:
        moves = self.transitions[:, :, None] * (work_roles(part) / self.wording).T
        entering = 1 / self.survival(part.delays(pairs) - part.ticks(pairs) / 2)
        decided = np.nan_to_num(part.solutions.no_problem, posinf=0)[pairs.solutions]
        return Potentials(evidence.log_odds - decided, moves, entering, self.survival(part.ages))

    def survival(self, hours: np.ndarray) -> np.ndarray:
        """Return (`STATES`, hours): the probability that a problem in each state has no step for so long."""
        return np.array([delays.survival(hazards, hours) for hazards in self.hazards])

    def sharpened(self) -> Self:
        weights = self.pair_weights + [SHARPENING.get(name, 0) for name in PAIR_FEATURES]
        association = PAIR_FEATURES.index("association")
        weights[association] += ASSOCIATION_PULL * max(USUAL_ASSOCIATION - weights[association], 0)
        return replace(self, pair_weights=weights)

    def tempered(self, probabilities: np.ndarray) -> np.ndarray:
        """Return probabilities that are less sure where much work has no problem, since a twin may stand in for it."""
        temperature = 1 + TEMPERING * max(self.shares[1] / self.shares[:2].sum() - USUAL_ORPHANS, 0)
        return np.minimum(probabilities, expit(logit(probabilities.clip(0.5, 1)) / temperature))


def work_roles(part: Slice) -> np.ndarray:
    """Return (solutions, work roles): each text's role, if it is no routine work."""
    roles = part.solutions.roles[:, :ROUTINE] + 1e-6
    return roles / roles.sum(axis=1, keepdims=True)


PRIORS_FILE = Path(__file__).with_name("priors.json")


@cache
def shipped_priors() -> LinkPriors:
    """Load the priors that ship. The file has weights by the names of their features, and tables as lists."""
    content = json.loads(PRIORS_FILE.read_bytes())
    values = (content[column.name] for column in fields(LinkPriors))
    return LinkPriors(*(np.array(list(each.values()) if isinstance(each, dict) else each, float) for each in values))
