"""A store that is linked afresh in chunks."""

import shutil

import pytest

from recommender import Store
from recommender.store import plan
from tests.builders import log_of, planted_log

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    store = Store.open(tmp_path_factory.mktemp("ingested"), create=True)
    for tenant, count in {"north": 100, "south": 20}.items():
        store.ingest(planted_log(count, seed=count).assign(tenant_id=tenant, chain_id=""))
    return store


@pytest.fixture
def copy(ingested, tmp_path):
    return lambda name: Store.open(shutil.copytree(ingested.folder, tmp_path / name))


def pairs(store):
    links = store.history().query("link_status == 'linked'")
    return set(links[["tenant_id", "record_id", "linked_to"]].itertuples(index=False, name=None))


def delivered(store):
    return sorted(store.changes()[["tenant_id", "solution_id", "problem_id"]].itertuples(index=False, name=None))


def stop_after_a_chunk(stage, done, total):
    if stage == "apply" and done == 1:
        raise KeyboardInterrupt


def test_chunks_give_the_links_of_one_commit_and_go_on_after_an_interruption(copy, monkeypatch):
    whole, store = copy("whole"), copy("chunks")
    assert whole.link(rerank="never").added > 100
    monkeypatch.setattr(plan, "CHUNK_RECORDS", 90)
    with pytest.raises(KeyboardInterrupt):
        store.link(rerank="never", refit=True, progress=stop_after_a_chunk)
    assert 20 < len(pairs(store)) < 60
    assert (store.info().run, delivered(store)) == (0, [])

    run = store.link(refit=True)
    assert (run.number, run.refitted) == (1, False)
    assert 60 < run.weighed < 100
    assert len(pairs(store) ^ pairs(whole)) <= 2
    assert delivered(store) == sorted(pairs(store))
    assert not store.link().ran


def test_what_comes_during_an_interruption_is_linked_though_its_chunk_is_done(copy, monkeypatch):
    store, place = copy("chunks"), {"funcloc": "Z9-X", "tenant_id": "north"}
    monkeypatch.setattr(plan, "CHUNK_RECORDS", 130)
    with pytest.raises(KeyboardInterrupt):
        store.link(rerank="never", progress=stop_after_a_chunk)
    late = [("late", 5, "problem", "XK-77 impeller broken", place), ("fix", 7, "solution", "New XK-77 impeller", place)]
    store.ingest(log_of(*late))
    assert not store.link().refitted
    assert ("north", "fix", "late") in pairs(store)
    assert not any(tenant.waiting for tenant in store.info().tenants)


def test_a_problem_that_moves_into_the_unfinished_part_loses_its_link_in_the_finished_one(copy, monkeypatch):
    store = copy("chunks")
    monkeypatch.setattr(plan, "CHUNK_RECORDS", 130)
    with pytest.raises(KeyboardInterrupt):
        store.link(rerank="never", progress=stop_after_a_chunk)
    tenant, _, problem = moved = min(pairs(store))
    north = store.history(tenant=tenant)
    row = north[north["record_id"] == problem][["tenant_id", "record_id", "type", "text", "funcloc"]]
    store.ingest(row.assign(datetime=north["datetime"].max()))
    assert not store.link().refitted
    assert moved not in pairs(store)


def test_an_unfinished_run_neither_swallows_a_refit_nor_ends_by_a_restore(copy, monkeypatch, tmp_path):
    store = copy("chunks")
    store.link(rerank="never")
    monkeypatch.setattr(plan, "CHUNK_RECORDS", 90)
    for number in range(2):
        with pytest.raises(KeyboardInterrupt):
            store.link(threshold=0.97, progress=stop_after_a_chunk)
        store.backup(tmp_path / f"backup-{number}")
    Store.restore(tmp_path / "backup-0", store.folder)
    store = Store.open(store.folder)
    assert store.info().run == 1
    monkeypatch.undo()
    assert store.link(refit=True).refitted
