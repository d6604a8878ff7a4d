import errno
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from lancedb.db import LanceDBConnection
from safetensors import SafetensorError

from recommender import BusyError, StorageError, Store
from recommender.store import compaction, transaction
from recommender.store.manifest import read_manifest
from recommender.store.snapshot import Snapshot
from rerank.linkage import storage

pytestmark = pytest.mark.slow

# Stops with its tables written and its manifest not, and stays there until it is killed or told to go on.
HALTING_COMMAND = """
import sys
from recommender.store import transaction
from ui.cli import main

commit = transaction.write_manifest
def halt(*arguments):
    print("written", flush=True)
    sys.stdin.readline()
    commit(*arguments)
transaction.write_manifest = halt
main()
"""


@pytest.fixture
def halted():
    processes = []

    def start(*arguments):
        command = [sys.executable, "-c", HALTING_COMMAND, *map(str, arguments)]
        processes.append(process := subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        assert process.stdout.readline() == "written\n"
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def kill(process):
    process.kill()
    assert process.wait() == -signal.SIGKILL


def contents(store):
    return Store.open(store.folder).export().to_csv()


def test_a_killed_ingest_has_not_happened(linked, last_shift, halted, tmp_path):
    before = contents(linked)
    last_shift.to_csv(tmp_path / "shift.csv", index=False)
    process = halted("ingest", tmp_path / "shift.csv", "--store", linked.folder)
    assert contents(linked) == before
    kill(process)
    assert contents(linked) == before
    assert linked.ingest(last_shift[:5]).added == 5
    assert len(linked.history()) == 585


def test_a_killed_run_has_not_happened_and_the_next_does_its_work(linked, last_shift, halted):
    linked.ingest(last_shift)
    before = contents(linked)
    kill(halted("link", "--store", linked.folder))
    assert contents(linked) == before
    run = linked.link()
    assert run.number == 2
    assert run.added == len(linked.changes().query("change == 'added'")) > 5


def test_a_second_writer_is_turned_away_while_readers_go_on(linked, last_shift, halted, tmp_path, monkeypatch):
    monkeypatch.setattr(transaction, "WORK_PATIENCE", 0.1)
    last_shift[:10].to_csv(tmp_path / "shift.csv", index=False)
    first = halted("ingest", tmp_path / "shift.csv", "--store", linked.folder)
    with pytest.raises(BusyError, match="Another writer"):
        linked.ingest(last_shift)
    assert linked.search("leak").results
    first.communicate("\n")
    assert first.returncode == 0
    assert linked.ingest(last_shift).added == 10
    assert linked.history()["record_id"].is_unique


def test_threads_that_write_at_once_lose_and_repeat_nothing(linked, last_shift, monkeypatch):
    monkeypatch.setattr(transaction, "WORK_PATIENCE", 120)
    with ThreadPoolExecutor(4) as pool:
        ingests = [pool.submit(Store.open(linked.folder).ingest, last_shift[start:]) for start in (0, 5)]
        decisions = [pool.submit(linked.decide, f"s{n}-0", "accepted", f"p{n}") for n in range(6)]
    assert sum(each.result().added for each in ingests) == 20
    assert len({each.result() for each in decisions}) == linked.info().tenants[0].decisions == 6


@pytest.mark.parametrize(
    "write",
    [
        lambda store: store.link(refit=True, threshold=0.99),
        lambda store: store.forget(["p1"]),
        lambda store: store.decide("s1-0", "rejected", "p1"),
    ],
)
def test_a_full_disk_leaves_the_store_as_it_was(linked, monkeypatch, write):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(linked)
    with monkeypatch.context() as patch:
        patch.setattr(transaction, "write_manifest", full)
        with pytest.raises(StorageError, match="No space left"):
            write(linked)
    assert contents(linked) == before
    linked.link()
    assert len(list((linked.folder / "tables").glob("*.lance"))) == len(read_manifest(linked.folder).tables)


def test_a_full_disk_that_a_library_reports_is_named_and_what_was_written_is_removed(linked, monkeypatch):
    def full(model, path):
        path.write_bytes(b"half")
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    monkeypatch.setattr(storage, "save", full)
    with pytest.raises(StorageError, match=r"\(No space left on device\). It is as it was. Make room"):
        linked.link(refit=True)
    assert len(list(linked.folder.glob("evidence-*"))) == 1


def test_a_failed_compaction_does_not_fail_the_work_before_it(linked, last_shift, monkeypatch, caplog):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(transaction, "COMPACT_EVERY", 1)
    monkeypatch.setattr(transaction.Transaction, "compact", full)
    assert linked.ingest(last_shift).added == 20
    assert "compacting failed" in caplog.text


def test_ctrl_c_keeps_the_lock_until_lancedb_has_ended_its_write(linked, monkeypatch):
    events, create = [], LanceDBConnection.create_table

    def interrupted(*arguments):
        time.sleep(0.05)  # Until the caller waits for it.
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        table = create(*arguments)
        events.append("written")
        return table

    monkeypatch.setattr(LanceDBConnection, "create_table", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        linked.mark("s1-0", "helped")
    signal.signal(signal.SIGINT, before)
    assert (events, "marks" in read_manifest(linked.folder).tables) == (["written"], False)


def test_a_version_that_a_power_cut_left_empty_is_passed_over(linked, last_shift):
    before, committed = contents(linked), (linked.folder / "store.json").read_bytes()
    linked.ingest(last_shift)
    (linked.folder / "store.json").write_bytes(committed)
    max(linked.folder.glob("tables/records-*/_versions/*.manifest"), key=os.path.getmtime).write_bytes(b"")
    next(linked.folder.glob("tables/records-*/_versions/*.json")).write_bytes(b"")
    assert contents(linked) == before
    assert linked.ingest(last_shift).added == 20


def test_lancedb_cleans_up_no_version_on_its_own(linked):
    """Earlier releases of it did, after two weeks, which would take a pinned version from under a killed write."""
    versions = list(linked.folder.glob("tables/*/_versions/*.manifest"))
    assert versions
    assert not any(b"auto_cleanup" in path.read_bytes() for path in versions)


def test_compaction_frees_old_versions_but_never_the_pinned_one(linked, last_shift, monkeypatch):
    monkeypatch.setattr(transaction, "KEPT_FOR_READERS", timedelta(milliseconds=1))
    for start in range(0, 20, 5):
        linked.ingest(last_shift[start : start + 5])
    before, stamps = contents(linked), Snapshot.of(linked.folder).stamps
    with pytest.raises(KeyboardInterrupt), transaction.transaction(linked.folder) as change:
        change.compact()
        raise KeyboardInterrupt
    assert contents(linked) == before
    monkeypatch.setattr(transaction, "COMPACT_EVERY", 0)
    for _ in range(2):
        compaction.compact(linked.folder)
    assert len(list(linked.folder.glob("tables/records-*/data/*"))) == 1
    assert (contents(linked), Snapshot.of(linked.folder).stamps) == (before, stamps)


def test_a_reader_whose_tables_are_replaced_under_it_starts_again(linked, monkeypatch):
    history, waiting = Snapshot.history, [["p1"]]

    def overtaken(snapshot):
        if waiting:
            Store.open(linked.folder).forget(waiting.pop())
        return history(snapshot)

    monkeypatch.setattr(Snapshot, "history", overtaken)
    assert len(linked.history()) == 579
