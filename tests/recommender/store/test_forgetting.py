import shutil

import pytest

from recommender import InputError, NotFoundError, StorageError, Store
from recommender.search import searcher
from recommender.store import compaction, forgetting
from tests.builders import log_of

pytestmark = pytest.mark.slow

NORTH, SOUTH = {"tenant_id": "north", "funcloc": "A-1"}, {"tenant_id": "south-QQZ", "funcloc": "HALL-QQZ"}
LOG = log_of(
    ("id-QQX", 0, "problem", "seal leaks, says QQX", NORTH | {"Author": "by-QQX"}),
    ("s", 2, "solution", "seal replaced", NORTH),
    ("later", 1000, "information", "visitors", NORTH),
    ("id-QQZ", 0, "problem", "fan is loud, says QQZ", SOUTH),
    ("s", 2, "solution", "fan replaced", SOUTH),
)


@pytest.fixture
def filled(store):
    store.ingest(LOG.replace("seal leaks, says QQX", "an older text of QQX"))
    store.ingest(LOG)
    store.link()
    store.decide("s", "accepted", "id-QQX", tenant="north")
    store.mark("s", "helped", tenant="south-QQZ")
    return store


def holding(store, word):
    return [path for path in store.folder.rglob("*") if path.is_file() and word in path.read_bytes()]


@pytest.mark.parametrize(
    ("conditions", "trace", "left"),
    [
        ({"record_ids": ["id-QQX"]}, b"QQX", 4),
        ({"tenant": "south-QQZ"}, b"QQZ", 3),
        ({"before": "2024-04-01"}, b"QQ", 1),
        ({"before": "2024-04-01", "tenant": "north"}, b"QQX", 3),
    ],
)
def test_no_file_holds_a_trace_of_what_was_forgotten(filled, conditions, trace, left):
    assert holding(filled, trace)
    assert filled.forget(**conditions) == len(LOG) - left
    assert holding(filled, trace) == []
    filled.link()
    assert len(filled.export()) == left


def test_the_other_tenant_keeps_its_links_and_decisions(filled, links):
    filled.forget(tenant="south-QQZ")
    assert links(filled) == {"s": ("id-QQX", "known")}


def test_an_overlapping_export_does_not_bring_a_record_back_until_it_is_corrected_or_revived(filled):
    filled.forget(["id-QQX", "id-QQZ"])
    assert filled.ingest(LOG).forgotten == 2
    assert filled.ingest(LOG.replace("seal leaks, says QQX", "seal leaks")).added == 1
    assert filled.ingest(LOG, revive=True).added == 1
    assert filled.ingest(LOG).unchanged == len(LOG)


@pytest.mark.parametrize(
    ("conditions", "error", "message"),
    [
        ({}, InputError, "Nothing says what"),
        ({"record_ids": ["s"]}, InputError, "Several tenants"),
        ({"record_ids": ["later", "typo"]}, NotFoundError, "no record 'typo'"),
        ({"tenant": "east"}, NotFoundError, "no tenant 'east'"),
        ({"before": "spring"}, InputError, "is no time"),
    ],
)
def test_unclear_conditions_remove_nothing(store, conditions, error, message):
    store.ingest(LOG)
    with pytest.raises(error, match=message):
        store.forget(**conditions)
    assert len(store.history()) == len(LOG)


def test_a_limited_view_forgets_only_its_own(filled):
    assert filled.limited_to("north").forget(before="2030-01-01") == 3
    assert set(filled.history()["tenant_id"]) == {"south-QQZ"}


def test_a_solution_that_outlives_its_problem_gets_no_other(store, links):
    chain = NORTH | {"chain_id": "C"}
    rows = [("p", 0, "problem", "leak", chain), ("q", 40, "problem", "seal leaks", NORTH)]
    log = log_of(*rows, ("s", 41, "solution", "seal replaced", chain))
    store.ingest(log)
    store.forget(before="2024-03-05")
    store.link()
    assert links(store) == {}
    assert store.chain("s")["reason"].item() == "its problem was forgotten"
    store.ingest(log, revive=True)
    assert links(store) == {"s": ("p", "known")}


@pytest.mark.parametrize(
    ("gone", "back"),
    [("p", lambda log: {"source": log, "revive": True}), ("s", lambda log: {"source": log, "revive": True}),
     ("p", lambda log: {"source": log.replace("seal leaks", "the seal leaks")})],
)  # fmt: skip
def test_our_guess_is_still_one_when_a_forgotten_record_returns_with_it(store, links, gone, back):
    log = log_of(("p", 0, "problem", "seal leaks", NORTH), ("s", 1, "solution", "seal replaced", NORTH))
    store.ingest(log)
    store.link()
    logbook = log.assign(chain_id="imported")
    store.forget(gone)
    store.ingest(logbook)
    assert store.ingest(**back(logbook)).added == 1
    assert links(store) == {}
    store.link()
    assert links(store) == {"s": ("p", "linked")}


def test_a_row_is_forgotten_with_its_action(store):
    log = log_of(("4711", 0, "", "pump leaks", {"Maßnahme": "sealed by QQX"}), ("4712", 1, "", "fan is loud"))
    store.ingest(log.drop(columns="type"))
    assert store.forget("4711") == 2
    assert holding(store, b"QQX") == []


def test_forgetting_a_whole_tenant_forgets_what_was_forgotten_of_it(filled):
    filled.forget(["id-QQX", "id-QQZ"])
    filled.forget(tenant="north")
    assert (filled.ingest(LOG).added, filled.ingest(LOG).forgotten) == (3, 1)


def test_the_next_writer_finishes_a_forget_that_was_cut_short(filled, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(compaction, "sweep", lambda _: None)
        with pytest.raises(StorageError, match="still holds them"):
            filled.forget("id-QQX")
    assert holding(filled, b"QQX")
    with pytest.raises(NotFoundError):
        filled.forget("id-QQX")
    assert holding(filled, b"QQX") == []


def test_a_search_that_is_overtaken_leaves_no_index_of_forgotten_records(filled, monkeypatch):
    save, waiting = searcher._save, ["id-QQX"]

    def overtaken(*arguments):
        if waiting:
            forgetting.forget(snapshot, forgetting.named(snapshot.history(), [waiting.pop()]), None)
            compaction.sweep(filled.folder)
        save(*arguments)

    snapshot = filled._access.snapshot()
    shutil.rmtree(snapshot.derived)
    monkeypatch.setattr(searcher, "_save", overtaken)
    Store.open(filled.folder).search("seal")
    assert holding(filled, b"QQX") == []
