"""Candidates with their evidence, and what decoding makes of them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from rerank.linkage.decoding import STATES, Decoder, Decoding, ranks
from rerank.linkage.funclocs import Relation
from rerank.linkage.priors import LinkPriors, MatchWeights, work_roles
from rerank.records import Pairs, Slice

ROUTINE_ODDS = 2.0
"""A plain repair is not called routine work just because its problem was never logged."""
LIKELY = 0.6
"""The probability from which a link counts as a step of its problem, which later solutions are compared with."""


@dataclass(frozen=True)
class Candidates:
    """Pairs with their evidence. It stays valid while other solutions come, so a store keeps it."""

    pairs: Pairs
    relations: np.ndarray
    evidence: MatchWeights

    @classmethod
    def without_evidence(cls, pairs: Pairs) -> Self:
        evidence = MatchWeights(
            np.zeros((len(pairs), len(STATES))), *np.zeros((len(fields(MatchWeights)) - 1, len(pairs)))
        )
        return cls(pairs, np.full(len(pairs), Relation.UNKNOWN), evidence)

    @classmethod
    def of(cls, arrays: list[np.ndarray]) -> Self:
        return cls(Pairs(*arrays[:2]), arrays[2], MatchWeights(*arrays[3:]))

    @property
    def arrays(self) -> list[np.ndarray]:
        evidence = (getattr(self.evidence, column.name) for column in fields(MatchWeights))
        return [self.pairs.solutions, self.pairs.problems, self.relations, *evidence]

    @classmethod
    def join(cls, some: list[Self]) -> Self:
        """Concatenate candidates that share no pair, and sort them by pair."""
        pairs = Pairs(*np.concatenate([(each.pairs.solutions, each.pairs.problems) for each in some], axis=1))
        relations = np.concatenate([each.relations for each in some])
        return cls(pairs, relations, MatchWeights.join([each.evidence for each in some]))[np.argsort(pairs.keys)]

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(self.pairs[chosen], self.relations[chosen], self.evidence[chosen])


@dataclass(frozen=True)
class ScoredPairs:
    """A slice's candidates and known links. Their probabilities are decoded when they are first asked for."""

    part: Slice
    candidates: Candidates
    priors: LinkPriors

    @property
    def pairs(self) -> Pairs:
        return self.candidates.pairs

    @property
    def evidence(self) -> MatchWeights:
        return self.candidates.evidence

    @cached_property
    def known(self) -> np.ndarray:
        return self.pairs.among(self.part.known)

    @cached_property
    def decoding(self) -> Decoding:
        decoder = Decoder(self.pairs, self.known, self.evidence.strength, len(self.part.problems))
        return decoder.decode(self.priors.potentials(self.part, self.pairs, self.evidence))

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.priors.tempered(self.decoding.probabilities)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each pair's place among its solution's candidates, from 0."""
        return ranks(self.pairs.solutions, self.probabilities)

    @property
    def steps(self) -> Pairs:
        """The links that are likely."""
        return self.pairs[self.decoding.probabilities >= LIKELY]

    @cached_property
    def roles(self) -> np.ndarray:
        """(solutions, `ROLES`): by the text, and by the solution's place in its likely chains."""
        count, solutions = len(self.part.solutions), self.pairs.solutions
        taken = self.decoding.steps.sum(axis=0) * self.decoding.probabilities
        linked = np.column_stack([np.bincount(solutions, role, count) for role in taken])
        alone = (1 - linked.sum(axis=1)).clip(0)
        routine = alone * self.priors.routine(self.part, ROUTINE_ODDS)
        return np.c_[linked + (alone - routine)[:, None] * work_roles(self.part), routine]

    def with_reranker(self, log_ratios: np.ndarray) -> Self:
        """Return the same pairs with a reranker's log-likelihood ratio for each."""
        candidates = replace(self.candidates, evidence=replace(self.evidence, reranker=log_ratios))
        return replace(self, candidates=candidates)
