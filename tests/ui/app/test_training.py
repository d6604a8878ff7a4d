import shutil
from functools import partialmethod

import pytest
from playwright.sync_api import expect

from recommender import Store
from tests.ui.app.driving import Server, open_page, press, upload

pytestmark = pytest.mark.slow


def test_learning_can_train_a_model_which_a_back_fill_may_then_choose(
    browse, server, tiny_encoder, sample, tmp_path, monkeypatch
):
    monkeypatch.setattr(Store, "train", partialmethod(Store.train, base=tiny_encoder))
    own = Server(shutil.copytree(server.folder, tmp_path / "store"), models=[tmp_path / "vanished"]).start()
    try:
        page = browse(own.url, "", {"username": "engineer", "password": server.secrets["engineer"]})
        open_page(page, "Review")
        page.get_by_label("Training").select_option("5")
        press(page, "Learn from my decisions")
        expect(page.locator("#learning .notice")).to_contain_text("PR-CDLM learnt from", timeout=300_000)
        assert own.store.model

        open_page(page, "Back-fill")
        upload(page, "log.csv", sample.head(30).to_csv(index=False).encode())
        page.get_by_label("Trained model").select_option("vanished")
        press(page, "Link")
        expect(page.locator("#main [role=alert]")).to_contain_text("cannot use its store or its model")
        page.get_by_label("Trained model").select_option("the store's own")
        press(page, "Link")
        expect(page.locator(".links")).to_be_visible()
    finally:
        own.stop()


def test_too_few_links_to_train_on_are_said_before_anything_starts(browse, sample, tmp_path):
    store = Store.open(tmp_path / "store", create=True)
    store.ingest(sample.head(40))
    store.link()
    small = Server(store.folder).start()
    try:
        page = browse(small.url, "review")
        expect(page.locator("#learning")).to_contain_text("Training a model needs 50 known or sure links")
        expect(page.get_by_label("Training")).to_have_count(0)
    finally:
        small.stop()
