import pytest

from recommender import Store
from recommender.casebook import Casebook
from tests.builders import log_of


@pytest.fixture(scope="module")
def plants(tmp_path_factory):
    store = Store.open(tmp_path_factory.mktemp("timelines"), create=True)
    log = log_of(
        ("p1", 0, "problem", "pump leaks", {"tenant_id": "a", "funcloc": "U1-P10", "chain_id": "c"}),
        ("s1", 30, "solution", "new seal", {"tenant_id": "a", "funcloc": "U2", "chain_id": "c"}),
        ("p2", 50, "problem", "fan is noisy", {"tenant_id": "a", "funcloc": "U1-P10-M"}),
        ("s2", 51, "solution", "painted", {"tenant_id": "a", "funcloc": "U1-P10"}),
        ("p3", 52, "problem", "valve sticks", {"tenant_id": "a", "funcloc": "U1-P100"}),
        ("p1", 53, "problem", "belt slips", {"tenant_id": "b", "funcloc": "U1-P10", "chain_id": "c"}),
    )
    store.ingest(log)
    return store


def test_a_timeline_has_what_lies_below_a_funcloc_and_its_solutions_from_anywhere(plants):
    timeline = Casebook.of(plants).timeline("u1-p10", tenant="a")
    assert timeline.problems[["record_id", "state"]].to_numpy().tolist() == [["p2", "open"], ["p1", "fixed"]]
    assert timeline.solutions[["record_id", "linked_to"]].to_numpy().tolist() == [["s2", ""], ["s1", "p1"]]
    assert len(Casebook.of(plants).timeline("U1", tenant="a").problems) == 3
    assert Casebook.of(plants).timeline("nowhere").problems.empty


def test_a_period_chooses_the_problems_and_their_solutions_follow(plants):
    timeline = Casebook.of(plants).timeline(until="2024-03-04")
    assert (timeline.problems["record_id"].tolist(), timeline.solutions["record_id"].tolist()) == (["p1"], ["s1"])


def test_a_view_has_only_its_own_tenants_funclocs_and_records(plants):
    view = Casebook.of(plants.limited_to(["b"]))
    assert (view.tenant_names(), view.counts("funcloc").to_dict()) == (["b"], {"U1-P10": 1})
    assert view.timeline().problems[["text", "state"]].to_numpy().tolist() == [["belt slips", "open"]]
    assert view.timeline().solutions.empty
