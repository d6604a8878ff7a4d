import multiprocessing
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
    helper.kill()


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

    store.ingest(pd.DataFrame([record("9", "Zirconium on the mechanical seal", tenant_id="north")]))
    store.forget(tenant="south")
    own.clear()
    answers = at_once(pool, store, ASKED)
    assert len(own) < len(answers)
    assert set(answers) == {store.search(**ASKED)}

    helper.kill()
    assert at_once(pool, store, ASKED) == answers


def test_one_caller_at_a_time_starts_no_process(store):
    pool, before = Searchers(store.folder), set(multiprocessing.active_children())
    assert all(pool.answer(store, "search", ASKED).results for _ in range(2 * CROWD))
    assert set(multiprocessing.active_children()) <= before
