from types import SimpleNamespace

import pytest

from recommender import Store
from tests.builders import log_of
from ui.app.context import RequestContext
from ui.app.quality import QualityTab
from ui.app.search import _examples
from ui.translation import preferred


@pytest.fixture
def engineer(tmp_path):
    """Visits a store of two sites that has not been linked."""
    store = Store.open(tmp_path, create=True)
    rows = [("p", 0, "problem", "the seal of the pump leaks"), ("s", 1, "solution", "seal replaced")]
    for site in ("north", "south"):
        store.ingest(log_of(*rows).assign(tenant_id=site, funcloc="A-1"))
    return RequestContext(store, preferred("en", ""), "", ("", ""), "")


def test_a_store_without_a_solved_problem_still_has_an_example(engineer):
    assert _examples(engineer, None) == ["A-1"]


def test_a_site_is_not_shown_the_precision_of_another(engineer):
    engineer.store.link()
    audit = engineer.store.draw_audit(tenant="north")
    audit = engineer.store.answer_audit(audit.audit_id, {item.item_id: "right" for item in audit.items})
    north, south = (QualityTab._show(SimpleNamespace(audit=0), engineer, audit, site)[0] for site in ("north", "south"))
    assert 'data-figure="precision"' in north
    assert 'data-figure="precision"' not in south
