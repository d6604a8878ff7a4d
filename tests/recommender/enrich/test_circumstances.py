import numpy as np
import pandas as pd

from recommender.enrich.types import reconsider

PROBLEM, SOLUTION, UNSURE = [0.99, 0.01, 0], [0.01, 0.99, 0], [0.5, 0.5, 0]


def last_two_types(funclocs, probabilities):
    """Forty problems, each with its solution an hour later, and then two records of the given beliefs."""
    times = pd.date_range("2025-03-01", periods=82, freq="h")
    records = pd.DataFrame({"tenant_id": "", "record_id": range(82), "datetime": times, "funcloc_path": funclocs})
    revised = reconsider(records, np.array([PROBLEM, SOLUTION] * 40 + probabilities), is_open=np.arange(82) >= 80)
    return revised[-2:].argmax(axis=1).tolist()


def test_of_two_unclear_records_at_one_location_the_later_is_the_solution():
    assert last_two_types([f"P{n // 2}" for n in range(82)], [UNSURE, UNSURE]) == [0, 1]


def test_a_log_that_locates_only_its_problems_is_learnt():
    assert last_two_types(["P1", ""] * 40 + ["", "P2"], [UNSURE, UNSURE]) == [1, 0]


def test_without_funclocs_the_texts_decide():
    assert last_two_types("", [[0.45, 0.55, 0], [0.55, 0.45, 0]]) == [1, 0]
