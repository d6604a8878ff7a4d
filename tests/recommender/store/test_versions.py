"""No ingest loses a record, doubles one, or takes an edit back unasked."""

import pandas as pd
import pytest

from recommender import InputError, Profile
from tests.builders import log_of

pytestmark = pytest.mark.slow

YEAR = 24 * 365
LOG = log_of(
    ("1", 0, "problem", "pump leaks at the seal", {"funcloc": "A-1", "Cost": "12"}),
    ("2", 2, "solution", "seal of the pump replaced", {"funcloc": "A-1"}),
    ("3", 3, "information", "visitors on site"),
)
NEXT_YEAR = log_of(
    ("1", YEAR, "problem", "fan is loud", {"funcloc": "B-2"}),
    ("2", YEAR + 5, "solution", "fan bearing changed", {"funcloc": "B-2"}),
    ("3", YEAR + 6, "information", "visitors on site"),
)


def texts(store):
    return store.history()["text"].tolist()


def linked_texts(store):
    history = store.history().set_index("record_id")
    return {row.text: history["text"][row.linked_to] for row in history[history["linked_to"] != ""].itertuples()}


def in_one_row(log):
    return log[:1].drop(columns="type").assign(Maßnahme=log["text"][1])


@pytest.mark.parametrize(
    "shape",
    [lambda log: log.assign(chain_id=["1", "1", ""]), lambda log: log.assign(problem_id=["", "1", ""]), in_one_row],
)
def test_a_workbook_that_counts_from_one_again_replaces_nothing(store, shape):
    added = [store.ingest(shape(log)) for log in (LOG, NEXT_YEAR, NEXT_YEAR, LOG)]
    assert [(each.added, each.updated) for each in added[1:]] == [(added[0].added, 0), (0, 0), (0, 0)]
    assert linked_texts(store) == {
        "seal of the pump replaced": "pump leaks at the seal",
        "fan bearing changed": "fan is loud",
    }
    assert store.ingest(shape(NEXT_YEAR.replace("fan is loud", "fan is very loud"))).updated == 1
    assert store.ingest(store.export()).added == 0


def test_ids_that_excel_has_rounded_replace_nothing(store):
    dated = LOG.assign(datetime="2024-03-04")
    store.ingest(dated[:1].assign(record_id="100012000001"))
    added = [store.ingest(dated[rows].assign(record_id="1,00012E+11")).added for rows in (slice(1, 2), slice(0, 3))]
    assert (added, len(texts(store))) == ([1, 1], 3)


@pytest.mark.parametrize(
    "edit",
    [
        {"text": "pump leaks badly"},
        {"type": "information", "text": "pump is out for a while"},
        {"funcloc": "A-2"},
        {"Cost": "40"},
        {"datetime": "2024-03-05 06:00"},
    ],
)
def test_an_edit_is_one_record_and_an_older_export_does_not_revert_it(store, edit):
    store.ingest(LOG)
    assert store.ingest(LOG[:1].assign(**edit)).updated == 1
    edited = store.export()
    assert (len(edited), store.ingest(LOG).outdated) == (3, 1)
    assert store.export().equals(edited)
    assert store.ingest(LOG, revert=True).updated == 1
    assert texts(store) == LOG["text"].tolist()


def test_without_ids_a_corrected_row_of_the_same_export_is_one_record(store):
    log = LOG.drop(columns="record_id")
    store.ingest(log)
    corrected = log.replace({"seal of the pump replaced": "seal of the pump is ordered", "solution": "information"})
    assert (store.ingest(corrected).updated, len(texts(store))) == (1, 3)
    assert store.ingest(log[:1].assign(text="pump leaks at the flange")).added == 1  # Nothing says it is the same.


@pytest.mark.parametrize("log", [LOG, LOG.drop(columns="record_id")])
def test_naming_the_tenant_later_doubles_nothing(store, log):
    store.ingest(log)
    problem, solution, note = store.history()["record_id"]
    store.decide(solution, "accepted", problem)
    store.mark(solution, "helped")
    store.forget(note)
    assert store.ingest(log, profile=Profile(tenant="north")).added == store.ingest(log).added == 0
    assert store.history()[["tenant_id", "link_status"]].to_numpy().tolist() == [["north", ""], ["north", "known"]]
    assert ([each.tenant_id for each in store.info().tenants], store.marks()["tenant_id"].item()) == (
        ["north"],
        "north",
    )
    store.undo_ingest()
    assert store.history()[["tenant_id", "link_status"]].to_numpy().tolist() == [["", ""], ["", "known"]]


