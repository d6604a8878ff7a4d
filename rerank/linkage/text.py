"""Evidence from text. Each similarity is measured against what its two records score with anything at all."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import logit

from index.neighbours import Matrix, paired_products, products, shared_columns
from index.threads import at_once
from rerank.linkage.features import Association, Features
from rerank.linkage.funclocs import Relation
from rerank.records import DAY_HOURS, GRACE, REPAIR, ROUTINE, Pairs, Records

MAX_SCORE = 10.0
"""Where a similarity is nearly always zero, one match must not outweigh everything else."""
LEVEL_PSEUDO_COUNTS = 4
"""Draws a record's level towards the common one. In a tiny log, its level would otherwise be its link's similarity."""


@dataclass(frozen=True)
class Similarity:
    """The inner product of `left`, the solutions, and `right`, the problems, as a standard score."""

    left: Matrix
    right: Matrix
    root: bool
    """Whether the square root is taken, which evens out the long tail of a lexical overlap."""
    levels: tuple[np.ndarray, np.ndarray]
    """Each record's share of a pair's mean, for `left` and for `right`."""
    spreads: tuple[np.ndarray, np.ndarray]
    """Its share of a pair's standard deviation."""

    def scores(self, pairs: Pairs) -> np.ndarray:
        raw = paired_products(self.left, self.right, pairs.solutions, pairs.problems)
        return self.standardised(np.sqrt(raw) if self.root else raw, pairs.solutions, pairs.problems)

    def standardised(self, raw: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        scores = raw - self.levels[0][rows]
        scores -= self.levels[1][columns]
        scores /= self.spreads[0][rows] * self.spreads[1][columns]
        return scores.clip(-MAX_SCORE, MAX_SCORE, out=scores)


@dataclass(frozen=True)
class SampledSimilarity:
    """A similarity, with the values against the reference sample that it was measured on. They take the memory."""

    similarity: Similarity
    raw_across: np.ndarray
    """(solutions, sampled problems)"""
    raw_down: np.ndarray
    """(sampled solutions, problems)"""

    @classmethod
    def measure(cls, left: Matrix, right: Matrix, sample: tuple[int, int], *, root: bool = False) -> Self:
        """Measure a similarity on the last rows of `left` and `right`, which are samples of the sizes `sample`."""

        def raw(some: Matrix, others: Matrix) -> np.ndarray:
            return np.sqrt(products(some, others)) if root else products(some, others)

        ours, theirs = slice(-sample[0], None), slice(-sample[1], None)
        across = raw(left, right[theirs])
        down, among = across.T if left is right else raw(left[ours], right), across[ours]
        column_trust, row_trust = (count / (count + LEVEL_PSEUDO_COUNTS) for count in among.shape)
        row_levels = row_trust * (across.mean(axis=1) - among.mean())
        column_levels = column_trust * (down.mean(axis=0) - among.mean()) + among.mean()
        floor = 0.1 * among.std() + 1e-3
        rows, columns = np.sqrt(across.std(axis=1) + floor), np.sqrt(down.std(axis=0) + floor)
        centred = among - row_levels[ours, None] - column_levels[theirs]
        scale = max((centred / (rows[ours, None] * columns[theirs])).std(), 0.1)
        return cls(Similarity(left, right, root, (row_levels, column_levels), (rows * scale, columns)), across, down)

    @property
    def across(self) -> np.ndarray:
        """The scores of every solution against the sampled problems."""
        rows, sampled = self.raw_across.shape
        return self.similarity.standardised(self.raw_across, np.arange(rows)[:, None], np.arange(-sampled, 0))

    @property
    def down(self) -> np.ndarray:
        """The scores of every problem against the sampled solutions."""
        sampled, columns = self.raw_down.shape
        return self.similarity.standardised(self.raw_down, np.arange(-sampled, 0)[:, None], np.arange(columns)).T


@dataclass(frozen=True)
class Associated:
    """What an association adds to the comparison of a slice."""

    similarity: Similarity
    hubness: tuple[np.ndarray, np.ndarray]
    """Of the solutions and of the problems, with the association counted in."""


FUNCLOC_FEATURES = ("same funcloc", "nested funcloc", "bias")
"""Texts of one funcloc are alike by chance. These take that out again."""
PAIR_FEATURES = (
    "meaning", "spelling", "words", "tags", "association", "close match", "very close match", "shared tag",
    "other tag", "number", "same author", "same craft", "solution hubness", "problem hubness", "meaning there",
    "association there", *FUNCLOC_FEATURES,
)  # fmt: skip
"""Of a solution and a problem. "There" is at the same funcloc."""
SOLUTION_FEATURES = (
    "routine wording", "repair wording", "length", "likest text", "like texts", "their routine wording",
    "their lack of problems", "author's lack of problems", "craft's lack of problems", "bias",
)  # fmt: skip
"""Of a solution alone. They tell whether it has a problem at all."""

SAMPLE_SIZE = 320
HUB_WEIGHTS, HUB_BIAS, MAX_HUB_PULL = (0.15, 0.3, 0.3, 0.2, 0.9), -1.6, 4.0
"""How the similarities add up to a match, when it is counted how many records one matches."""
STEP_WEIGHTS, MAX_STEP_MATCH = (0.22, 0.66, 0.11), 5.5
"""How meaning, spelling and words add up to the log-likelihood ratio of two solutions being steps of one chain."""
STEP_NUMBER, STEP_AUTHOR = 0.7, 0.3
CLOSE, VERY_CLOSE = 1.5, 4.5
"""In standard deviations. From each of these on, similarity has a weight of its own."""
USUAL_PULL = 0.3
"""What is presumed in a log that is too short to tell."""
UNRELATED_HOURS = 14 * DAY_HOURS
"""Records that lie further apart are seldom linked."""
RECURRING_HOURS = 3 * DAY_HOURS
"""A similar solution that lies further away is the same job again, and no other step of this one."""
PSEUDO_SOLUTIONS = 4


@dataclass(frozen=True)
class ReferenceSample:
    """Records that stand for a tenant's ordinary problems and solutions.

    Chance is measured on them and not on the candidates, which were chosen for being similar.
    """

    solutions: Features
    problems: Features
    routine: np.ndarray
    """For each solution, the probability that it is routine work, by its wording."""
    unlinked: np.ndarray
    """For each solution, the probability that it has no problem, by all evidence."""

    @classmethod
    def draw(cls, solutions: Features, problems: Features, roles: np.ndarray, unlinked: np.ndarray) -> Self:
        ours, theirs = evenly(len(solutions)), evenly(len(problems))
        return cls(solutions[ours], problems[theirs], roles[ours, ROUTINE], unlinked[ours])

    def summaries(self, solutions: Features, problems: Features) -> tuple[np.ndarray, np.ndarray]:
        """Return what the association relates, without what the whole tenant shares, such as its language."""
        own, usual = (np.c_[some.summary, some.funcloc] for some in (problems, self.problems))
        return solutions.summary - self.solutions.summary.mean(axis=0), own - usual.mean(axis=0)


def evenly(count: int) -> np.ndarray:
    """Return the positions of the records that go into a reference sample."""
    return np.linspace(0, count - 1, min(count, SAMPLE_SIZE)).astype(int)


class TextComparer:
    """Compares the solutions of one slice with its problems, with each other and with a reference sample."""

    def __init__(self, solutions: Features, problems: Features, sample: ReferenceSample) -> None:
        self._sample, self._size = sample, (size := (len(sample.solutions), len(sample.problems)))
        self._left = left = Features.stack([solutions, sample.solutions])
        self._right = right = Features.stack([problems, sample.problems])
        self.solutions, self.problems = solutions.sharing(left), problems.sharing(right)
        self._scored, self._scores = np.zeros(0, int), np.zeros((6, 0), np.float32)

        measured = at_once(*_similarities(left, right, size, ("words", "tags")))
        self._with_problems, weighted = (
            [each.similarity for each in measured],
            list(zip(HUB_WEIGHTS, measured, strict=False)),
        )
        self._matches: list[Matrix] = at_once(
            lambda: sum(weight * each.across for weight, each in weighted),
            lambda: sum(weight * each.down for weight, each in weighted),
        )

        measured = at_once(*_similarities(left, left, (size[0], size[0]), ("words",)))
        self._with_solutions = [each.similarity for each in measured]
        self._usual_steps = np.log(np.exp(_step_match([each.across for each in measured])).mean(axis=1).clip(1))
        self._apart = np.abs(solutions.hours[:, None] - sample.solutions.hours) > RECURRING_HOURS
        self._recurrences = measured[1].raw_across[: len(solutions)] ** 2 * self._apart
        """(solutions, sampled solutions): the cosine of their spelling, where they lie far enough apart."""

    def associated(self, association: Association) -> Associated:
        left, right = self._sample.summaries(self._left, self._right)
        queries, keys = at_once(partial(association.queries, left, self._left.hours), partial(association.keys, right))
        measured, (across, down) = SampledSimilarity.measure(queries, keys, self._size), self._matches
        hubness = self._hubness(across + HUB_WEIGHTS[-1] * measured.across, down + HUB_WEIGHTS[-1] * measured.down)
        return Associated(measured.similarity, hubness)

    def pair_features(self, pairs: Pairs, associated: Associated | None, relations: np.ndarray) -> np.ndarray:
        """Return (pairs, `PAIR_FEATURES`)."""
        solution_hubness, problem_hubness = associated.hubness if associated else self._hubness(*self._matches)
        meaning, spelling, words, tags, tag, number = self._kept_scores(pairs)
        association = associated.similarity.scores(pairs) if associated else np.zeros(len(pairs))
        match, there = (meaning + 2 * spelling) / 3, relations == Relation.SAME
        ours, theirs = (np.diff(some.tags.indptr) > 0 for some in (self.solutions, self.problems))
        columns = [
            *(meaning, spelling, words, tags, association),
            *((match - CLOSE).clip(0), (match - VERY_CLOSE).clip(0)),
            *(tag, ours[pairs.solutions] & theirs[pairs.problems] & (tag == 0), number),
            _same(self.solutions.author, self.problems.author, pairs),
            _same(self.solutions.craft, self.problems.craft, pairs),
            *(solution_hubness[pairs.solutions], problem_hubness[pairs.problems]),
            *(there * meaning, there * association),
            *(there, (relations == Relation.ABOVE) | (relations == Relation.BELOW), np.ones(len(pairs))),
        ]
        return np.array(columns, np.float32).T

    def step_scores(self, pairs: Pairs) -> np.ndarray:
        """Return the log-likelihood ratio that a solution and an earlier one are steps of one chain.

        It is measured against the solution's match with the sample, so a stock phrase gains nothing.
        """
        own, match = self.solutions, _step_match(at_once(*(partial(one.scores, pairs) for one in self._with_solutions)))
        number, author = _shared(own.numbers, own.numbers, pairs), _same(own.author, own.author, pairs)
        return match - self._usual_steps[pairs.solutions] + STEP_NUMBER * number + STEP_AUTHOR * author

    def solution_features(self, records: Records, unlinked: np.ndarray) -> np.ndarray:
        """Return (solutions, `SOLUTION_FEATURES`). `unlinked` is that of the reference sample."""
        own, sample, roles = self.solutions, self._sample, records.roles
        spelling, apart = self._recurrences, self._apart

        def among(weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
            """Return the log-odds ratio of the weighted mean of `shares` against the whole sample's mean."""
            usual = (shares.sum() + 1) / (len(shares) + 2)
            return logit(
                (weights @ shares + PSEUDO_SOLUTIONS * usual) / (weights.sum(axis=1) + PSEUDO_SOLUTIONS)
            ) - logit(usual)

        likest = np.sort(spelling, axis=1)[:, :-4:-1]
        alike = 4 * PSEUDO_SOLUTIONS * spelling * spelling**2
        lengths = np.log([len(text) + 10 for text in records.texts])
        columns = [
            logit(roles[:, ROUTINE].clip(1e-3, 1 - 1e-3)) / 2,
            roles[:, REPAIR] / (1 - roles[:, ROUTINE] + 1e-6),
            (lengths - 4.2).clip(-1.5, 1.5),
            3 * likest[:, 0] - 1,
            3 * likest.mean(axis=1) - 1,
            among(alike, sample.routine),
            among(alike, unlinked),
            among(apart * (own.author[:, None] == sample.solutions.author) * (own.author[:, None] != 0), unlinked),
            among(apart * (own.craft[:, None] == sample.solutions.craft) * (own.craft[:, None] != 0), unlinked),
            np.ones(len(own)),
        ]
        return np.array(columns).T

    def _hubness(self, across: np.ndarray, down: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        of_solutions, of_problems = at_once(
            lambda: _hubness(across, self._left.hours[:, None] - self._sample.problems.hours),
            lambda: _hubness(down, self._sample.solutions.hours - self._right.hours[:, None]),
        )
        return of_solutions, of_problems

    def _kept_scores(self, pairs: Pairs) -> np.ndarray:
        """Return (6, pairs): four similarities, shared tag and number. Cached, since a fit's rounds repeat pairs."""
        if new := pairs[~np.isin(pairs.keys, self._scored, assume_unique=True)]:
            similar = at_once(*(partial(one.scores, new) for one in self._with_problems))
            ours, theirs = self.solutions, self.problems
            scores = np.stack(
                [*similar, _shared(ours.tags, theirs.tags, new), _shared(ours.numbers, theirs.numbers, new)]
            )
            order = np.argsort(scored := np.r_[self._scored, new.keys], kind="stable")
            self._scored, self._scores = scored[order], np.c_[self._scores, scores].take(order, axis=1)
        return self._scores.take(np.searchsorted(self._scored, pairs.keys), axis=1)


def _similarities(left: Features, right: Features, size: tuple[int, int], terms: tuple[str, ...]) -> list:
    return [
        partial(SampledSimilarity.measure, left.meaning, right.meaning, size),
        partial(SampledSimilarity.measure, left.grams, right.grams, size, root=True),
        *(
            partial(
                SampledSimilarity.measure, *shared_columns(getattr(left, name), getattr(right, name)), size, root=True
            )
            for name in terms
        ),
    ]


def _shared(left: Matrix, right: Matrix, pairs: Pairs) -> np.ndarray:
    """Return up to 3 where two texts share a rare term, less for a common one, and otherwise 0."""
    return np.minimum(np.sqrt(paired_products(*shared_columns(left, right), pairs.solutions, pairs.problems)) / 2, 3)


def _same(left: np.ndarray, right: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Return 1.5 where two hashed names are the same, -0.5 where they differ, and 0 where one is missing."""
    ours, theirs = left[pairs.solutions], right[pairs.problems]
    return (ours != 0) * (theirs != 0) * (2.0 * (ours == theirs) - 0.5)


def _step_match(scores: list[np.ndarray]) -> np.ndarray:
    return np.minimum(sum(weight * some for weight, some in zip(STEP_WEIGHTS, scores, strict=True)), MAX_STEP_MATCH)


def _hubness(match: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Return how well each record matches sampled ones that it is hardly linked to. A stock phrase matches many."""
    apart = (delays < -GRACE) | (delays > UNRELATED_HOURS)
    pull = np.exp(np.minimum(match + HUB_BIAS, MAX_HUB_PULL)) * apart
    return np.log((pull.sum(axis=1) + USUAL_PULL) / (apart.sum(axis=1) + 1))
