import pytest

from recommender.installation.download import download_models
from tests.local_hub import local_hub


@pytest.fixture
def requests(tmp_path, monkeypatch, own_cache):
    with local_hub(tmp_path / "hub", monkeypatch) as requests:
        yield requests


@pytest.fixture
def models(requests, tmp_path, monkeypatch):
    """A models folder that was made in one place, and is used in another."""
    download_models(tmp_path / "made", ["some/model"])
    monkeypatch.setenv("RECOMMENDER_MODELS", str(tmp_path / "models"))
    requests.clear()
    return (tmp_path / "made").rename(tmp_path / "models")