@pytest.mark.parametrize("order", [(False, True, False), (True, False, True)])
@pytest.mark.parametrize("left_out", [[], ["record_id"], ["type"]])
def test_splitting_later_or_no_longer_doubles_nothing(store, order, left_out):
    log = log_of(("7", 0, "problem", "Pumpe undicht. Dichtung getauscht.")).drop(columns=left_out)
    for split in order:
        store.ingest(log, split=split)
    assert sorted(texts(store)) == ["Dichtung getauscht.", "Pumpe undicht."]


def test_an_ingest_can_be_previewed_and_the_latest_taken_back(store):
    store.ingest(LOG)
    store.link()
    before = store.export()
    wrong = pd.concat([LOG.replace("visitors on site", "QQX was here"), NEXT_YEAR.assign(record_id=["7", "8", "9"])])
    preview = store.ingest(wrong, dry_run=True)
    assert store.export().equals(before)
    assert store.ingest(wrong) == preview
    store.link()
    taken_back = store.undo_ingest()
    store.link()
    assert (taken_back.removed, taken_back.restored) == (preview.added, preview.updated) == (3, 1)
    assert store.export().equals(before)
    with pytest.raises(InputError, match="no ingest to take back"):
        store.undo_ingest()
    assert store.ingest(wrong) == preview


def test_a_store_embeds_itself_again_and_keeps_what_people_said(linked, tiny_encoder, own_cache):
    linked.mark("s1-0", "helped")
    audit, query = linked.draw_audit(5), linked.history()["text"][0]
    linked.search(query)
    linked.embed(tiny_encoder)
    assert linked.link().refitted
    assert (linked.info().encoder, len(linked.marks()), linked.audit().items) == (str(tiny_encoder), 1, audit.items)
    assert linked.search(query).results


def test_a_part_of_the_second_workbook_replaces_nothing_either(store):
    counts = [store.ingest(log) for log in (LOG, NEXT_YEAR, NEXT_YEAR[2:])]
    assert (counts[-1].unchanged, texts(store).count("visitors on site")) == (1, 2)


@pytest.mark.parametrize("order", [1, -1])
def test_both_workbooks_can_gain_their_tenant(store, order):
    for log in (LOG, NEXT_YEAR, *(log.assign(tenant_id="north") for log in (LOG, NEXT_YEAR)[::order])):
        store.ingest(log)
    assert store.history()["tenant_id"].tolist() == ["north"] * 6


def test_a_record_that_went_for_its_age_bars_no_later_namesake(store):
    store.ingest(LOG)
    store.forget(before=NEXT_YEAR["datetime"][0])
    assert (store.ingest(NEXT_YEAR).added, store.ingest(LOG).added) == (3, 0)


JOINED = log_of(("1", 0, "", "Pumpe undicht, sagt QQX -> Dichtung getauscht")).drop(columns="type")


@pytest.mark.parametrize("split", [True, False])
def test_a_forgotten_entry_returns_neither_whole_nor_in_parts(store, split):
    store.ingest(JOINED, split=split)
    store.forget("1")
    assert store.ingest(JOINED, split=not split).added == 0


def test_an_entry_that_was_split_and_then_gains_its_tenant_stays_two_records(store):
    store.ingest(JOINED)
    store.ingest(JOINED, split=True)
    store.ingest(JOINED.assign(tenant_id="north"), split=True)
    assert store.history()["tenant_id"].tolist() == ["north"] * 2


@pytest.mark.parametrize("split", [True, False])
def test_an_erasure_reaches_a_backup_in_which_the_record_had_another_name(store, tmp_path, split):
    store.ingest(JOINED)
    store.backup(tmp_path / "night")
    store.ingest(JOINED.assign(tenant_id="north"), split=split)
    store.forget("1")
    store.restore(tmp_path / "night", store.folder)
    assert texts(store) == []
