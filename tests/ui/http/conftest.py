import shutil

import pytest
from fastapi.testclient import TestClient

from recommender import Store
from tests.ui.http.plants import NORTH, SOUTH
from ui.access import Authenticator, add_credential
from ui.http import create_api


@pytest.fixture(scope="session")
def _both_folder(tmp_path_factory):
    store = Store.open(tmp_path_factory.mktemp("both"), create=True)
    store.ingest(SOUTH)
    store.ingest(NORTH)
    return store.folder


@pytest.fixture
def store(_both_folder, tmp_path):
    """Both plants, not linked yet."""
    return Store.open(shutil.copytree(_both_folder, tmp_path / "store"))


@pytest.fixture(scope="session")
def connect():
    """Makes a client of a store's API. With a name, it adds that credential and presents it."""

    def client(store, name=None, tenants=None, *, read_only=False, record_names=False):
        secret = name and add_credential(store.folder, name, tenants, read_only=read_only)
        api = create_api(Authenticator(store, record_names=record_names))
        return TestClient(api, "http://localhost/api/v1", headers={"Authorization": f"Bearer {secret}"} if name else {})

    return client


@pytest.fixture
def client(store, connect):
    return connect(store)
