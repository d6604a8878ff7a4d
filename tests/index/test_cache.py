import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from index.cache import exported, locate
from index.errors import ModelError


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "weights").write_text("one")
    return tmp_path / "model"


def copying(calls):
    def export(source, target):
        calls.append(source)
        (target / "weights").write_text((source / "weights").read_text())

    return export


def test_a_model_is_exported_once_however_many_ask(model, own_cache):
    calls = []
    folders = set(ThreadPoolExecutor(4).map(lambda _: exported(str(model), "kind", copying(calls)), range(4)))
    assert (len(calls), len(folders)) == (1, 1)


def test_a_changed_folder_is_exported_again(model, own_cache):
    exported(str(model), "kind", copying([]))
    (model / "weights").write_text("three")
    assert (exported(str(model), "kind", copying([])) / "weights").read_text() == "three"


def test_the_next_export_deletes_those_of_changed_and_vanished_folders(model, own_cache):
    vanishing, staying = (shutil.copytree(model, model.with_name(name)) for name in ("vanishing", "staying"))
    exports = [exported(str(each), "kind", copying([])) for each in (model, vanishing, staying)]
    shutil.rmtree(vanishing)
    (model / "weights").write_text("three")
    fresh = exported(str(model), "kind", copying([]))
    assert {path for path in own_cache.iterdir() if path.is_dir()} == {exports[2], fresh}


def test_an_interrupted_export_is_not_taken_for_a_finished_one(model, own_cache):
    def interrupted(source, target):
        (target / "weights").write_text("o")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        exported(str(model), "kind", interrupted)
    assert (exported(str(model), "kind", copying([])) / "weights").read_text() == "one"


def test_an_unwritable_cache_names_the_setting(model, monkeypatch):
    monkeypatch.setenv("RECOMMENDER_CACHE", str(model / "weights" / "cache"))
    with pytest.raises(ModelError, match="Set RECOMMENDER_CACHE"):
        exported(str(model), "kind", copying([]))


def test_a_missing_folder_is_not_looked_for_online(tmp_path):
    with pytest.raises(ModelError, match="does not exist"):
        locate(str(tmp_path / "absent"))


def test_a_model_that_cannot_be_downloaded_gets_a_remedy(sample_path, tmp_path):
    arguments = ["link", str(sample_path), "-o", str(tmp_path / "out.csv"), "--encoder", "some/model"]
    result = subprocess.run(
        [sys.executable, "-c", "from ui.cli import main; main()", *arguments],
        env={**os.environ, "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert "could not be downloaded" in result.stderr
    assert "give its folder" in result.stderr
    assert "Traceback" not in result.stderr
