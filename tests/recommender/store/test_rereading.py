from pathlib import Path

import pandas as pd
import pytest

from recommender import Store
from recommender.logs.profile import Profile
from recommender.store.transaction import transaction

EXPORTS = Path(__file__).parents[1] / "logs" / "exports"


def as_format_1(folder, records):
    """Return a store that holds these records as the first release has read them."""
    store = Store.open(folder, create=True)
    store.ingest(records.fillna(""))
    with transaction(folder) as change:
        change.set(last_of_format_1=change.revision)
    return store


def test_a_night_that_is_now_read_past_midnight_stays_one_record(tmp_path):
    rows = pd.read_csv(EXPORTS / "night-shift-date.csv", sep=";")
    old = {"datetime": rows["Datum"] + " " + rows["Uhrzeit"], "text": rows["Text"], "funcloc": rows["Anlage"]}
    store = as_format_1(tmp_path, pd.DataFrame(old))
    ids = set(store.history()["record_id"])
    assert [store.ingest(EXPORTS / "night-shift-date.csv").added for _ in range(2)] == [0, 0]
    assert set(store.history()["record_id"]) == ids
    assert pd.Timestamp("2024-03-15 01:15") in store.history()["datetime"].tolist()


def test_another_column_of_text_replaces_the_first(tmp_path):
    rows = pd.read_csv(EXPORTS / "empty-comments.csv").rename(columns={"Date": "datetime", "Comments": "text"})
    store = as_format_1(tmp_path, rows)
    assert store.ingest(EXPORTS / "empty-comments.csv").added == 0
    assert store.history()["text"].tolist() == rows["Request"].tolist()


def test_a_status_that_was_taken_for_the_fix_is_one_no_more(tmp_path):
    rows = pd.read_csv(EXPORTS / "jira.csv")
    old = {"datetime": rows["Created"], "text": rows["Summary"] + "\n" + rows["Description"]}
    done = {"Action taken": "It is " + rows["Resolution"], "Resolved": rows["Resolved"]}
    store = as_format_1(tmp_path / "store", pd.DataFrame(old | done))
    rows.assign(Resolution="It is " + rows["Resolution"]).to_csv(tmp_path / "jira.csv", index=False)
    assert store.ingest(tmp_path / "jira.csv", profile=Profile(columns={"action": ""})).added == 0
    assert "solution" not in store.history()["type"].tolist()


@pytest.mark.parametrize("day", [13, 15])
def test_the_same_entry_of_another_night_is_another_record(tmp_path, day):
    store = as_format_1(tmp_path, pd.DataFrame([{"datetime": f"2024-03-{day} 01:14", "text": "Rundgang"}]))
    night = pd.DataFrame({"Datum": "14.03.2024", "Uhrzeit": ["23:40", "01:15"], "Text": "Rundgang"})
    assert store.ingest(night).added == 2
