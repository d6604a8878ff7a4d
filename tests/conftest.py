import errno
import gc
import os
import subprocess
import sys
from importlib import resources
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from index.devices import has_gpu, using
from index.encoders import load_encoder
from tests.builders import write_tiny_encoder

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
gc.set_threshold(50_000)  # As the command does. With PyTorch and Gradio loaded, each full collection takes long.

SLOWEST = ("tests/ui/app", "tests/recommender/store", "tests/recommender/linking", "tests/release", "tests/recommender")
"""These folders start first, so that the workers end together on the quick ones."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests go to one worker, so that its stores, servers and browser are set up once."""
    folders = {item: item.nodeid.partition("::")[0].rpartition("/")[0] for item in items}
    for item, folder in folders.items():
        item.add_marker(pytest.mark.xdist_group(folder))
    items.sort(key=lambda item: (*SLOWEST, folders[item]).index(folders[item]))


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and the processes that share the tests must agree on their names."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def encoder():
    return load_encoder()


@pytest.fixture(scope="session")
def sample_path():
    return Path(str(resources.files("recommender") / "data" / "sample.csv"))


@pytest.fixture
def sample(sample_path):
    return pd.read_csv(sample_path, dtype=str, keep_default_na=False)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of an untrained two-layer BERT that knows the words of `tests.builders`."""
    return write_tiny_encoder(tmp_path_factory.mktemp("tiny-encoder"))


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Runs a test on each device that the machine has."""
    if request.param == "cuda" and not has_gpu():
        pytest.skip("needs a GPU")
    with using(request.param):
        yield request.param


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """Keeps the exports of throwaway models out of the user's cache."""
    monkeypatch.setenv("RECOMMENDER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def full_disk(monkeypatch):
    """From here on, whatever is written finds no room once it is flushed."""

    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", refuse)


@pytest.fixture(scope="session")
def command():
    """Runs the installed command in a process of its own. `tests.commands.run_here` is seconds faster."""

    def run(*arguments):
        executable = Path(sys.executable).with_name("recommender")
        return subprocess.run([executable, *map(str, arguments)], capture_output=True, text=True, check=False)

    return run
