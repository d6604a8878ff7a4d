import pytest

from recommender import InputError, NotFoundError
from tests.builders import log_of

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
