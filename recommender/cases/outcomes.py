"""What came of a fix."""

import numpy as np

from recommender.cases.corpus import REPAIR, Cases, Corpus
from recommender.enrich.kinds import OUTCOMES, ROLES

HELD_FROM_DAYS = 30
"""A repair that does not last a month has not worked, so of a younger one it is too early to tell."""


def find_outcomes(
    corpus: Corpus, cases: Cases, latest: np.ndarray, solutions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each solution's outcome as its place in `OUTCOMES`, and the days up to the relapse or else to `latest`.

    Args:
        latest: The time of each tenant's latest record. A log cannot tell what happened after it.
    """
    relapses, problems, roles = cases.relapses[solutions], cases.problems[solutions], cases.roles[solutions]
    until = np.where(relapses >= 0, corpus.times[relapses], latest[corpus.tenants[solutions]])
    days = ((until - corpus.times[solutions]) // np.timedelta64(1, "D")).clip(min=0)
    tests = {
        "stopgap": roles == ROLES.index("temporary"),
        "unresolved": (problems >= 0) & cases.unresolved[problems],
        "no_repair": (roles != REPAIR) & (roles != ROLES.index("confirmation")),
        "came_back": relapses >= 0,
        "held": days >= HELD_FROM_DAYS,
    }
    names: list[str] = list(OUTCOMES)
    return np.select(list(tests.values()), list(map(names.index, tests)), names.index("too_recent")), days
