import shutil

import pytest

from recommender import Store
from tests.builders import planted_log


@pytest.fixture
def store(tmp_path):
    return Store.open(tmp_path / "store", create=True)


@pytest.fixture(scope="session")
def planted():
    """Half a year of one tenant with its true chains, in the order of time."""
    return planted_log(300, gap=14).sort_values("datetime", ignore_index=True)


@pytest.fixture(scope="session")
def _linked_folder(planted, tmp_path_factory):
    store = Store.open(tmp_path_factory.mktemp("linked"), create=True)
    store.ingest(planted[:-20].drop(columns="chain_id"))
    store.link()
    return store.folder


@pytest.fixture
def linked(_linked_folder, tmp_path):
    """A store of all but the last 20 planted records, with the links that it has inferred."""
    return Store.open(shutil.copytree(_linked_folder, tmp_path / "linked"))


@pytest.fixture
def last_shift(planted):
    return planted[-20:].drop(columns="chain_id")


@pytest.fixture(scope="session")
def links():
    """The problem of each solution that has one, and how it came by it."""

    def read(store):
        solved = store.history().query("linked_to != ''")
        return {row.record_id: (row.linked_to, row.link_status) for row in solved.itertuples()}

    return read
