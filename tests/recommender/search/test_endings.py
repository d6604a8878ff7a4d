import pytest

from recommender import Store
from recommender.cases.corpus import MAX_STEPS
from tests.builders import log_of

STEPS = [
    ("checked", "Inspected the pump, leaking at the shaft, cause unknown"),
    ("repair", "Tightened the gland of the leaking pump"),
    ("temporary", "Isolated the leaking pump and hung a tarpaulin for now"),
    ("repair", "Replaced the cartridge"),
    ("confirmation", "Pump running fine again, no more leaking"),
]


@pytest.fixture(scope="module")
def repaired(tmp_path_factory):
    store, chain = Store.open(tmp_path_factory.mktemp("repaired"), create=True), {"chain_id": "c"}
    steps = [(f"s{day}", 24 * day + 1, "solution", text, chain) for day, (_, text) in enumerate(STEPS)]
    many = [(f"r{n:02}", n, "solution", f"Replaced roller {n}", {"chain_id": "long"}) for n in range(3 * MAX_STEPS)]
    many[5] = ("r05", 5, "solution", "Welded the broken handrail", {"chain_id": "long"})
    store.ingest(log_of(("p", 0, "problem", "Pump is leaking", chain), *steps, *many))
    return store


def ids(answer):
    return [fix.record_id for fix in answer.results]


def test_a_case_is_one_result_that_is_led_by_its_last_repair(repaired):
    (fix,) = repaired.search("pump is leaking").results
    assert (fix.record_id, fix.role, fix.state) == ("s3", "repair", "fixed")
    assert [(step.role, step.text) for step in fix.steps] == STEPS


def test_a_step_that_is_found_by_its_own_words_leads_to_the_repair(repaired):
    assert ids(repaired.search("hung a tarpaulin")) == ["s3"]


def test_an_ending_outside_the_period_does_not_lead(repaired):
    assert ids(repaired.search("pump is leaking", until="2024-03-06")) == ["s1"]


def test_an_early_solution_of_a_very_long_chain_stands_alone(repaired):
    fix = repaired.search("welded the handrail").results[0]
    assert (fix.record_id, len(fix.steps)) == ("r05", 1)
