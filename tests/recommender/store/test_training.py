import numpy as np
import pytest

import recommender
from recommender import InputError, Store
from rerank.evidence import association
from rerank.training.objectives import InBatch
from tests.builders import planted_log


def test_a_store_trains_on_its_own_links_and_then_links_with_that_model(tmp_path, tiny_encoder, own_cache, monkeypatch):
    monkeypatch.setattr(association, "MIN_LINKS", np.inf)
    monkeypatch.setattr(InBatch, "rate", 2e-3)
    truth = planted_log(500, gap=2, places=0)
    log = truth.assign(chain_id=truth["chain_id"].where(truth.index < 800, ""))
    store = Store.open(tmp_path / "store", create=True, encoder=tiny_encoder)
    with pytest.raises(InputError, match="is empty"):
        store.train()
    store.ingest(log[:-10])
    store.link()
    before = recommender.evaluate(truth[:-10], store.export()).open_links.f1

    store = Store.open(store.folder)
    store.train(base=tiny_encoder)
    assert store.info().has_model
    assert store.link().weighed == 95
    assert recommender.evaluate(truth[:-10], store.export()).open_links.f1 > before + 0.15
    store.ingest(log)
    assert not store.link().refitted
    assert store.history().query("link_status == 'linked'")["reason"].str.contains("reranker").all()
