import json
import tempfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender import ForbiddenError, InputError, ModelError, Profile, Store
from recommender.store.manifest import MANIFEST_FILE
from tests.builders import log_of, planted_log

pytestmark = pytest.mark.slow

LOG = log_of(
    ("1", 0, "problem", "pump leaks", {"funcloc": "A-1", "Author": "shift A", "Cost": "12"}),
    ("2", 2, "solution", "seal replaced", {"funcloc": "A-1", "Author": "shift B"}),
    ("3", 3, "information", "visitors on site"),
)


def files(store):
    return {path: path.read_bytes() for path in store.folder.rglob("*") if path.is_file()}


def embedded(store, log):
    totals = [0]
    store.ingest(log, progress=lambda stage, _, total: totals.append(total * (stage == "embed")))
    return max(totals)


def test_the_same_export_twice_changes_no_byte(store):
    assert store.ingest(LOG).added == 3
    before = files(store)
    again = store.ingest(LOG[::-1])
    assert (again.added, again.updated, again.unchanged) == (0, 0, 3)
    assert files(store) == before


def test_only_new_texts_are_embedded(store):
    assert embedded(store, LOG) == 3
    assert embedded(store, LOG.assign(funcloc="B-2")) == 0
    assert embedded(store, LOG.replace("pump leaks", "pump drips")) == 1
    assert store.history()["text"].tolist() == ["pump drips", "seal replaced", "visitors on site"]


def test_a_record_keeps_its_own_vector_when_its_other_cells_change(store, encoder):
    store.ingest(LOG)
    store.ingest(LOG[::-1].assign(funcloc="B-2").replace("seal replaced", "new gasket"))
    ids, vectors = store._access.snapshot().vectors()
    texts = store.history().set_index("record_id")["text"][ids["record_id"]].tolist()
    assert ((vectors * encoder.encode(texts)).sum(axis=1) > 0.98).all()


@settings(max_examples=4)
@given(st.lists(st.tuples(st.integers(0, 11), st.integers(1, 12)), min_size=1, max_size=3))
def test_overlapping_exports_add_up_to_the_records_that_they_hold(stretches):
    log = planted_log(6)
    parts = [log[start : start + length] for start, length in stretches]
    with tempfile.TemporaryDirectory() as folder:
        store = Store.open(folder, create=True)
        added = sum(store.ingest(part).added for part in parts)
        stored = store.history().set_index("record_id").sort_index()
    expected = pd.concat(parts).drop_duplicates("record_id").set_index("record_id").sort_index()
    assert added == len(expected)
    assert stored[["text", "chain_id"]].equals(expected[["text", "chain_id"]])


def test_an_export_without_a_column_leaves_it_alone_and_an_empty_cell_clears_it(store):
    store.ingest(LOG)
    assert store.ingest(LOG.drop(columns=["funcloc", "Cost"])).updated == 0
    assert store.ingest(LOG.drop(columns="Cost").assign(Author="")).updated == 2
    first = store.export().iloc[0]
    assert (first["funcloc"], first["Cost"], "Author" in first) == ("A-1", "12", False)


def test_omitted_columns_stay_out_of_later_ingests_too(store):
    store.ingest(LOG[:1], omit=["author"])
    store.ingest(LOG)
    assert "Author" not in store.export()
    assert store.export()["Cost"].tolist() == ["12", "", ""]
    assert not any(b"shift B" in content for content in files(store).values())


@pytest.mark.parametrize(("title", "message"), [("Autor", "no column 'Autor'"), ("text", "which a store needs")])
def test_a_column_that_cannot_be_omitted_is_refused(store, title, message):
    with pytest.raises(InputError, match=message):
        store.ingest(LOG, omit=[title])
    assert store.history().empty


def test_inferred_types_stand_when_the_records_come_again(store):
    untyped = LOG.drop(columns="type")
    store.ingest(untyped)
    assert store.history()["type"].tolist()[:2] == ["problem", "solution"]
    assert store.ingest(untyped[1:]).updated == store.ingest(store.export()).updated == 0


def test_a_tenant_is_the_same_however_a_later_export_spells_it(store):
    store.ingest(LOG.assign(tenant_id="Werk Nord"))
    assert store.ingest(LOG.assign(tenant_id="WERK NORD")).unchanged == 3


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_lists_that_count_on_their_own_may_arrive_apart_or_together(store, tmp_path, order):
    lists = [tmp_path / "faults.csv", tmp_path / "fixes.csv"]
    for path, row in zip(lists, (0, 1), strict=True):
        LOG[row : row + 1].assign(record_id="4711").to_csv(path, index=False)
    assert [store.ingest(lists[place]).added for place in order] == [1, 1]
    assert [store.ingest(source).unchanged for source in (*lists, lists)] == [1, 1, 2]
    assert store.history()["text"].tolist() == ["pump leaks", "seal replaced"]


@pytest.mark.parametrize("parts", [([0], [1]), ([1], [0]), ([0, 1], [1]), ([0, 1], [0]), ([0], [0, 1], [0], [1])])
def test_a_reference_holds_across_exports(store, links, parts):
    log = LOG[:2].assign(problem_id=["", "1"])
    for rows in parts:
        store.ingest(log.iloc[rows])
    assert links(store) == {"2": ("1", "known")}


