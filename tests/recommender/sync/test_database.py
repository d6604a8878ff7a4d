import signal
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sql

from data import books
from recommender import Store
from recommender.sync import database as databases
from recommender.sync.run import sync
from tests.commands import run_here
from ui.service.settings import load_settings

pytestmark = pytest.mark.slow

BOOK = books.read_book("sugar-de")[books.VISIBLE][:120]
QUERY = "SELECT nr AS record_id, written AS datetime, type, text, funcloc, edited FROM entries WHERE text <> ':x'"
KILLED = """
import os, signal, sys
from recommender.sync.database import TableTarget
from ui.cli import main

deliver, after = TableTarget.deliver, sys.argv.pop() == "after"

def dying(*arguments):
    if after:
        deliver(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)

TableTarget.deliver = dying
main()
"""


class Logbook:
    def __init__(self, database, folder, query=QUERY, table="recommender_changes"):
        self._engine, self.config = sql.create_engine(database.url, poolclass=sql.NullPool), folder / "plant.toml"
        self.config.write_text(
            f'store = "plant"\n[source.logbook]\nurl = "{database.url}"\nquery = "{query}"\nchanged = "edited"\n'
            f'[target]\nurl = "{database.url}"\ntable = "{table}"'
        )
        self.store = Store.open(folder / "plant", create=True)

    def insert(self, rows):
        rows = rows.rename(columns={"record_id": "nr"}).assign(written=pd.to_datetime(rows["datetime"]))
        rows.assign(edited=datetime.now()).to_sql("entries", self._engine, if_exists="append", index=False)

    def execute(self, statement):
        with self._engine.begin() as connection:
            connection.execute(sql.text(statement))

    def edit(self, record_id, text):
        with self._engine.begin() as connection:
            edit = sql.text("UPDATE entries SET text = :text, edited = :now WHERE nr = :nr")
            now = datetime.now()
            connection.execute(
                edit, {"text": text, "now": str(now) if self._engine.name == "sqlite" else now, "nr": record_id}
            )

    def take(self):
        """Return the changes and delete them, as an import does."""
        with self._engine.begin() as connection:
            rows = pd.read_sql("SELECT * FROM recommender_changes ORDER BY id", connection)
            connection.execute(sql.text("DELETE FROM recommender_changes"))
        return rows

    def read(self):
        return pd.read_sql("SELECT * FROM entries ORDER BY nr", self._engine)

    def sync(self):
        return sync(self.store, load_settings(self.config))


def replayed(changes):
    """Return the links and states that the changes leave. None may repeat what stands, or withdraw what does not."""
    links, states = set(), {}
    for row in changes.itertuples():
        if row.change == "state":
            assert states.get(row.problem_id) != row.state
            states[row.problem_id] = row.state
        else:
            assert ((row.solution_id, row.problem_id) in links) == (row.change == "withdrawn")
            links ^= {(row.solution_id, row.problem_id)}
    return links, states


def test_every_change_is_delivered_once_through_kills_and_outages(database, tmp_path):
    logbook, taken = Logbook(database, tmp_path), []
    accidents = {1: "before", 2: "after", 3: "outage"}
    for number, rows in enumerate(np.array_split(np.arange(len(BOOK)), 5)):
        logbook.insert(BOOK.iloc[rows])
        if accidents.get(number) == "outage":
            database.stop()
            failed = run_here("sync", "--config", logbook.config)
            database.start()
            assert (failed.returncode, "logbook is failing" in failed.stderr, "s3cret" in failed.stderr) == (
                1,
                True,
                False,
            )
        elif number in accidents:
            command = [sys.executable, "-c", KILLED, "sync", "--config", logbook.config, accidents[number]]
            assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
            taken.append(logbook.take())
        assert logbook.sync().status.condition == "arriving"
        taken.append(logbook.take())

    before, wrong = logbook.read(), logbook.store.changes(0).iloc[0]
    logbook.store.decide(wrong["solution_id"], "rejected", wrong["problem_id"])
    assert logbook.sync().delivered > 0
    assert logbook.sync().delivered == 0
    history = logbook.store.history()
    linked, problems = history.query("link_status == 'linked'"), history.query("type == 'problem'")
    assert (len(history), len(linked) > 25) == (len(BOOK), True)
    assert replayed(pd.concat([*taken, logbook.take()])) == (
        set(zip(linked["record_id"], linked["linked_to"], strict=True)),
        dict(zip(problems["record_id"], problems["state"], strict=True)),
    )
    pd.testing.assert_frame_equal(logbook.read(), before)


