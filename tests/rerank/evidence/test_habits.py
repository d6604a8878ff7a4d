import math
from dataclasses import replace

import numpy as np
import pytest

from rerank.evidence.habits import PRIOR


@pytest.mark.parametrize(("unsolved", "length"), [(0.1, 1.2), (0.5, 1.6), (0.2, 4.0)])
def test_chain_odds_give_back_the_unsolved_share_and_the_mean_length(unsolved, length):
    habits = replace(PRIOR, problems=np.array([1 - unsolved, unsolved]), links=np.array([1, length - 1]) / length)
    first, again = habits.chain_odds
    odds = np.array([first**n * again ** (n - 1) / math.factorial(n) for n in range(1, 20)])
    assert 1 / (1 + odds.sum()) == pytest.approx(unsolved, rel=1e-3)
    assert odds @ np.arange(1, 20) / odds.sum() == pytest.approx(length, rel=1e-3)
