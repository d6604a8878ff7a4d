"""Guards the product on model-written shift books that nothing is fitted to."""

import pandas as pd
import pytest

import recommender
from benchmarks.books import score
from data.books import HELD_OUT, VISIBLE, read_book
from recommender import Store
from tests.builders import log_of

BOOK, OTHER = map(read_book, HELD_OUT)


def figures(store):
    (tenant,) = set(BOOK["tenant_id"])
    return score(BOOK, store.history(tenant=tenant), store.report(tenant=tenant).open)


def linked(folder, *logs):
    store = Store.open(folder, create=True)
    for log in logs:
        store.ingest(log)
        store.link()
    return store


@pytest.fixture(scope="module")
def at_once(tmp_path_factory):
    return figures(linked(tmp_path_factory.mktemp("book"), BOOK[VISIBLE]))


def test_links_and_the_open_list_are_right_without_labels(at_once):
    least = {"Link F1": 89, "Sure links right": 96, "Late links found": 60, "Open recall": 80, "Open precision": 55}
    assert {name: at_once[name] for name in least if at_once[name] < least[name]} == {}
    assert at_once["Routine linked"] < 6


def test_a_book_without_types_is_linked_too(tmp_path):
    found = figures(linked(tmp_path, BOOK[VISIBLE].drop(columns="type")))
    assert (found["Link F1"] > 82, found["Open recall"] > 60) == (True, True), found


def test_a_book_that_comes_in_parts_ends_as_if_it_came_at_once(at_once, tmp_path):
    parts = (BOOK[VISIBLE][start:stop] for start, stop in [(0, 150), (150, 405), (405, 415), (415, 425), (425, None)])
    assert figures(linked(tmp_path, *parts))["Link F1"] == pytest.approx(at_once["Link F1"], abs=2)


def test_another_tenant_changes_little(at_once, tmp_path):
    both = linked(tmp_path, pd.concat([BOOK, OTHER])[VISIBLE])
    assert figures(both)["Link F1"] == pytest.approx(at_once["Link F1"], abs=1)


def with_a_job_that_reads_like_a_repair():
    """It is done at a machine soon after each of some faults there, and has nothing to do with them."""
    problems = BOOK[(BOOK["kind"] == "problem") & (BOOK["funcloc"] != "")][:40]
    parts = ("Abstreifer", "Filzring", "Abstreifer vorn", "Filzring hinten")
    jobs = problems.assign(
        record_id="job-" + problems["record_id"],
        type="solution",
        datetime=(pd.to_datetime(problems["datetime"]) + pd.Timedelta(minutes=50)).dt.strftime("%Y-%m-%d %H:%M"),
        text=[f"{parts[n % 4]} war abgenutzt, gegen Typ K ausgetauscht" for n in range(len(problems))],
    )
    return pd.concat([BOOK, jobs])[VISIBLE]


@pytest.mark.parametrize("verdict", ["routine", "rejected"])
def test_ten_decisions_remove_the_like_links_and_none_jumps_to_another_problem(verdict, tmp_path):
    def wrong():
        return store.history().query("record_id.str.startswith('job-') and link_status == 'linked'")

    store = linked(tmp_path, with_a_job_that_reads_like_a_repair())
    before = wrong()
    assert len(before) > 15
    for row in before[:10].itertuples():
        store.decide(row.record_id, verdict, row.linked_to if verdict == "rejected" else ())
    store.link()
    assert not wrong()["record_id"].isin(before["record_id"][:10]).any()
    assert len(wrong()) < (len(before) - 10) / 2


@pytest.mark.parametrize(
    "texts",
    [
        ("Schauglas gesprungen", "Not-Aus ohne Funktion"),
        ("B-201 Schauglas gesprungen", "B-201 Not-Aus ohne Funktion"),
        ("Tank 3 Schauglas gesprungen", "Tank 3 Not-Aus wieder ohne Funktion"),
        ("Schauglas am Lagertank gesprungen", "Not-Aus am Lagertank ohne Funktion"),
        ("Pumpe 1 undicht", "Pumpe 2 undicht"),
    ],
)
def test_two_faults_on_one_machine_and_sister_machines_stay_apart(texts, encoder):
    both = log_of(
        *(
            (name, hours, "problem", text, {"funcloc": "A-T3"})
            for name, hours, text in zip("ab", (0, 2.5), texts, strict=True)
        )
    )
    assert recommender.link(both, encoder=encoder, rerank="never").duplicates.empty


def test_a_reminder_weeks_later_is_the_same_event(encoder):
    log = BOOK[VISIBLE].assign(tenant_id="")
    reports = {
        "first": ("2024-10-01", "Rolltor zur Rampe schließt nicht"),
        "again": ("2024-11-05", "Rolltor Rampe schließt immer noch nicht"),
    }
    rows = [{"record_id": name, "datetime": f"{day} 08:00", "text": text} for name, (day, text) in reports.items()]
    log = pd.concat([log, pd.DataFrame(rows).assign(type="problem", funcloc="X-TOR-1")]).fillna("")
    found = recommender.link(log, encoder=encoder, rerank="never").duplicates.set_index("record_id")
    assert found["duplicate_of"]["again"] == "first"
