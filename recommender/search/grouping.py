"""Orders the solutions that were found, and gathers like ones into fixes."""

from dataclasses import dataclass

import numpy as np

from recommender.search.corpus import Chains, Marks
from recommender.search.endings import endings_first
from recommender.search.hits import Uses
from recommender.search.likeness import Likeness, overlaps
from recommender.search.scope import Scope

VOTERS = 50
TEMPERATURE = 0.08
"""A solution whose merit is lower by this much has a vote that is smaller by a factor of e."""
VOTE = 1.5
"""What full agreement adds to a merit. More helps the first answer and drifts towards stock phrases."""
HELPED = 0.05
"""Times the logarithm of how often people said that a solution helped."""
SAME_FIX = {6: 0.65, 16: 0.85}
"""The likeness that two solutions of so many terms need to be one fix. A long text has room for another action."""


@dataclass(frozen=True)
class Group:
    uses: Uses
    """The first stands for them all."""
    discouraged: bool


def ranked(uses: Uses, scope: Scope, chains: Chains, marks: Marks, k: int) -> list[Group]:
    """The fixes that the best matches agree on. A discouraged one has no vote, and comes after all others."""
    discouraged = warned_of(uses.solutions, scope, marks)
    voted = _by_vote(uses[~discouraged], scope, marks)
    groups = in_order(voted[endings_first(voted.solutions, chains)], scope, k)
    return [Group(each, False) for each in groups] + [
        Group(each, True) for each in in_order(uses[discouraged], scope, k - len(groups))
    ]


def chronological(uses: Uses, scope: Scope, marks: Marks, k: int) -> list[Group]:
    return [Group(each, bool(warned_of(each.solutions, scope, marks).any())) for each in in_order(uses, scope, k)]


def in_order(uses: Uses, scope: Scope, k: int) -> list[Uses]:
    """The first solution with all that are like it, then the first of the rest, and so on."""
    groups: list[Uses] = []
    likeness, left = Likeness.of(scope, uses.solutions), np.ones(len(uses), bool)
    while left.any() and len(groups) < k:
        leader = uses.solutions[left.argmax()]
        needed = np.interp(len(scope.corpus.words.of_text(leader)), list(SAME_FIX), list(SAME_FIX.values()))
        members = left & ((likeness.to(leader) >= needed) | (uses.solutions == leader))
        groups.append(uses[members])
        left &= ~members
    return groups


def _by_vote(uses: Uses, scope: Scope, marks: Marks) -> Uses:
    merits = uses.merits + HELPED * np.log1p(marks.helped[uses.solutions])
    voters = np.argsort(-merits, kind="stable")[:VOTERS]
    votes = np.exp(merits[voters] / TEMPERATURE)
    agreement = overlaps(scope, uses.solutions[voters])
    merits[voters] += VOTE * (agreement * votes).sum(axis=1) / votes.sum()
    return uses[np.argsort(-merits.round(5), kind="stable")]


def warned_of(solutions: np.ndarray, scope: Scope, marks: Marks) -> np.ndarray:
    """A mark holds for every solution like the marked one, whether or not the search found that."""
    marked = np.flatnonzero(marks.discouraged & scope.visible)
    if not len(marked):
        return np.zeros(len(solutions), bool)
    alike = Likeness.of(scope, solutions).like_any(marked, min(SAME_FIX.values()))
    return alike | marks.discouraged[solutions]


def marked_like(uses: Uses, scope: Scope, marks: Marks) -> np.ndarray:
    """The rows of the marked solutions that discourage any of these."""
    marked = np.flatnonzero(marks.discouraged & scope.visible)
    alike = Likeness.of(scope, marked).like_any(uses.solutions, min(SAME_FIX.values()))
    return marked[alike | np.isin(marked, uses.solutions)]
