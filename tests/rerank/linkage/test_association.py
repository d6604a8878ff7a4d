import numpy as np

from rerank.linkage.features import Association
from rerank.records import Pairs


def lead(solutions, problems):
    """How many standard deviations the links that were fitted on score above other pairs."""
    count = len(solutions)
    hours, links = np.arange(count, dtype=float), Pairs(np.arange(count), np.arange(count))
    association = Association.fit(solutions, problems, hours, links, np.ones(count))
    scores = association.queries(solutions, hours) @ association.keys(problems).T
    return (scores.diagonal().mean() - scores.mean()) / scores.std()


def test_a_real_relation_is_found_but_no_link_vouches_for_itself():
    solutions, noise = np.random.default_rng(0).normal(size=(2, 600, 150)).astype(np.float32)
    assert lead(solutions, noise + solutions[:, ::-1]) > 3
    assert abs(lead(solutions, noise)) < 0.25
