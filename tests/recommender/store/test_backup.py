import pytest

from recommender import ForbiddenError, InputError, StorageError, Store
from recommender.store import backup, transaction
from ui.access import add_credential

pytestmark = pytest.mark.slow


def contents(folder):
    store = Store.open(folder)
    return store.export().to_csv(), store.changes(0).to_csv(), store.info()


def test_a_backup_is_a_store_that_goes_on_as_the_first_would(linked, last_shift, tmp_path):
    decision = linked.decide("s10-0", "rejected", "p10")
    add_credential(linked.folder, "anna")
    linked.folder.chmod(0o750)
    (tmp_path / "copy.unfinished" / "tables").mkdir(parents=True)
    with transaction.working(linked.folder), transaction.committing(linked.folder):
        linked.limited_to(read_only=True).backup(tmp_path / "copy")
    copy = Store.open(tmp_path / "copy")
    assert contents(copy.folder) == contents(linked.folder)
    assert [path.stat().st_mode & 0o777 for path in (copy.folder, copy.folder / "credentials.json")] == [0o750, 0o600]

    runs = [(store.undo(decision), store.ingest(last_shift), store.link()) for store in (linked, copy)]
    assert runs[0] == runs[1]
    assert copy.export().equals(linked.export())


@pytest.mark.parametrize("step", ["_copy_files", "_copy_tables"])
def test_a_backup_that_a_writer_overtakes_starts_again(linked, tmp_path, monkeypatch, step):
    copy, waiting = getattr(backup, step), ["p1"]

    def overtaken(*arguments):
        if waiting:
            linked.forget(waiting.pop())
        copy(*arguments)

    monkeypatch.setattr(backup, step, overtaken)
    linked.backup(tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(linked.folder)


def test_a_damaged_store_is_not_passed_off_as_a_backup(linked, tmp_path):
    next(linked.folder.glob("tables/links-*/data/*")).write_bytes(b"")
    with pytest.raises(StorageError, match=r"table links .* cannot be read"):
        linked.backup(tmp_path / "copy")
    assert list(tmp_path.glob("copy*")) == []


def test_a_store_that_has_lost_its_model_is_not_passed_off_as_a_backup(linked, tmp_path):
    next(linked.folder.glob("evidence-*")).unlink()
    with pytest.raises(StorageError, match=r"evidence-.* is missing"):
        linked.backup(tmp_path / "copy")
    assert list(tmp_path.glob("copy*")) == []


def test_a_backup_replaces_nothing_and_needs_every_tenant(store, tmp_path):
    with pytest.raises(InputError, match="exists"):
        store.backup(tmp_path)
    with pytest.raises(InputError, match="overlaps"):
        store.backup(store.folder / "copy")
    with pytest.raises(ForbiddenError, match="every tenant"):
        store.limited_to(["north"]).backup(tmp_path / "copy")


@pytest.mark.parametrize("name", ["evidence-*", "credentials.json"])
def test_a_file_that_is_cut_in_half_fails_the_backup(linked, tmp_path, name):
    add_credential(linked.folder, "anna")
    path = next(linked.folder.glob(name))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(StorageError, match=f"{path.name} is damaged"):
        linked.backup(tmp_path / "copy")
    assert list(tmp_path.glob("copy*")) == []
