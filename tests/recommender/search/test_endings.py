import numpy as np
import pytest

from recommender import Store
from recommender.enrich.kinds import ROLES
from recommender.search.corpus import PER_CHAIN
from recommender.search.endings import find_endings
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
    rounds = [(f"r{n:02}", n, "solution", f"Greased roller {n}", {"chain_id": "long"}) for n in range(3 * PER_CHAIN)]
    rounds[5] = ("r05", 5, "solution", "Painted the handrail", {"chain_id": "long"})
    store.ingest(log_of(("p", 0, "problem", "Pump is leaking", chain), *steps, *rounds))
    return store


def ids(answer):
    return [fix.record_id for fix in answer.results]


def test_the_last_repair_leads_with_all_steps_and_hides_no_other(repaired):
    answer = repaired.search("pump is leaking")
    assert (ids(answer)[:2], set(ids(answer)[2:])) == (["s3", "s1"], {"s0", "s2", "s4"})
    assert (answer.results[0].role, [(step.role, step.text) for step in answer.results[0].steps]) == ("repair", STEPS)


def test_a_step_that_is_found_by_its_own_words_leads_to_the_repair(repaired):
    assert ids(repaired.search("hung a tarpaulin")) == ["s3", "s2"]


def test_an_ending_outside_the_period_does_not_lead(repaired):
    assert "s3" not in ids(repaired.search("pump is leaking", until="2024-03-06"))


def test_a_very_long_chain_has_no_ending_and_shows_the_steps_around_a_match(repaired):
    fix = repaired.search("painted the handrail").results[0]
    assert (fix.record_id, len(fix.steps), fix.steps[5].record_id) == ("r05", PER_CHAIN, "r05")


@pytest.mark.parametrize(
    ("roles", "confidences", "ending"),
    [
        (["repair", "temporary"], [1, 1], 0),
        (["temporary", "checked", "confirmation"], [1, 1, 1], 0),
        (["checked", "confirmation"], [1, 1], 0),
        (["repair", "repair", "repair"], [1, 0.95, 0.5], 1),
        (["temporary", "repair"], [1, 0.5], 1),
    ],
)
def test_an_ending_has_the_most_final_role_and_then_a_sure_link(roles, confidences, ending):
    rows, places = np.arange(len(roles)), np.array([ROLES.index(role) for role in roles])
    assert set(find_endings(rows, np.array([0, 0, len(rows)]), places, np.array(confidences))) == {ending}
