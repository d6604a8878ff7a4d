import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.ui.app.driving import HOSTILE, choose, open_tab, press, search, upload
from ui.access import add_credential, remove_credential

pytestmark = pytest.mark.slow

WRITING = ["helped", "discourage", "accept", "none", "undo", "learn", "draw", "answer", "add"]


def test_markup_in_records_files_and_messages_stays_text(visit):
    page = visit()
    search(page, "Zeppelin hangar door <script>")
    expect(page.locator(".fix h3").first).to_contain_text(HOSTILE)
    press(page, "Show chain")
    expect(page.locator(".chain .text")).to_contain_text([HOSTILE, HOSTILE])
    open_tab(page, "Review")
    choose(page, "review-site", "<img src=x>")
    expect(page.locator(".asked")).to_contain_text(HOSTILE)
    open_tab(page, "Timeline")
    expect(page.locator(".history")).to_contain_text(HOSTILE)
    expect(page.locator(".lanes")).to_contain_text(HOSTILE)
    open_tab(page, "Quality")
    expect(page.locator("#habits")).to_contain_text("learnt about <img src=x>")
    open_tab(page, "Back-fill")
    log = pd.DataFrame({"datetime": ["2025-01-02"], "type": "problem", "text": HOSTILE, '"><img src=x>': "1"})
    upload(page, "<img src=x>.csv", log.to_csv(index=False).encode())
    expect(page.locator(".preview")).to_contain_text(HOSTILE)

    open_tab(page, "Search")
    helped = page.get_by_text("This helped").first
    helped.evaluate("button => { button.dataset.id = '<img src=x> **gone**'; button.click() }")
    expect(page.locator(".toast-message-text")).to_contain_text("There is no solution '<img src=x> **gone**'")
    expect(page.locator("[src=x]")).to_have_count(0)
    assert page.evaluate("window.hacked") is None


def test_a_login_limited_to_one_site_and_to_reading_gets_no_more(browse, server):
    page = browse(server.url)
    assert page.request.put(f"{server.url}backfill/files?name=a.csv", data="a").status == 401
    for secret in ("wrong", server.secrets["nord"]):
        page.locator("input[type=text]").fill("nord")
        page.locator("input[type=password]").fill(secret)
        page.get_by_role("button").last.click()
        expect(page.get_by_text("Incorrect credentials" if secret == "wrong" else "nord · read only")).to_be_visible()

    expect(page.locator(".examples")).to_be_visible()
    seen = page.content()
    search(page, "pump seal leaking")
    expect(page.locator(".fix").first).to_be_visible()
    for tab, content in [("Review", ".candidate"), ("Timeline", ".history"), ("Quality", "#habits .shares")]:
        open_tab(page, tab)
        expect(page.locator(content).first).to_be_visible()
    seen += page.content()
    assert "WN-10" in seen
    assert not [foreign for foreign in ("riverside", "RS-", "Zeppelin") if foreign in seen]
    expect(page.locator(", ".join(f"[data-action={action}]" for action in WRITING))).to_have_count(0)

    config = page.request.get(f"{server.url}config")
    assert not [word for word in ("werk-nord", "riverside", "WN-") if word in config.text()]
    assert not config.json()["analytics_enabled"]
    assert page.request.get(f"{server.url}gradio_api/info").json()["named_endpoints"] == {}
    assert page.request.get(f"{server.url}favicon.ico").ok
    assert page.request.post(f"{server.url}gradio_api/upload").status == 404
    page.get_by_text("Log out").click()
    expect(page.locator("input[type=password]")).to_be_visible()


def test_a_removed_credential_ends_the_page_that_is_open(visit, server):
    server.secrets["leaver"] = add_credential(server.folder, "leaver")
    page = visit("leaver")
    remove_credential(server.folder, "leaver")
    search(page, "pump seal leaking")
    expect(page.locator("input[type=password]")).to_be_visible()
    expect(page.locator(".fix")).to_have_count(0)


def test_the_next_login_in_a_tab_does_not_see_the_last_query(visit, server):
    page = visit()
    search(page, "Zeppelin hangar")
    expect(page.locator(".fix").first).to_be_visible()
    page.get_by_text("Log out").click()
    page.locator("input[type=text]").fill("engineer")
    page.locator("input[type=password]").fill(server.secrets["engineer"])
    page.get_by_role("button").last.click()
    expect(page.locator(".examples")).to_be_visible()
    assert page.locator("#query input").input_value() == ""
    assert "Zeppelin" not in page.evaluate("JSON.stringify(sessionStorage)")
