import pytest
from playwright.sync_api import expect

from tests.ui.app.driving import choose, open_tab, press, search, wait_until

pytestmark = pytest.mark.slow


def test_a_search_shows_fixes_with_their_chains_and_keeps_the_marks(visit, server):
    page, query = visit(), "Reflux pump P-320 seal spraying"
    example = page.locator(".examples button").first
    text = example.inner_text()
    example.click()
    expect(page.locator(".fix .past").first).to_contain_text(text)
    expect(page.locator("#query input")).to_have_value(text)

    search(page, query)
    card = page.locator(".fix", has=page.locator("h3", has_text="Mech seal replaced on p-320"))
    expect(card.locator(".summary")).to_contain_text("Once, on 24 Mar 2025")
    expect(card.locator(".past mark", has_text="Reflux")).to_be_visible()
    expect(card.locator(".steps .kind")).to_have_text(["Stopgap", "Repair"])
    server.forget_pages()
    card.get_by_text("Show chain").click()
    expect(card.locator(".chain .id")).to_have_text(["820648", "820649", "820674"])
    expect(card.locator(".chain .kind")).to_have_text(["Problem", "Stopgap", "Repair"])

    def stored():
        return next(fix for fix in server.store.search(query, k=100).results if fix.record_id == "820674")

    card.get_by_text("This helped").click()
    expect(card).to_contain_text("helped once")
    assert stored().helped == 1
    card.get_by_text("Do not recommend").click()
    expect(page.get_by_text("The fix is marked")).to_be_visible()
    assert stored().discouraged
    press(page, "Undo")
    expect(page.get_by_text("The fix is marked")).to_be_hidden()
    assert not stored().discouraged

    server.store.mark("820674", "discouraged")
    search(page, "P-320")
    card.get_by_text("Recommend again").click()
    expect(card.get_by_role("button", name="Do not recommend")).to_be_visible()
    assert not stored().discouraged

    choose(page, "search-site", "werk-nord")
    expect(page.locator("#answers")).not_to_contain_text("riverside")
    choose(page, "search-period", "Last 7 days")
    expect(page.locator("#answers .empty")).to_contain_text("Nothing like this was found")


def test_an_event_that_crosses_the_end_of_the_answers_is_answered_too(visit):
    page, held = visit(), []
    page.route("**/queue/data?*", lambda route: held.append(route), times=1)
    # A search opens no stream while that of the page's loading is still open.
    wait_until(lambda: search(page, "Reflux pump P-320 seal spraying") or page.wait_for_timeout(1000) or held)
    answers = held[0].fetch()
    assert "close_stream" in answers.text()
    with page.expect_response("**/queue/join*"):
        open_tab(page, "Back-fill")
    page.wait_for_timeout(200)  # For the page to read that response.
    held[0].fulfill(response=answers)
    expect(page.locator(".drop")).to_be_visible()


def test_a_german_tablet_gets_german_and_may_choose_otherwise(visit):
    page = visit(locale="de-DE", color_scheme="dark", viewport={"width": 820, "height": 1100}, has_touch=True)
    expect(page.get_by_role("tab")).to_have_text(["Suchen", "Verknüpfen", "Prüfen", "Verlauf", "Qualität"])
    page.context.set_offline(True)
    search(page, "Reflux pump P-320 seal spraying")
    expect(page.get_by_text("Dieses Gerät hat kein Netz")).to_be_visible()
    expect(page.locator("#query input")).not_to_be_focused()
    page.context.set_offline(False)
    expect(page.locator("#answers")).to_contain_text("Einmal, am 24. März 2025")
    press(page, "Vorgang zeigen")
    expect(page.locator(".chain .kind")).to_have_text(["Problem", "Provisorium", "Reparatur"])
    expect(page.locator(".chain")).to_contain_text("gleicher Platz; 24 Min. später")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator(".panel button").evaluate_all("all => Math.min(...all.map(each => each.offsetHeight))") >= 44

    card = page.locator(".fix").first
    expect(card).to_have_css("background-color", "rgb(25, 32, 42)")
    press(page, "Hell oder dunkel")
    expect(card).to_have_css("background-color", "rgb(255, 255, 255)")
    press(page, "EN")
    expect(page.locator("#answers")).to_contain_text("Once, on 24 Mar 2025")
    assert not page.evaluate("document.body.classList.contains('dark')")
