import shutil

import pandas as pd
import pytest

from recommender import Store
from tests.builders import planted_log


@pytest.fixture(scope="session")
def two_sites():
    """With the true chains. North is crowded enough to be misread, and south is small and has no funclocs."""
    north = planted_log(160, gap=1.5, places=3).assign(tenant_id="north")
    south = planted_log(40, seed=1, places=0).assign(tenant_id="south")
    return pd.concat([north, south]).sort_values("datetime", ignore_index=True)


@pytest.fixture(scope="session")
def _reviewed_folder(two_sites, tmp_path_factory):
    store = Store.open(tmp_path_factory.mktemp("reviewed"), create=True)
    store.ingest(two_sites.drop(columns="chain_id"))
    store.link()
    return store.folder


@pytest.fixture
def store(_reviewed_folder, tmp_path):
    """Both sites, with inferred links only. They use the same ids."""
    return Store.open(shutil.copytree(_reviewed_folder, tmp_path / "store"))


@pytest.fixture
def empty(tmp_path):
    return Store.open(tmp_path / "empty", create=True)


@pytest.fixture(scope="session")
def belong():
    """Whether a planted solution is that of a problem, which their ids tell."""
    return lambda solution_id, problem_id: solution_id.startswith(f"s{problem_id[1:]}-")
