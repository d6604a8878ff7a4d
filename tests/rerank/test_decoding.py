import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerank.decoding import decode, ranks
from rerank.records import Pairs
from tests.builders import pairs_of

CHAIN = [(0, 0), (1, 0), (1, 1), (2, 1), (2, 2), (3, 1)]


def enumerated(pairs, odds, again):
    """Each pair's probability and the expected number of solved problems, by listing every assignment."""
    options = [[None, *(at for at, pair in enumerate(pairs) if pair[0] == s)] for s in {s for s, _ in pairs}]
    beliefs, solved, total = np.zeros(len(pairs)), 0, 0
    for choice in itertools.product(*options):
        taken = [at for at in choice if at is not None]
        problems = len({pairs[at][1] for at in taken})
        weight = np.prod(odds[taken]) * again ** (len(taken) - problems)
        beliefs[taken] += weight
        solved, total = solved + weight * problems, total + weight
    return beliefs / total, solved / total


@given(st.lists(st.floats(-3, 4), min_size=len(CHAIN), max_size=len(CHAIN)), st.floats(0.02, 3))
def test_without_loops_the_beliefs_are_exact(log_odds, again):
    beliefs, solved = enumerated(CHAIN, np.exp(log_odds), again)
    decoding = decode(pairs_of(*CHAIN), np.array(log_odds), np.zeros(len(CHAIN), bool), again)
    np.testing.assert_allclose(decoding.beliefs, beliefs, atol=0.02)
    assert decoding.solved == pytest.approx(solved, abs=0.05)


def test_a_problem_with_a_known_solution_is_a_worse_candidate():
    pairs = pairs_of((0, 0), (1, 0), (1, 1))
    known, taken, free = decode(pairs, np.array([-9.0, 3, 3]), np.array([True, False, False]), 0.1).beliefs
    assert known == 1
    assert free == pytest.approx(10 * taken, rel=0.05)


def test_a_solution_left_open_among_linked_ones_more_likely_has_no_problem():
    pairs, log_odds = Pairs(np.arange(400), np.arange(400)), np.full(400, 1.5)
    known = (np.arange(400) < 300) & (np.arange(400) != 150)
    beliefs = decode(pairs, log_odds, known, 0.1).beliefs
    assert beliefs[150] < 0.2
    assert beliefs[300] == pytest.approx(1 / (1 + np.exp(-1.5)), abs=0.01)


def test_ranks_count_within_each_solution():
    assert ranks(np.array([0, 0, 0, 4, 4]), np.array([0.1, 0.7, 0.2, 0.3, 0.1])).tolist() == [2, 0, 1, 0, 1]
