import shutil
from functools import partialmethod

import pytest
from playwright.sync_api import expect

from recommender import Store
from tests.ui.app.driving import Server, open_tab, press, upload

pytestmark = pytest.mark.slow


def test_learning_can_train_a_model_which_a_back_fill_may_then_choose(
    browse, server, tiny_encoder, sample, tmp_path, monkeypatch
):
    monkeypatch.setattr(Store, "train", partialmethod(Store.train, base=tiny_encoder))
    own = Server(shutil.copytree(server.folder, tmp_path / "store"), models=[tmp_path / "vanished"]).start()
    try:
        page = browse(own.url, {"username": "engineer", "password": server.secrets["engineer"]})
        open_tab(page, "Review")
        page.get_by_label("Training").select_option("5")
        press(page, "Learn from my decisions")
        expect(page.locator("#learning .notice")).to_contain_text("PR-CDLM learnt from")
        assert own.store.model

        open_tab(page, "Back-fill")
        upload(page, "log.csv", sample.head(30).to_csv(index=False).encode())
        page.get_by_label("Trained model").select_option("vanished")
        press(page, "Link")
        expect(page.locator("#backfill-setup [role=alert]")).to_contain_text("vanished is no folder")
        page.get_by_label("Trained model").select_option("the store's own")
        press(page, "Link")
        expect(page.locator(".links")).to_be_visible()
    finally:
        own.stop()