def test_a_late_edit_and_its_undoing_arrive_though_old_rows_are_not_read_again(database, tmp_path, monkeypatch):
    monkeypatch.setattr(databases, "OVERLAP", timedelta(0))
    logbook, first = Logbook(database, tmp_path), BOOK.iloc[0]
    logbook.insert(BOOK[:10])
    assert logbook.sync().added == 10
    for text in ("Lüfter steht", first["text"]):
        logbook.edit(first["record_id"], text)
        assert logbook.sync().updated == 1
        assert text in logbook.store.history()["text"].tolist()
    assert logbook.sync().updated == 0
    assert len(np.load(logbook.store.folder / ".sync" / "logbook.npy")) == 1  # The last round has read no other row.


def test_the_logbook_cannot_be_altered_by_a_query_or_as_a_target(database, tmp_path):
    logbook = Logbook(database, tmp_path, table="entries")
    logbook.insert(BOOK[:20])
    before = logbook.read()
    assert "not one of ours" in logbook.sync().status.errors["target"]
    deleting = Logbook(database, tmp_path, query="DELETE FROM entries RETURNING nr AS record_id")
    assert deleting.sync().status.sources["logbook"].error
    pd.testing.assert_frame_equal(logbook.read(), before)


def test_a_future_date_a_late_commit_and_a_row_changed_whole_lose_and_double_nothing(database, tmp_path, monkeypatch):
    monkeypatch.setattr(databases, "OVERLAP", timedelta(microseconds=1))
    logbook, ids = Logbook(database, tmp_path), BOOK["record_id"]
    logbook.insert(BOOK[:4])
    logbook.execute(f"UPDATE entries SET edited = '2099-01-01 00:00:00' WHERE nr = '{ids[0]}'")
    assert logbook.sync().added == 4
    begun = datetime.now()
    logbook.insert(BOOK[4:5])
    assert logbook.sync().added == 1
    logbook.insert(BOOK[5:6])
    logbook.execute(f"UPDATE entries SET edited = '{begun}' WHERE nr = '{ids[5]}'")
    assert logbook.sync().added == 1
    logbook.execute(f"UPDATE entries SET written = '2024-01-02 03:04:00' WHERE nr = '{ids[1]}'")
    logbook.edit(ids[1], "Tor klemmt")
    assert logbook.sync().updated == 1
    assert sorted(logbook.store.history()["record_id"]) == sorted(ids[:6])


def test_a_password_with_any_signs_is_never_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "Xy@9secret/#")
    (path := tmp_path / "plant.toml").write_text('store = "x"\ntarget.url = "postgresql://me:${PASSWORD}@localhost/db"')
    address = sql.make_url(load_settings(path).target.url)
    assert (address.password, "secret" in str(address)) == ("Xy@9secret/#", False)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_an_oversize_cell_is_cut_and_holds_up_no_row(database, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("recommender.logs.formats.grid.MAX_CELL_LENGTH", 2000)
    logbook = Logbook(database, tmp_path)
    logbook.insert(BOOK[:5])
    logbook.edit(BOOK["record_id"][0], "dump," * 500)
    assert (logbook.sync().added, logbook.store.history()["text"].str.len().max()) == (5, 2000)
    assert "cut at 2,000 characters: 1" in caplog.text
