import pytest

from recommender.linking.proposals import delay_clause
from recommender.reasons import say


@pytest.mark.parametrize(
    ("hours", "dated", "words"),
    [
        (0, False, "same time"),
        (-0.25, False, "15 min earlier"),
        (0.999, False, "1 h later"),
        (30, False, "30 h later"),
        (100, False, "4 days later"),
        (-11, True, "same day"),
        (24, True, "1 day later"),
    ],
)
def test_a_delay_is_no_more_exact_than_its_clock(hours, dated, words):
    assert say(delay_clause(hours, dated=dated)) == words
