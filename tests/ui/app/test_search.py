import pytest
from playwright.sync_api import expect

from tests.ui.app.driving import choose, open_page, press, search

pytestmark = pytest.mark.slow


def test_a_search_shows_fixes_with_their_steps_and_keeps_the_marks(own, browse):
    page, query = browse(own.url, "search"), "Reflux pump P-320 seal spraying"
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
    card.get_by_text("Open the case").click()
    expect(page.locator(".chain")).to_be_visible()
    page.go_back()
    expect(page.locator("#query input")).to_have_value(query)
    assert "Reflux" not in page.url

    def stored():
        return next(fix for fix in own.store.search(query, k=100).results if fix.record_id == "820674")

    card.get_by_text("This helped").click()
    expect(card).to_contain_text("helped once")
    assert stored().helped == 1
    card.get_by_text("Do not recommend").click()
    expect(page.get_by_text("The fix is marked")).to_be_visible()
    assert stored().discouraged
    press(page, "Undo")
    expect(page.get_by_text("Taken back")).to_be_visible()
    assert not stored().discouraged

    own.store.mark("820674", "discouraged")
    search(page, "P-320")
    card.get_by_text("Recommend again").click()
    expect(card.get_by_role("button", name="Do not recommend")).to_be_visible()
    assert not stored().discouraged

    choose(page, "site", "werk-nord")
    expect(page.locator("#main")).not_to_contain_text("riverside")
    choose(page, "period", "Last 7 days")
    expect(page.locator("#main .empty")).to_contain_text("Nothing like this was found")


def test_a_german_tablet_gets_german_and_may_choose_otherwise(visit):
    page = visit(locale="de-DE", color_scheme="dark", viewport={"width": 820, "height": 1100}, has_touch=True)
    open_page(page, "Suchen")
    search(page, "Reflux pump P-320 seal spraying")
    expect(page.locator("#main")).to_contain_text("Einmal, am 24. März 2025")
    expect(page.locator("#query input")).not_to_be_focused()
    assert page.locator("#main button").evaluate_all("all => Math.min(...all.map(each => each.offsetHeight))") >= 44
    search(page, "x" * 10_001)
    expect(page.locator("#main [role=alert]")).to_contain_text("Die Suche hat 10.001 Zeichen")
    search(page, "Reflux pump P-320 seal spraying")

    card = page.locator(".fix").first
    expect(card).to_have_css("background-color", "rgb(25, 32, 42)")
    press(page, "Hell oder dunkel")
    expect(card).to_have_css("background-color", "rgb(255, 255, 255)")
    press(page, "EN")
    expect(page.locator("#main")).to_contain_text("Once, on 24 Mar 2025")
    expect(page.locator("#query input")).to_have_value("Reflux pump P-320 seal spraying")
    assert not page.evaluate("document.body.classList.contains('dark')")
