import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.ui.app.driving import HOSTILE, answer, choose, open_address, open_page, search, upload
from ui.access import add_credential, remove_credential

pytestmark = pytest.mark.slow

WRITING = ["helped", "discourage", "decide", "undo", "learn", "draw", "answer", "add"]


def log_in(page, name, secret):
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(secret)
    page.keyboard.press("Enter")


def test_markup_in_records_files_and_messages_stays_text(visit):
    page = visit(address="search")
    search(page, "Zeppelin hangar door <script>")
    expect(page.locator(".fix h3").first).to_contain_text(HOSTILE)
    page.get_by_text("Open the case").first.click()
    expect(page.locator(".chain .text")).to_contain_text([HOSTILE, HOSTILE])
    open_page(page, "Review")
    choose(page, "site", "<img src=x>")
    expect(page.locator(".asked")).to_contain_text(HOSTILE)
    open_page(page, "History")
    expect(page.locator(".history")).to_contain_text(HOSTILE)
    expect(page.locator(".lanes")).to_contain_text(HOSTILE)
    open_page(page, "Board")
    expect(page.locator("#fixed")).to_contain_text(HOSTILE)
    open_page(page, "Quality")
    expect(page.locator("#rest")).to_contain_text("learnt about <img src=x>")
    open_page(page, "Back-fill")
    log = pd.DataFrame({"datetime": ["2025-01-02"], "type": "problem", "text": HOSTILE, '"><img src=x>': "1"})
    upload(page, "<img src=x>.csv", log.to_csv(index=False).encode())
    expect(page.locator(".preview")).to_contain_text(HOSTILE)

    open_page(page, "Search")
    helped = page.get_by_text("This helped").first
    helped.evaluate("button => { button.dataset.id = '<img src=x> **gone**'; button.click() }")
    expect(page.locator("#notice")).to_contain_text("There is no solution “<img src=x> **gone**”")
    expect(page.locator("[src=x]")).to_have_count(0)
    assert page.evaluate("window.hacked") is None


def test_a_login_limited_to_one_site_and_to_reading_gets_no_more(browse, server):
    page = browse(server.url)
    assert page.request.put(f"{server.url}files/upload?name=a.csv", data="a").status == 401
    assert page.request.get(f"{server.url}config").status == 401
    page.get_by_role("button", name="DE", exact=True).click()
    expect(page.get_by_role("button", name="Anmelden")).to_be_visible()
    log_in(page, "nord", "wrong")
    expect(page.get_by_text("Der Name oder das Passwort ist falsch.")).to_be_visible()
    log_in(page, "nord", server.secrets["nord"])
    expect(page.get_by_text("nord · nur lesen")).to_be_visible()

    seen = page.content()
    for address in ("search", "review", "timeline?site=riverside", "quality", "decisions", "case?id=470103"):
        open_address(page, address)
        seen += page.content()
        expect(page.locator(", ".join(f"[data-action={action}]" for action in WRITING))).to_have_count(0)
    open_address(page, "case?id=820648")
    expect(page.locator("#main")).to_contain_text("Nicht gefunden")
    seen = seen.replace("site=riverside", "")
    assert "WN-10" in seen
    assert not [foreign for foreign in ("riverside", "RS-", "Zeppelin") if foreign in seen]

    config = page.request.get(f"{server.url}config")
    assert not [word for word in ("werk-nord", "riverside", "WN-") if word in config.text()]
    assert not config.json()["analytics_enabled"]
    assert page.request.get(f"{server.url}gradio_api/info").json()["named_endpoints"] == {}
    assert page.request.get(f"{server.url}favicon.ico").ok
    assert page.request.post(f"{server.url}gradio_api/upload").status == 404
    page.get_by_text("Abmelden").click()
    expect(page.locator("input[type=password]")).to_be_visible()


def test_a_click_after_a_restart_has_ended_the_login_says_that_it_was_not_stored(own, browse):
    secret = add_credential(own.folder, "anna")
    page = browse(own.url, "review", {"username": "anna", "password": secret})
    own.restart()
    answer(page, "1")
    expect(page.get_by_text("your last click was not stored")).to_be_visible()
    log_in(page, "anna", secret)
    expect(page.locator(".asked")).to_be_visible()
    assert own.store.decisions().empty


def test_a_removed_credential_ends_the_page_that_is_open(visit, server):
    server.secrets["leaver"] = add_credential(server.folder, "leaver")
    page = visit("leaver", "search")
    remove_credential(server.folder, "leaver")
    search(page, "pump seal leaking")
    expect(page.locator("input[type=password]")).to_be_visible()
    expect(page.locator(".fix")).to_have_count(0)


def test_the_next_login_in_a_tab_does_not_see_the_last_query(visit, server):
    page = visit(address="search")
    search(page, "Zeppelin hangar")
    expect(page.locator(".fix").first).to_be_visible()
    page.get_by_text("Log out").click()
    log_in(page, "engineer", server.secrets["engineer"])
    open_page(page, "Search")
    expect(page.locator(".examples")).to_be_visible()
    assert page.locator("#query input").input_value() == ""
    assert "Zeppelin" not in page.evaluate("JSON.stringify(sessionStorage)")
