import pytest

import recommender
from recommender import BusyError, InputError, Store
from recommender.store.models import next_model
from rerank.models.folder import read_card
from tests.builders import paced_log

pytestmark = pytest.mark.slow


def test_a_store_trains_on_its_own_links_and_then_links_with_that_model(tmp_path, tiny_encoder, own_cache):
    truth = paced_log(500)
    log = truth.assign(chain_id=truth["chain_id"].where(truth.index < 800, ""))
    store = Store.open(tmp_path / "store", create=True, encoder=tiny_encoder)
    with pytest.raises(InputError, match="is empty"):
        store.train()
    store.ingest(log[:-10])
    store.link(rerank="never")
    before = recommender.evaluate(truth[:-10], store.export()).open_links.f1

    store = Store.open(store.folder)
    store.train(base=tiny_encoder)
    assert store.info().has_model
    converted = set(own_cache.iterdir())
    assert store.link(rerank="auto").weighed == 95
    assert set(own_cache.iterdir()) == converted
    assert recommender.evaluate(truth[:-10], store.export()).open_links.f1 > before + 0.05
    store.backup(tmp_path / "copy")
    assert read_card(Store.open(tmp_path / "copy").model) == read_card(store.model)
    store.ingest(log)
    assert not store.link().refitted
    assert store.history().query("link_status == 'linked'")["reason"].str.contains("reranker").any()

    store.forget(log["record_id"].iloc[-1])  # It came after the training.
    assert store.info().has_model
    model = store.model
    store.forget(log["record_id"].iloc[0])
    assert (store.model, model.exists(), store.link().ran) == (None, False, True)
    assert not [path for path in own_cache.glob("*/source") if str(model) in path.read_text()]


def test_a_model_that_read_records_which_were_forgotten_meanwhile_is_not_kept(linked):
    with pytest.raises(BusyError, match="were forgotten"), next_model(linked.folder) as (_, output):
        with pytest.raises(BusyError, match="Another training"), next_model(linked.folder):
            pass
        linked.forget("p1")
        output.mkdir()
    assert (linked.model, output.exists()) == (None, False)
