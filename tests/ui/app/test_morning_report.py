import pandas as pd
import pytest
from typer.testing import CliRunner

from recommender import Store
from tests.builders import log_of
from ui.cli import app

pytestmark = pytest.mark.slow


def test_the_morning_report_is_a_page_on_which_text_stays_text(tmp_path, browser):
    store, hostile = Store.open(tmp_path / "store", create=True), "<video src=x onerror=alert(1)> Pumpe tropft"
    store.ingest(log_of(("old", 0, "problem", hostile), ("new", 500, "problem", "=1+1 Tor klemmt")))
    for name in ("morning.html", "morning.xlsx"):
        arguments = ["--store", store.folder, "-o", tmp_path / name, "--language", "de", "--since", "2024-03-20"]
        CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)
    page = browser.new_page()
    page.goto((tmp_path / "morning.html").as_uri())
    assert page.locator("h2").all_inner_texts()[:3] == ["Neu 1", "Behoben 0", "Unerledigt 2"]
    assert hostile in page.inner_text("body")
    assert (page.locator("video").count(), page.locator("svg").count()) == (0, 2)
    sheets = pd.read_excel(tmp_path / "morning.xlsx", sheet_name=None, engine="calamine")
    assert sheets["Unerledigt"][["Status", "Alter in Tagen", "Problem"]].to_numpy().tolist() == [
        ["offen", 0, "=1+1 Tor klemmt"],
        ["offen", 20, hostile],
    ]
