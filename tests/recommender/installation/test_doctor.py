import json
import shutil
import sys
from importlib import metadata

import numpy as np
import pytest
from typer.testing import CliRunner

from index.cache import exported
from index.devices import using
from index.models import SBERT, locate
from recommender.installation.machine import check_agreement
from ui.cli import app


def doctor():
    """The exit status, and each section's checks by their names. These models are stand-ins, which no GPU can run."""
    with using("cpu"):
        result = CliRunner().invoke(app, ["doctor", "--json"])
    answer = json.loads(result.stdout)
    assert answer.pop("complete") == (result.exit_code == 0)
    return result.exit_code, {section: {each["name"]: each for each in checks} for section, checks in answer.items()}


def test_without_models_it_names_the_command_which_then_satisfies_it(requests, tmp_path, monkeypatch):
    result = CliRunner().invoke(app, ["doctor"])
    assert (result.exit_code, requests) == (1, [])
    assert f"error    {SBERT}: not downloaded" in result.stdout
    assert "recommender models download DIR" in result.stdout

    assert CliRunner().invoke(app, ["models", "download", str(tmp_path / "m"), "--also", "a/b"]).exit_code == 0
    monkeypatch.setenv("RECOMMENDER_MODELS", str(tmp_path / "m"))
    status, found = doctor()
    assert (status, found["models"]["a/b"]["state"]) == (0, "ok")
    assert found["packages"]["numpy"]["detail"] == sys.modules["numpy"].__version__
    assert not (tmp_path / "cache").exists()


def test_a_damaged_model_is_an_error(models):
    (locate("some/model") / "config.json").unlink()
    status, found = doctor()
    assert status == 1
    assert "config.json is missing" in found["models"]["some/model"]["remedy"]


def test_a_damaged_conversion_is_a_warning_since_it_mends_itself(models):
    folder = exported(SBERT, "encoder", lambda source, target: shutil.copy(source / "config.json", target))
    assert "converted and whole" in doctor()[1]["cache"][SBERT]["detail"]
    (folder / "config.json").write_text("")
    status, found = doctor()
    assert (status, found["cache"][SBERT]["state"]) == (0, "warning")


def test_a_cache_that_cannot_take_the_conversion_is_an_error(models, own_cache):
    own_cache.write_text("a file")
    status, found = doctor()
    assert status == 1
    assert "RECOMMENDER_CACHE" in found["cache"][SBERT]["remedy"]


def test_a_missing_an_old_and_a_broken_package_are_each_named(models, monkeypatch):
    required = ["numpy>=999", "no-such-package>=1", "nor-this; extra == 'ray'", "nor-that; extra == 'dev'"]
    monkeypatch.setattr(metadata, "requires", lambda _: required)
    monkeypatch.setitem(sys.modules, "faiss", None)
    status, found = doctor()
    states = {name: check["state"] for name, check in list(found["packages"].items())[2:]}
    assert (status, states) == (1, {"numpy": "error", "no-such-package": "error", "nor-this": "ok"})
    assert found["packages"]["numpy"]["remedy"] == "Run: pip install 'numpy>=999'"
    assert "faiss" in found["machine"]["not checked"]["detail"]


def test_a_model_that_cannot_be_loaded_fails_the_comparison_of_devices_and_not_the_doctor(models):
    check = check_agreement("cpu")
    assert (check.state, check.detail) == ("error", "not checked")
    assert "no usable sentence encoder" in check.remedy


@pytest.mark.slow
def test_a_device_agrees_with_the_processor_unless_its_neighbours_are_wrong(device, monkeypatch):
    assert check_agreement(device).state == "ok"
    monkeypatch.setattr("index.neighbours._search", lambda queries, items, k: np.tile(np.arange(k), (len(queries), 1)))
    assert check_agreement(device).state == "error"
