"""What Windows does otherwise, simulated."""

import os
import shutil
from pathlib import Path

import pytest

from recommender import StorageError, Store, folders
from tests.builders import log_of

LOG = log_of(("1", 0, "problem", "pump leaks"), ("2", 1, "solution", "seal replaced")).assign(chain_id="c")


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(folders, "WINDOWS", True)


def test_a_commit_waits_for_a_reader_of_the_manifest(windows, tmp_path, monkeypatch):
    store, replace, refusals = Store.open(tmp_path, create=True), os.replace, [PermissionError()] * 3

    def when_closed(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", when_closed)
    store.set_glossary({"FU": "Umrichter"})
    assert (store.info().glossary, refusals) == ({"FU": "Umrichter"}, [])


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux, to see what is mapped")
def test_no_file_of_the_index_stays_mapped(windows, tmp_path):
    Store.open(tmp_path, create=True).ingest(LOG)
    store = Store.open(tmp_path)
    assert store.search("pump").results
    assert str(tmp_path / "derived") not in Path("/proc/self/maps").read_text()


def test_forgetting_says_so_if_a_file_with_the_text_stays(tmp_path, monkeypatch):
    store = Store.open(tmp_path, create=True)
    store.ingest(LOG)
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="still holds them"):
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)
        store.forget("1")
    store.link()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"pump leaks" in path.read_bytes()]


def test_a_full_disk_has_its_own_number(windows):
    assert folders.is_full(RuntimeError("There is not enough space on the disk. (os error 112)"))
    assert not folders.is_full(RuntimeError("The printer is out of paper. (os error 28)"))


def test_an_output_is_not_drafted_in_a_folder_for_its_owner_alone(windows, tmp_path):
    (tmp_path / "usual").mkdir()
    with folders.replacing(tmp_path / "out.csv") as draft:
        draft.touch()
        assert draft.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_an_unwritable_folder_is_tried_once(tmp_path, monkeypatch):
    tries = []

    def refuse(*arguments):
        tries.append(arguments)
        raise PermissionError

    with monkeypatch.context() as patch, pytest.raises(PermissionError):
        patch.setattr(os, "open", refuse)
        folders.check_writable(tmp_path)
    assert len(tries) == 1
