"""When a problem is the same as an earlier one: it is on the same equipment, and it says much the same."""

import numpy as np

from index.lexical import other_equipment
from index.postings import ranges
from recommender.search.corpus import Chains, timeline_keys
from recommender.search.likeness import Likeness
from recommender.search.scope import Scope

SOON = np.timedelta64(30, "D")
"""A repair that does not last a month has not worked."""
SAME_PROBLEM = 0.45
"""The likeness that two problems on the same equipment need. Its name alone brings them up to about 0.35."""
AGAIN, SAME_IF_AGAIN = ("again", "recurring", "wieder", "erneut"), 0.25
"""A problem that calls itself a repeat needs less."""
FOLLOWERS = 12
"""So many of the next problems on the equipment are compared, which bounds the work where a funcloc is a whole site."""

_PAIRS_AT_ONCE = 20_000


def came_back(scope: Scope, chains: Chains, problems: np.ndarray, solutions: np.ndarray) -> np.ndarray:
    """For each problem and its solution, the row of the same problem if it followed soon, or -1."""
    fixed = np.maximum(scope.corpus.times[problems], scope.corpus.times[solutions])
    return repeats(scope, chains, problems, fixed, fixed + SOON)


def repeats(scope: Scope, chains: Chains, problems: np.ndarray, after: np.ndarray, until: np.ndarray) -> np.ndarray:
    """For each problem, the row of the first that is the same within a span of time, or -1. Duplicates are none."""
    corpus = scope.corpus
    equipment = np.where(problems < 0, -1, corpus.equipment[problems])
    first, stop = (np.searchsorted(corpus.timeline_keys, timeline_keys(equipment, t), "right") for t in (after, until))
    stop = np.minimum(stop, first + FOLLOWERS)
    found = np.full(len(problems), -1)
    for start in range(0, len(problems), _PAIRS_AT_ONCE // FOLLOWERS):
        some = np.arange(start, min(start + _PAIRS_AT_ONCE // FOLLOWERS, len(problems)))
        asking, later = np.repeat(some, (stop - first)[some]), corpus.timeline[ranges(first[some], stop[some])[0]]
        same = _same(scope, problems[asking], later) & (chains.events[later] == later)
        answered, earliest = np.unique(asking[same], return_index=True)
        found[answered] = later[same][earliest]
    return found


def _same(scope: Scope, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """One funcloc may hold several pumps."""
    siblings = other_equipment(scope.corpus.tags[earlier], scope.corpus.tags[later])
    words = scope.corpus.words
    again = words.matrix[later][:, [words.numbers[word] for word in AGAIN if word in words.numbers]].sum(axis=1) > 0
    rows, positions = np.unique(np.concatenate([earlier, later]), return_inverse=True)
    likeness = Likeness.of(scope, rows).paired(*positions.reshape(2, -1))
    return ~siblings & (likeness >= np.where(again, SAME_IF_AGAIN, SAME_PROBLEM))
