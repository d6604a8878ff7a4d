import numpy as np
import pytest

from recommender import InputError, NotFoundError
from tests.builders import planted_log


def test_the_planted_delays_and_funclocs_are_learnt(store):
    habits = store.habits("north")
    median = np.interp(0.5, np.cumsum([0, *habits.delays]), habits.delay_edges)
    assert median == pytest.approx(np.exp(1.5), rel=0.3)
    assert sum(habits.delays) == pytest.approx(1)
    assert habits.relations["same"] > 0.9
    assert habits.orphans < 0.2


def test_a_view_learns_only_of_its_tenant(store):
    south = store.limited_to("south", read_only=True)
    assert (south.habits().tenant_id, south.habits().relations) == ("south", {})
    with pytest.raises(NotFoundError):
        south.habits("north")
    with pytest.raises(InputError, match="Name the tenant"):
        store.habits()


def test_nothing_is_told_of_a_tenant_that_no_fit_has_seen(store, empty):
    store.ingest(planted_log(2).assign(tenant_id="east"))
    assert store.habits("east") is None
    assert empty.habits() is None
