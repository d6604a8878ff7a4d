import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerank.linkage.decoding import FIXED, NEXT_STATE, REPORTED, STATES, Decoder, Potentials, ranks
from rerank.records import REPAIR, ROUTINE, Pairs
from tests.builders import pairs_of

CHAIN = [(0, 0), (1, 0), (1, 1), (2, 1), (2, 2), (3, 1)]


def enumerated(pairs, potentials):
    """Each pair's probability, by listing every assignment and following each problem through its states."""
    options = [[None, *(at for at, pair in enumerate(pairs) if pair[0] == s)] for s in sorted({s for s, _ in pairs})]
    probabilities, total = np.zeros(len(pairs)), 0
    for choice in itertools.product(*options):
        taken, states = [at for at in choice if at is not None], np.zeros(potentials.endings.shape)
        states[REPORTED] = 1
        for at in taken:
            solution, problem = pairs[at]
            moves = (states[:, problem] * np.exp(potentials.log_odds[:, at]))[:, None] * potentials.moves[..., solution]
            states[:, problem] = np.bincount(NEXT_STATE.ravel(), moves.ravel()) * potentials.entering[:, at]
        weight = (states * potentials.endings).sum(axis=0).prod()
        probabilities[taken] += weight
        total += weight
    return probabilities / total


def decode_repairs(pairs, log_odds, known, again):
    """Every solution is a repair, and a fixed problem takes another at `again` times the odds."""
    moves, problems = np.zeros((len(STATES), ROUTINE, pairs.solutions.max() + 1)), pairs.problems.max() + 1
    moves[:, REPAIR], moves[FIXED, REPAIR] = 1, again
    ones = np.ones((len(STATES), len(pairs)))
    potentials = Potentials(ones * log_odds, moves, ones, np.ones((len(STATES), problems)))
    return Decoder(pairs, known, log_odds, problems).decode(potentials).probabilities


@given(st.integers(0, 10**6))
def test_without_loops_the_probabilities_are_exact(seed):
    rng, shape = np.random.default_rng(seed), (len(STATES), len(CHAIN))
    moves, endings = rng.random((len(STATES), ROUTINE, 4)) / 2, rng.uniform(0.1, 1, (len(STATES), 3))
    potentials = Potentials(rng.uniform(-3, 3, shape), moves, rng.uniform(1, 2, shape), endings)
    decoder = Decoder(pairs_of(*CHAIN), np.zeros(len(CHAIN), bool), potentials.log_odds.max(axis=0), 3)
    np.testing.assert_allclose(decoder.decode(potentials).probabilities, enumerated(CHAIN, potentials), atol=0.02)


def test_a_problem_with_a_known_repair_is_a_worse_candidate():
    pairs = pairs_of((0, 0), (1, 0), (1, 1))
    known, taken, free = decode_repairs(pairs, np.array([-9.0, 3, 3]), np.array([True, False, False]), 0.1)
    assert known == 1
    assert free == pytest.approx(10 * taken, rel=0.05)


def test_a_solution_left_open_among_linked_ones_more_likely_has_no_problem():
    known = (np.arange(400) < 300) & (np.arange(400) != 150)
    probabilities = decode_repairs(Pairs(np.arange(400), np.arange(400)), np.full(400, 1.5), known, 0.1)
    assert probabilities[150] < 0.2
    assert probabilities[300] == pytest.approx(1 / (1 + np.exp(-1.5)), abs=0.01)


def test_ranks_count_within_each_solution():
    assert ranks(np.array([0, 0, 0, 4, 4]), np.array([0.1, 0.7, 0.2, 0.3, 0.1])).tolist() == [2, 0, 1, 0, 1]
