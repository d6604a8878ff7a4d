import errno
import socket

import pytest

from index import models
from index.errors import ModelError
from tests.local_hub import COMMIT, NEEDED, local_hub, point_client_at

NAME = "some/model"


@pytest.fixture
def requests(tmp_path, monkeypatch):
    with local_hub(tmp_path / "hub", monkeypatch) as requests:
        yield requests


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_the_needed_files_are_downloaded_and_only_once(requests):
    assert contents(folder := models.fetch(NAME)) == NEEDED
    requests.clear()
    assert (models.fetch(NAME), requests) == (folder, [])


@pytest.mark.parametrize("name", NEEDED)
@pytest.mark.parametrize("harm", ["truncated", "garbled", "deleted"])
def test_a_damaged_download_is_mended(requests, name, harm):
    blob = (models.fetch(NAME) / name).resolve()
    if harm == "deleted":
        blob.unlink()
    else:
        blob.write_bytes(NEEDED[name][:5] if harm == "truncated" else NEEDED[name].upper())
    requests.clear()
    assert contents(models.fetch(NAME)) == NEEDED
    assert len([path for method, path in requests if method == "GET" and "/resolve/" in path]) == 1


def test_damage_that_cannot_be_mended_is_named(requests, monkeypatch):
    (models.fetch(NAME) / "model.safetensors").write_bytes(b"half")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"is damaged in .*\(model.safetensors\) and could not be downloaded"):
        models.fetch(NAME)


def test_an_unknown_name_is_refused(requests):
    with pytest.raises(ModelError, match=r"404.*Check the name"):
        models.fetch("some/absent")


def test_a_full_disk_is_not_taken_for_a_bad_connection(requests, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", full)
    with pytest.raises(ModelError, match=r"No space left.*Set HF_HOME"):
        models.fetch(NAME)
    assert models.downloaded(NAME) is None


@pytest.mark.parametrize(("listening", "cause"), [(False, "refused"), (True, "gave no answer")])
def test_a_hub_that_refuses_or_stays_silent_gets_the_remedy(listening, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "ANSWER_SECONDS", 0.3 if listening else 60)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        point_client_at(silent.getsockname(), tmp_path, monkeypatch)
        with pytest.raises(ModelError, match=f"{cause}.*models download DIR --also {NAME}`.*RECOMMENDER_MODELS"):
            models.fetch(NAME)


def test_a_default_model_is_asked_for_at_its_pinned_revision(tmp_path, monkeypatch):
    monkeypatch.setitem(models.REVISIONS, "acme/pinned", COMMIT)
    with local_hub(tmp_path, monkeypatch) as requests:
        models.fetch("acme/pinned")
    assert models.SBERT in models.REVISIONS
    assert all(COMMIT in path for _, path in requests if "pinned" in path)
