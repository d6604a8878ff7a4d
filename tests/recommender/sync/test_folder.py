import io
import os

import pandas as pd
import pytest

from recommender import Store
from recommender.sync.folder import FolderTarget
from recommender.sync.run import sync
from tests.builders import planted_log
from ui.service.settings import load_settings

LOG = planted_log(8).assign(chain_id="")


@pytest.fixture
def plant(tmp_path):
    (tmp_path / "exports").mkdir()
    (tmp_path / "plant.toml").write_text('store = "plant"\nsource.share.folder = "exports"\ntarget.folder = "changes"')
    return tmp_path


def drop(plant, name, content, *, settled=True):
    (path := plant / "exports" / name).write_bytes(
        content if isinstance(content, bytes) else content.to_csv(index=False).encode()
    )
    if settled:
        os.utime(path, (long_ago := path.stat().st_mtime - 100, long_ago))


def round_of(plant):
    return sync(Store.open(plant / "plant", create=True), load_settings(plant / "plant.toml"))


def delivered(plant):
    return [pd.read_csv(path, keep_default_na=False) for path in sorted((plant / "changes").glob("*"))]


def test_a_bad_or_half_written_file_is_set_aside_and_the_rest_goes_on(plant):
    LOG[8:12].to_excel(workbook := io.BytesIO(), index=False, engine="xlsxwriter")
    drop(plant, "half.xlsx", workbook.getvalue()[:900])
    drop(plant, "phones.csv", b"Name,Phone\nGate,4711\n")
    drop(plant, "early.csv", LOG[:8])
    drop(plant, "being-written.csv", LOG[12:], settled=False)
    first = round_of(plant)
    aside = first.status.sources["share"].set_aside
    assert (first.added, set(aside), first.status.condition) == (8, {"half.xlsx", "phones.csv"}, "arriving")
    assert "no column with" in aside["phones.csv"]

    quiet = round_of(plant)
    assert (quiet.added, quiet.delivered, len(delivered(plant))) == (0, 0, 1)
    drop(plant, "half.xlsx", workbook.getvalue())
    drop(plant, "being-written.csv", LOG[12:])
    last = round_of(plant)
    assert (last.added, set(last.status.sources["share"].set_aside)) == (8, {"phones.csv"})
    changes = pd.concat(delivered(plant))
    standing = changes["change"].map({"added": 1, "withdrawn": -1}).groupby(changes["solution_id"].array).sum()
    assert standing[LOG.query("type == 'solution'")["record_id"]].tolist() == [1] * 8


@pytest.mark.parametrize("was_delivered", [False, True])
def test_a_file_comes_once_though_the_round_is_cut_off_and_the_file_taken(plant, was_delivered, monkeypatch):
    def cut_off(*arguments, deliver=FolderTarget.deliver):
        if was_delivered:
            deliver(*arguments)
        raise KeyboardInterrupt

    drop(plant, "log.csv", LOG)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FolderTarget, "deliver", cut_off)
        round_of(plant)
    taken = [path.unlink() for path in (plant / "changes").glob("changes-*")]
    round_of(plant)
    assert (len(taken), len(delivered(plant))) == (was_delivered, not was_delivered)


def test_a_restored_store_reads_again_and_delivers_nothing_twice(plant):
    drop(plant, "first.csv", LOG[:8])
    round_of(plant)
    Store.open(plant / "plant").backup(plant / "backup")
    drop(plant, "second.csv", LOG[8:])
    round_of(plant)
    Store.restore(plant / "backup", plant / "plant")
    again = round_of(plant)
    assert (again.added, again.delivered) == (8, 0)


def test_a_share_that_is_gone_fails_until_it_is_back(plant):
    (plant / "exports").rmdir()
    assert round_of(plant).status.condition == "failing"
    (plant / "exports").mkdir()
    assert round_of(plant).status.condition == "arriving"


def test_an_older_export_that_comes_late_undoes_no_edit(plant):
    drop(plant, "tuesday.csv", LOG[:2].assign(text=["leak at the flange", "seal"]))
    round_of(plant)
    drop(plant, "monday.csv", LOG[:2].assign(text=["leak", "seal"]))
    os.utime(plant / "exports" / "monday.csv", (1e9, 1e9))
    round_of(plant)
    assert Store.open(plant / "plant").history()["text"].tolist() == ["leak at the flange", "seal"]


def test_a_target_that_is_gone_is_not_made_again_and_misses_nothing(plant):
    drop(plant, "first.csv", LOG[:4])
    round_of(plant)
    (plant / "changes").rename(plant / "away")
    drop(plant, "second.csv", LOG[4:])
    assert "target" in round_of(plant).status.errors
    (plant / "away").rename(plant / "changes")
    assert round_of(plant).delivered > 0


def test_nothing_is_delivered_into_the_empty_folder_that_a_share_leaves_behind(plant, monkeypatch):
    mounts = {"/", str(plant.resolve() / "changes")}
    monkeypatch.setattr(os.path, "ismount", lambda path: str(path) in mounts or path == path.parent)
    drop(plant, "early.csv", LOG[:8])
    round_of(plant)
    mounts.remove(share := str(plant.resolve() / "changes"))
    drop(plant, "late.csv", LOG[8:])
    assert "changes is not mounted" in round_of(plant).status.errors["target"]
    assert len(delivered(plant)) == 1
    mounts.add(share)
    assert (round_of(plant).status.errors, len(delivered(plant))) == ({}, 2)
