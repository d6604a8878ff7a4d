"""Finds the problems that an entry may answer or repeat, while it is still being written."""

import numpy as np
from scipy.special import softmax

from index.neighbours import inner, largest
from recommender.cases.corpus import PROBLEM, REPAIR, Cases
from recommender.cases.equipment import Location
from recommender.kinds import ROLES, STATES
from recommender.search.answer import Pending
from recommender.search.parsing import CODE, ParsedQuery

WEIGHTS = {
    "meaning": 10.11,
    "meaning of a step": 5.82,
    "words": 1.92,
    "shared code": 1.4,
    "nearness": 1.71,
    "here": 2.23,
    "age": -0.69,
    "idle": -0.7,
    "pending": -2.69,
    "pending and idle": 0.86,
    "fixed": -3.74,
    "fixed and idle": -0.16,
    "bias": -4.04,
}
"""They give a problem's log-odds against none. `python -m data.fit_search` fits them to the model-written books."""
UNRESOLVED, HERE, RECENT = 300, 100, 150
"""The latest of the unresolved problems, of those at the equipment, and of the records whose cases are compared."""
LEAST_CONFIDENCE = 0.002

_PENDING = [ROLES.index("temporary"), ROLES.index("waiting")]
_FIXING = [REPAIR, ROLES.index("confirmation")]


def compare(
    query: ParsedQuery, location: Location, cases: Cases, earlier: np.ndarray, now: np.datetime64
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first report of each likely case, and its evidence as (cases, `WEIGHTS`).

    Args:
        earlier: Which records the caller sees, and were written until `now`.
    """
    corpus = query.stats.corpus
    problems = earlier & (corpus.kinds == PROBLEM)

    def latest(among: np.ndarray, count: int) -> np.ndarray:
        rows = np.flatnonzero(among)
        return rows[largest(corpus.times[rows].view(np.int64), count)]

    likely = [
        latest(problems & cases.unresolved, UNRESOLVED),
        latest(problems & location.here, HERE),
        latest(problems | (earlier & ~cases.leading), RECENT),
        (some := np.flatnonzero(problems))[largest(query.rough[some], HERE // 4)],
    ]
    rows = cases.rows_of(np.unique(cases.numbers[np.concatenate(likely)]))
    rows = rows[earlier[rows] & np.isin(cases.numbers[rows], cases.numbers[rows[problems[rows]]])]
    starts, is_step = np.flatnonzero(np.diff(cases.numbers[rows], prepend=-1)), ~problems[rows]

    def best(values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, starts, axis=0)

    cosines, weights = inner(corpus.scan.vectors(rows), query.vectors[:1])[:, 0].clip(0), query.weights
    held = best(query.found_in(rows)[0])
    codes = np.array([keyword.kind == CODE and len(keyword.term) > 2 for keyword in query.keywords], bool)
    hours = (now - corpus.times[rows]) / np.timedelta64(1, "h")
    idle, age = np.log(-best(-hours) + 4) - 3, np.log(best(hours) + 4) - 3
    fixed = best(is_step & np.isin(cases.roles[rows], _FIXING))
    pending = best(is_step & np.isin(cases.roles[rows], _PENDING)) & ~fixed
    columns = [
        *(best(cosines * ~is_step), best(cosines * is_step)),
        *(held @ weights / (weights.sum() or 1), (held[:, codes] * weights[codes]).max(axis=1, initial=0) / 5),
        *(best(location.nearness[rows]), best(location.here[rows]), age, idle),
        *(pending, pending * idle, fixed, fixed * idle, np.ones(len(starts))),
    ]
    return rows[starts], np.array(columns, float).T


def likeliest(query: ParsedQuery, cases: Cases, rows: np.ndarray, evidence: np.ndarray, k: int) -> tuple[Pending, ...]:
    corpus, chances = query.stats.corpus, softmax(np.append(evidence @ list(WEIGHTS.values()), 0))[:-1]
    best = [at for at in largest(chances, k) if chances[at] >= LEAST_CONFIDENCE]
    return tuple(
        Pending(
            corpus.ids[row],
            corpus.tenant(row),
            corpus.texts[row],
            corpus.time(row),
            corpus.funclocs[row],
            cases.chain_ids[row],
            STATES[cases.states[row]],
            corpus.texts[steps[-1]] if len(steps := cases.steps(row)) else "",
            round(float(chance), 3),
        )
        for row, chance in zip(rows[best], chances[best], strict=True)
    )
