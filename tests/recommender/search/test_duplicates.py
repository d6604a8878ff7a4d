import pytest

from recommender import Store
from recommender.linking import duplicates
from tests.builders import log_of

LEAK, AGAIN = "Pump P-101A is leaking at the shaft seal", "P101A shaft seal leaks, puddle under the pump"
PUMP, FAN = {"funcloc": "A-10"}, {"funcloc": "B-20"}
LOG = log_of(
    ("leak", 0, "problem", LEAK, PUMP | {"chain_id": "c1"}),
    ("leak-2", 3, "problem", AGAIN, PUMP | {"chain_id": "c2"}),
    ("leak-3", 5, "problem", LEAK, PUMP),
    ("seal", 8, "solution", "Replaced the mechanical seal", PUMP | {"chain_id": "c1"}),
    ("seal-2", 9, "solution", "Mechanical seal replaced", PUMP | {"chain_id": "c2"}),
    ("back", 30, "problem", LEAK, PUMP),
    ("back-2", 33, "problem", AGAIN, PUMP),
    ("fan", 40, "problem", "Roof fan F-330 rattles loudly", FAN),
    ("fan-2", 44, "problem", "Loud rattling from the roof fan F330", FAN),
)


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    store = Store.open(tmp_path_factory.mktemp("repeated"), create=True)
    store.ingest(LOG)
    return store


def test_a_report_counts_each_event_once(repeated):
    report = repeated.report()
    assert report.open[["record_id", "reports"]].to_numpy().tolist() == [["back", 2], ["fan", 2]]
    assert report.recurring[["record_ids", "came_back", "open"]].to_numpy().tolist() == [[("leak", "back"), 1, 1]]


def test_a_search_counts_each_event_once(repeated):
    answer = repeated.search("pump leaking at the shaft seal")
    assert [(fix.count, fix.came_back, len(fix.sources)) for fix in answer.results] == [(1, 1, 2)]
    assert [note.record_id for note in answer.unsolved] in (["back"], ["back-2"])


def test_a_growing_store_finds_what_a_new_one_does(repeated, tmp_path, monkeypatch):
    monkeypatch.setattr(duplicates, "BLOCK", 2)
    store = Store.open(tmp_path, create=True)
    for rows in (LOG[:8].assign(tenant_id="west"), LOG[8:].assign(tenant_id="west"), LOG[:1].assign(tenant_id="east")):
        store.ingest(rows)
        report = store.report(tenant="west")
    assert report.open.drop(columns="tenant_id").equals(repeated.report().open.drop(columns="tenant_id"))


def test_a_report_for_which_the_fix_was_rejected_does_not_lead_to_it(tmp_path):
    store = Store.open(tmp_path, create=True)
    store.ingest(LOG[LOG["record_id"].isin(["leak", "leak-2", "seal-2"])])
    assert store.report().open.empty
    store.decide("seal-2", "rejected", "leak")
    assert store.search(LEAK).results[0].sources[0].problem.record_id == "leak-2"
