"""What is known of each solution before any problem is looked at: by its text, and by people's decisions.

A decision also counts for the tenant's like texts. So a few decisions teach a plant's own routine work.
"""

import numpy as np
import pandas as pd

from index.lexical import Rarity, Terms
from index.neighbours import products
from recommender.enrich.classifier import shipped
from recommender.enrich.kinds import ROLES
from recommender.linking.labels import Labels
from recommender.linking.verdicts import NONE

UNLIKE, ALIKE = 0.25, 0.65
"""The cosines of spelling between which a decision goes from saying nothing of a text to counting in full."""
OWN_SAY = 0.5
"""The decisions on like texts that a text's own wording is worth."""
NO_PROBLEM_LOG_ODDS = 16.0
"""What a text gains for having no problem, if many like it have none and none has one."""
REJECTED_LOG_ODDS = 3.0
"""What a solution gains by the rejection of its own link. A wrong link is mostly one where there should be none."""
REJECTION_WEIGHT = 0.3
"""A rejection may only mean another problem, so it says less of like texts than a decision does."""
MAX_DECISIONS = 2000
"""The latest of a tenant's decided solutions are compared with the others."""

_CHUNK = 5000


def solution_priors(solutions: pd.DataFrame, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Return `Records.roles` and `Records.no_problem` for one tenant's solutions, which are sorted by time."""
    rows, texts = solutions.index.to_numpy(), solutions["text"].tolist()
    roles, no_problem = shipped().roles(texts), np.zeros(len(rows))
    decided = pd.Index(ROLES).get_indexer(pd.Index(labels.decisions.iloc[rows]))
    given = np.eye(len(ROLES), dtype=np.float32)[decided] * (decided != NONE)[:, None]
    known, alone = labels.known[rows] != NONE, labels.no_problem[rows]
    rejected = np.isin(rows, labels.rejected["solution"]) & ~known & ~alone
    votes = np.c_[given, alone + REJECTION_WEIGHT * rejected, known & labels.accepted[rows]]

    voters = np.flatnonzero(votes.any(axis=1))[-MAX_DECISIONS:]
    if votes[:, :-1].any():
        counts = Terms.count(texts).grams
        grams = Rarity.fit(counts).unit_vectors(counts)
        for start in range(0, len(rows), _CHUNK):
            some = slice(start, start + _CHUNK)
            say = ((products(grams[some], grams[voters]) - UNLIKE) / (ALIKE - UNLIKE)).clip(0, 1)
            say[np.arange(len(rows))[some, None] == voters] = 0
            heard = say @ votes[voters]
            of_roles, against, linked = heard[:, :-2], heard[:, -2], heard[:, -1]
            roles[some] = (OWN_SAY * roles[some] + of_roles) / (OWN_SAY + of_roles.sum(axis=1, keepdims=True))
            no_problem[some] = NO_PROBLEM_LOG_ODDS * (against / (against + linked + OWN_SAY)) ** 2
    roles[decided != NONE] = given[decided != NONE]
    return roles, np.where(alone, np.inf, no_problem + REJECTED_LOG_ODDS * rejected)
