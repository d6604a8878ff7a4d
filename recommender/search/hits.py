"""From a query to the solutions that may answer it, each with the problem that led to it."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from index.postings import ranges
from index.scan import largest
from recommender.search.corpus import INFORMATION, PER_CHAIN, PROBLEM, SOLUTION, Chains, Corpus
from recommender.search.matching import Matcher
from recommender.search.places import Whereabouts

CANDIDATES = 100
"""From each way of finding them. They bound a search's time, and with it how many uses of a fix are counted."""
NOTES = 3
OWN_WORDS = 0.3
"""The share of a solution's own text in its match. The rest is its problem's."""
ALONE = 0.8
"""What a solution's own match is worth without a like problem."""
NEARBY = 0.2
"""What the same funcloc adds to a match: enough to order like problems, too little to beat a much better one."""
TAIL = 0.4
"""Beside a good match, one under this share of it is noise."""
ASIDE = 0.75
"""The share of the best match that a record needs to be shown beside the fixes."""


@dataclass(frozen=True)
class Uses:
    """Distinct solutions, best first."""

    solutions: np.ndarray
    problems: np.ndarray
    """-1 for a solution without one."""
    matches: np.ndarray
    merits: np.ndarray
    """The match, and what nearness adds."""

    def __len__(self) -> int:
        return len(self.solutions)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def with_endings(self, chains: Chains, wanted: np.ndarray) -> Self:
        """With the step that ended each one's problem, which matches as well as any step of its chain."""
        endings = chains.endings[self.solutions]
        twice = self[np.tile(np.arange(len(self)), 2)]
        return replace(twice, solutions=np.append(self.solutions, np.where(wanted[endings], endings, self.solutions)))

    def ordered(self, by: np.ndarray) -> Self:
        """Each solution once, with its best problem. Of equals, the later comes first."""
        order = np.lexsort((self.problems, self.solutions, by))[::-1]
        return self[order[np.sort(np.unique(self.solutions[order], return_index=True)[1])]]


@dataclass(frozen=True)
class Hits:
    uses: Uses
    information: np.ndarray
    unsolved: np.ndarray
    complete: bool
    """Whether there were few enough to look at them all."""


def like(matcher: Matcher, where: Whereabouts, chains: Chains, wanted: np.ndarray) -> Hits:
    """Among the wanted records, the solutions of the problems that are like a query, and those like it themselves."""
    corpus = matcher.scope.corpus
    is_problem, is_solution = corpus.kinds == PROBLEM, wanted & (corpus.kinds == SOLUTION)
    leading = is_problem & np.isin(chains.numbers, chains.numbers[is_solution], kind="table")
    information, unsolved = wanted & (corpus.kinds == INFORMATION), wanted & is_problem & ~chains.solved
    counts = (CANDIDATES, CANDIDATES // 2, CANDIDATES // 2, 4 * NOTES, 4 * NOTES)
    by_words = [*map(matcher.by_words, (leading, leading & where.here, is_solution, information, unsolved), counts)]
    loose = is_solution & (chains.problems < 0)
    by_meaning = map(matcher.by_meaning, (leading, leading & where.here, loose, information, unsolved), counts)
    anywhere, nearby, direct, information, unsolved = map(np.union1d, by_words, by_meaning)
    problems = np.union1d(anywhere, nearby)
    solutions, problems = _pairs(chains, problems, direct, wanted)

    has_problem = problems >= 0
    leads = np.where(has_problem, problems, solutions)
    (own, led), (like_itself, like_lead) = (
        each.reshape(2, -1) for each in matcher.judge(np.concatenate([solutions, leads]))
    )
    matches = np.maximum(ALONE * own, has_problem * (OWN_WORDS * own + (1 - OWN_WORDS) * led))
    merits = matches + NEARBY * np.maximum(where.nearness[solutions], where.nearness[leads])
    similar = like_itself | like_lead
    best = matches[similar].max(initial=0)
    uses = Uses(solutions, problems, matches, merits)[similar & (matches >= TAIL * best)].with_endings(chains, wanted)

    def notes(rows: np.ndarray) -> np.ndarray:
        matches, similar = matcher.judge(rows)
        kept = similar & (matches >= ASIDE * matches.max(initial=best))
        return chains.once(rows[kept][largest((matches + NEARBY * where.nearness[rows])[kept], len(rows))])[:NOTES]

    complete = max(len(np.unique(uses.problems)), 2 * np.isin(direct, uses.solutions).sum()) < CANDIDATES
    return Hits(uses.ordered(uses.merits), notes(information), notes(unsolved), bool(complete))


def history(corpus: Corpus, about: np.ndarray, chains: Chains, wanted: np.ndarray, k: int) -> Hits:
    """Among the wanted records, the latest of those that are about some equipment, with their problems' solutions."""

    def latest(among: np.ndarray, count: int) -> np.ndarray:
        rows = np.flatnonzero(about & among)
        return rows[largest(corpus.times[rows], count)]

    is_problem, most = corpus.kinds == PROBLEM, 4 * CANDIDATES
    problems, direct = latest(is_problem & chains.solved, most), latest(wanted & (corpus.kinds == SOLUTION), most)
    complete = max(len(problems), len(direct)) < most
    solutions, problems = _pairs(chains, problems, direct, wanted)
    uses = Uses(solutions, problems, *np.ones((2, len(solutions)))).ordered(corpus.times[solutions])
    information = latest(wanted & (corpus.kinds == INFORMATION), k)
    return Hits(uses, information, chains.once(latest(wanted & is_problem & ~chains.solved, most))[:k], complete)


def _pairs(
    chains: Chains, problems: np.ndarray, direct: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solutions and their problems: through the chains of some problems, and from some solutions."""
    numbers = chains.numbers[problems]
    stop = chains.starts[numbers + 1]
    positions, starts = ranges(np.maximum(chains.starts[numbers], stop - PER_CHAIN), stop)
    solutions = np.concatenate([chains.solutions[positions], direct])
    problems = np.concatenate([np.repeat(problems, np.diff(starts)), chains.problems[direct]])
    return solutions[wanted[solutions]], problems[wanted[solutions]]
