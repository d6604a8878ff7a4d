import shutil

import pytest

import recommender
from index import checksums
from index.cache import fingerprint
from index.models import SBERT, locate
from recommender import InputError, ModelError
from recommender.installation.download import download_models
from tests.builders import planted_log
from tests.local_hub import NEEDED


@pytest.mark.parametrize("name", [SBERT, "some/model"])
def test_a_model_is_found_in_the_folder_by_its_name_without_a_request(name, models, requests, tmp_path):
    shutil.rmtree(tmp_path / "hub")
    folder = locate(name)
    assert (folder.parent, requests) == (models, [])
    assert {file: (folder / file).read_bytes() for file in NEEDED} == NEEDED


def test_a_store_remembers_the_name_and_not_the_folder(models, requests, tiny_encoder, tmp_path, monkeypatch):
    checksums.write(shutil.copytree(tiny_encoder, models / "plant--tiny"))
    store = recommender.Store.open(tmp_path / "store", create=True, encoder="plant/tiny")
    store.ingest(planted_log(10))
    before = fingerprint("plant/tiny")
    moved = shutil.copytree(models, tmp_path / "moved", copy_function=shutil.copy)
    monkeypatch.setenv("RECOMMENDER_MODELS", str(moved))
    assert (store.info().encoder, fingerprint("plant/tiny"), requests) == ("plant/tiny", before, [])


def test_another_version_in_the_folder_is_converted_anew(models):
    before, folder = fingerprint(SBERT), locate(SBERT)
    (folder / "model.safetensors").write_text("newer")
    (folder / "SHA256SUMS").unlink()
    checksums.write(folder)
    assert fingerprint(SBERT) != before


def test_what_the_folder_lacks_is_named_and_not_downloaded(models, requests):
    with pytest.raises(ModelError, match=r"'other/model' is not in .*models download DIR --also other/model`"):
        locate("other/model")
    shutil.rmtree(models)
    with pytest.raises(ModelError, match=r"RECOMMENDER_MODELS is set to .*which is no folder"):
        locate(SBERT)
    assert requests == []


def test_a_damaged_model_is_refused_until_another_download_replaces_it_alone(models):
    damaged, whole = (locate(name) / "model.safetensors" for name in (SBERT, "some/model"))
    damaged.write_bytes(b"half")
    with pytest.raises(ModelError, match=r"is damaged: model.safetensors is not as it was written.*models download"):
        locate(SBERT)
    before = whole.stat().st_mtime_ns
    download_models(models, ["some/model"])
    assert (damaged.read_bytes(), whole.stat().st_mtime_ns) == (NEEDED["model.safetensors"], before)


@pytest.mark.parametrize("name", ["../model", "/models/own", ""])
def test_a_path_is_no_name(name, requests, tmp_path):
    with pytest.raises(InputError, match="is no name on huggingface"):
        download_models(tmp_path / "models", [name])


def test_a_folder_that_was_not_downloaded_is_never_replaced(models):
    own = locate(SBERT) / "model.safetensors"
    own.with_name("SHA256SUMS").unlink()
    own.write_text("tuned")
    with pytest.raises(InputError, match="has no SHA256SUMS"):
        download_models(models)
    assert own.read_text() == "tuned"
