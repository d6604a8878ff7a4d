"""Which step of a chain ended its problem, and how that step comes to lead in an answer."""

import numpy as np

from recommender.enrich.kinds import ROLES, Role
from recommender.search.corpus import PER_CHAIN, Chains

FINALITY: tuple[Role, ...] = ("routine", "confirmation", "checked", "waiting", "temporary", "repair")
"""How much a step does to end a problem, from least to most. A confirmation only tells that another step did."""
SURE = 0.9
"""Routine work is often linked with less confidence, and should not take the place of the repair before it."""

_FINALITY = np.array([FINALITY.index(role) for role in ROLES])


def find_endings(solutions: np.ndarray, starts: np.ndarray, roles: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """For each row, its chain's last step of the most final role, where a sure link goes before a doubtful one.

    `solutions` are ordered by chain and time. Any other row, and one in a very long chain, is its own ending.
    """
    endings, lengths = np.arange(len(roles)), np.diff(starts)
    chains = np.repeat(np.arange(len(lengths)), lengths)
    order = np.lexsort((confidences[solutions] >= SURE, _FINALITY[roles[solutions]], chains))
    last = solutions[order][starts[chains + 1] - 1]
    endings[solutions] = np.where(lengths[chains] <= PER_CHAIN, last, solutions)
    return endings


def endings_first(solutions: np.ndarray, chains: Chains) -> np.ndarray:
    """A new order for solutions that are best first, in which none stands before the ending of its chain.

    An earlier repair may follow at once. Other steps go last, since the answer shows them with their ending.
    """
    roles = chains.roles
    places, place_of = np.arange(len(solutions)), np.full(len(roles), -1, np.int32)
    place_of[solutions] = places
    of_ending = place_of[chains.endings[solutions]]
    superseded = (of_ending >= 0) & (of_ending != places)
    minor = superseded & (roles[solutions] != ROLES.index("repair"))
    return np.lexsort((superseded, np.maximum(places, of_ending), minor))
