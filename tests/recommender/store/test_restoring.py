"""What was erased stays erased, and what we guessed stays a guess."""

import shutil

import pytest

import recommender
from recommender import InputError, Store
from tests.builders import log_of
from tests.recommender.store.test_forgetting import holding
from ui.access import add_credential, read_credentials, remove_credential

pytestmark = pytest.mark.slow

NORTH, SOUTH = {"tenant_id": "north", "funcloc": "A-1"}, {"tenant_id": "south", "funcloc": "B-1"}
OLD = log_of(
    ("p", 0, "problem", "fan is loud, says QQX", NORTH),
    ("i", 1, "information", "visitors", NORTH),
    ("z", 0, "problem", "door jams, says QQZ", SOUTH),
)
NEW = log_of(("q", 900, "problem", "seal leaks", NORTH), ("s", 901, "solution", "seal replaced", NORTH))


def by_command(backup, folder):
    Store.restore(backup, folder)
    return folder


def by_backup(backup, folder):
    shutil.rmtree(folder)
    Store.open(backup).backup(folder)
    return folder


def by_copying(backup, folder):
    shutil.rmtree(folder)
    return shutil.copytree(backup, folder)


def elsewhere(backup, folder):
    Store.open(backup).backup(target := folder.with_name("elsewhere"))
    return target


@pytest.mark.parametrize("restore", [by_command, by_backup, by_copying, elsewhere])
def test_erasures_revocations_and_guesses_survive_a_restore(store, tmp_path, links, restore):
    store.ingest(OLD)
    for name in ("stays", "leaves"):
        add_credential(store.folder, name)
    store.backup(tmp_path / "night")
    store.ingest(NEW)
    run = store.link().number
    store.ingest(OLD.replace("fan is loud, says QQX", "fan is very loud, says QQX"))
    store.forget("p")
    store.forget(tenant="south")
    remove_credential(store.folder, "leaves")

    restored = Store.open(restore(tmp_path / "night", store.folder))
    assert (restored.history()["record_id"].tolist(), holding(restored, b"QQ")) == (["i"], [])
    assert list(read_credentials(restored.folder)) == ["stays"]
    restored.ingest(NEW.assign(chain_id="T-4711"))
    assert (restored.link().number, links(restored)) == (run + 1, {"s": ("q", "linked")})
    assert not [path for path in tmp_path.glob(".*ledger/*") if b"QQ" in path.read_bytes()]


def test_restoring_keeps_the_store_that_it_replaces_and_touches_no_other_folder(store, tmp_path):
    store.ingest(OLD)
    store.backup(tmp_path / "night")
    store.ingest(NEW)
    add_credential(store.folder, "later")
    aside = Store.restore(tmp_path / "night", store.folder)
    assert [len(Store.open(folder).history()) for folder in (aside, store.folder)] == [5, 3]
    assert list(read_credentials(store.folder)) == ["later"]
    with pytest.raises(InputError, match="is no store"):
        Store.restore(tmp_path / "night", tmp_path / "night" / "tables")


def test_a_new_store_in_the_same_place_starts_afresh(store):
    store.ingest(OLD)
    store.forget("p")
    shutil.rmtree(store.folder)
    assert Store.open(store.folder, create=True).ingest(OLD).added == 3


def test_our_guess_is_still_one_after_its_tenant_was_forgotten(store, links):
    store.ingest(NEW)
    store.link()
    store.forget(tenant="north")
    store.ingest(NEW.assign(chain_id="T-4711"))
    store.link()
    assert links(store) == {"s": ("q", "linked")}


def test_our_guess_is_known_by_its_chain_id_alone(store, links):
    logbook = NEW.assign(chain_id=recommender.link(NEW).frame["chain_id"])
    assert recommender.link(logbook).frame["link_status"].tolist() == ["", "linked"]
    for _ in range(2):
        store.ingest(logbook)
        store.link()
        assert links(store) == {"s": ("q", "linked")}
    store.ingest(log_of(("t", 950, "solution", "painted", NORTH | {"chain_id": logbook["chain_id"][0]})))
    assert links(store)["t"] == ("q", "known")  # A person has put it there: no run has seen it.


def test_an_empty_list_of_ids_forgets_nothing(store):
    store.ingest(OLD)
    assert (store.forget([], tenant="north"), store.forget(tenant="north", dry_run=True)) == (0, 2)
    assert len(store.history()) == 3
