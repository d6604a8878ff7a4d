import multiprocessing
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from recommender import NotFoundError, Store
from tests.ui.http.plants import record
from ui.http import searchers
from ui.http.searchers import CROWD, Searchers

ASKED = {"text": "zirconium at the mechanical seal"}


@pytest.fixture
def store(store, tmp_path):
    """By a link, which may come to point at another folder."""
    (tmp_path / "current").symlink_to(store.folder)
    return Store.open(tmp_path / "current")


@pytest.fixture
def helped(store, monkeypatch):
    """Searchers that a crowd has given a helper, that helper, and a count of what this process has answered."""
    monkeypatch.setattr(searchers, "cores", lambda: 2)
    own, search, pool = [], Store.search, Searchers(store.folder)
    monkeypatch.setattr(Store, "search", lambda *view, **asked: (own.append(1), search(*view, **asked))[1])
    before, deadline = set(multiprocessing.active_children()), time.monotonic() + 120
    while len(own) % (2 * CROWD) == 0 and time.monotonic() < deadline:
        at_once(pool, store, ASKED)
    (helper,) = set(multiprocessing.active_children()) - before
    yield pool, helper, own
    for child in set(multiprocessing.active_children()) - before:
        child.kill()


def at_once(pool, view, asked):
    with ThreadPoolExecutor(2 * CROWD) as threads:
        return list(threads.map(lambda _: pool.answer(view, "search", asked), range(2 * CROWD)))


def test_a_helper_answers_as_the_server_does_and_its_end_loses_nothing(helped, store):
    pool, helper, own = helped
    north = store.limited_to("north", read_only=True)
    assert north.search(**ASKED) != store.search(**ASKED)
    for view in (north, store.limited_to([]), store):
        assert set(at_once(pool, view, ASKED)) == {view.search(**ASKED)}
    with pytest.raises(NotFoundError, match="no tenant 'south'"):
        at_once(pool, north, ASKED | {"tenant": "south"})

    moved = shutil.copytree(store.folder, store.folder.with_name("moved"))
    store.folder.unlink()
    store.folder.symlink_to(moved)
    store.ingest(pd.DataFrame([record("9", "Zirconium on the mechanical seal", tenant_id="north")]))
    store.forget(tenant="south")
    store.search(**ASKED)
    own.clear()
    answers = at_once(pool, store, ASKED)
    assert len(own) < len(answers)
    assert set(answers) == {store.search(**ASKED)}

    helper.kill()
    assert at_once(pool, store, ASKED) == answers


@pytest.mark.skipif(os.name == "nt", reason="stops a process with a signal")
def test_a_helper_that_hangs_is_given_up(helped, store, monkeypatch):
    pool, helper, _ = helped
    monkeypatch.setattr(searchers, "ANSWER_SECONDS", 0.2)
    os.kill(helper.pid, signal.SIGSTOP)
    assert set(at_once(pool, store, ASKED)) == {store.search(**ASKED)}
    os.kill(helper.pid, signal.SIGCONT)
    other = {"text": "fan bearing"}
    assert set(at_once(pool, store, other)) == {store.search(**other)}


def test_one_caller_at_a_time_starts_no_process(store):
    pool, before = Searchers(store.folder), set(multiprocessing.active_children())
    assert all(pool.answer(store, "search", ASKED).results for _ in range(2 * CROWD))
    assert set(multiprocessing.active_children()) <= before