def test_quotes_and_operators_in_ids_are_text(store, links):
    problem, solution, tenant = "it's' OR '1'='1", 'a"b`; --%_', "l'Est\\"
    store.ingest(LOG.assign(record_id=[problem, solution, "3"], tenant_id=tenant))
    store.undo(store.decide(solution, "rejected", problem, tenant=tenant))
    store.link()
    assert links(store) == {solution: (problem, "linked")}
    assert store.forget([problem], tenant=tenant) == 1
    assert store.history()["record_id"].tolist() == [solution, "3"]


def test_unreadable_rows_are_counted_and_left_out(store):
    log = LOG.assign(datetime=["2024-01-01 10:00", "never", "2024-01-02 10:00"])
    assert store.ingest(log, profile=Profile(skip_bad_rows=True)).skipped == 1
    assert store.history()["record_id"].tolist() == ["1", "3"]


def test_a_limited_view_adds_only_to_its_own_tenants(store):
    north = store.limited_to(["north"])
    north.ingest(LOG)
    with pytest.raises(ForbiddenError, match="'south'"):
        north.ingest(LOG.assign(tenant_id="south"))
    with pytest.raises(ForbiddenError, match="reading only"):
        north.limited_to(read_only=True).ingest(LOG)
    assert set(store.history()["tenant_id"]) == {"north"}
    assert north.limited_to(["south"]).history().empty
    assert len(store.limited_to("NORTH").history()) == 3


def test_a_folder_that_is_no_store_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"is no store: it has no store\.json"):
        Store.open(tmp_path)
    with pytest.raises(InputError, match="exists and is no store"):
        Store.open(tmp_path, create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        ({"format_version": 99}, InputError, "has format 99"),
        ({"tables": 1}, InputError, "is damaged"),
        ({"encoder_probe": [1.0] + [0.0] * 383}, ModelError, "gives other vectors"),
        ({"encoder_probe": [1.0, 0.0]}, ModelError, "gives other vectors"),
    ],
)
def test_a_store_of_another_format_or_model_is_refused(store, edit, error, message):
    store.ingest(LOG[:1])
    path = store.folder / MANIFEST_FILE
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(error, match=message):
        Store.open(store.folder).ingest(LOG)


def test_dated_lists_with_the_same_number_on_the_same_day_are_two_records(store):
    for row in (0, 1):
        store.ingest(LOG[row : row + 1].assign(record_id="1", datetime="2024-03-14"))
    assert store.history()["record_id"].tolist() == ["1", "solution-1"]


def test_orders_that_come_after_their_notifications_still_name_them(store, links):
    notifications = {"Meldung": ["10"], "Datum": ["14.03.2024"], "Beschreibung": ["Pumpe undicht"]}
    orders = {"Auftrag": ["70", "71"], "Meldung": ["10", ""], "Datum": "15.03.2024", "Kurztext": ["Halle 2", "Tor 4"]}
    store.ingest(pd.DataFrame(notifications), profile=Profile(type="problem"))
    store.ingest(pd.DataFrame(orders))
    assert links(store) == {"70": ("10", "known")}


def test_a_problem_that_comes_again_alone_keeps_the_solution_that_named_it(store, links):
    log = LOG[:2].assign(problem_id=["", "1"], chain_id="")
    store.ingest(log)
    assert store.ingest(log[:1]).updated == 0
    assert links(store) == {"2": ("1", "known")}


def test_one_file_with_a_column_does_not_clear_it_for_another(store, tmp_path):
    store.ingest(LOG)
    LOG[:2].drop(columns="funcloc").to_csv(tmp_path / "a.csv", index=False)
    LOG[2:].to_csv(tmp_path / "b.csv", index=False)
    assert store.ingest([tmp_path / "a.csv", tmp_path / "b.csv"]).unchanged == 3


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (LOG.assign(tenant_id="0010"), LOG.assign(tenant_id="10")),
        (LOG.assign(record_id="00" + LOG["record_id"]), LOG),
        (
            LOG.drop(columns="record_id").assign(tenant_id="Nord"),
            LOG.drop(columns="record_id").assign(tenant_id="NORD"),
        ),
    ],
)
def test_another_spelling_makes_no_second_record(store, first, then):
    store.ingest(first)
    assert store.ingest(then).unchanged == 3


def test_an_entry_that_gains_its_fix_stays_one_problem(store, links):
    for text in ("Pumpe undicht.", *["Pumpe undicht. Dichtung getauscht."] * 2):
        store.ingest(log_of(("7", 0, "problem", text)), split=True)
    assert len(store.history()) == 2
    assert links(store) == {"7-solution": ("7", "known")}


def test_a_shift_without_entries_is_no_error(store, caplog):
    assert store.ingest(LOG[:0]).added == 0
    assert "no records" in caplog.text


def test_a_placeholder_date_beyond_the_year_9999_can_be_described(store):
    store.ingest(LOG[:1].assign(datetime="9999-12-31T23:59:59-10:00"))
    assert store.info().tenants[0].latest.year == 9999
