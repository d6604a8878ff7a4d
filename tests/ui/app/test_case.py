import pytest
from playwright.sync_api import expect

from tests.ui.app.driving import open_address, open_page, press, search

pytestmark = pytest.mark.slow


def step(page, record_id):
    return page.locator(f".chain [data-record='{record_id}']")


def find(page, text):
    page.locator("[name=find]").fill(text)
    page.locator("[name=find]").press("Enter")


def test_a_wrong_link_that_is_seen_in_search_is_corrected_on_its_case(own, browse):
    page = browse(own.url)
    open_page(page, "Search")
    search(page, "Reflux pump P-320 seal spraying")
    page.locator(".fix", has_text="Mech seal replaced on p-320").locator(".past").click()
    expect(page.locator(".chain .id")).to_have_text(["820648", "820649", "820674"])
    expect(page.locator(".chain .kind")).to_have_text(["Problem", "Stopgap", "Repair"])
    expect(step(page, "820649")).to_contain_text("same location; 24 min later")
    page = browse(own.url, page.url.partition("#")[2])
    expect(page.locator("[data-state]")).to_have_text("fixed")

    step(page, "820649").get_by_label("Change role").select_option("checked")
    expect(step(page, "820649").locator(".kind")).to_have_text("Checked")
    step(page, "820674").get_by_text("Move").click()
    find(page, "bagger dropping")
    expect(page.locator(".option").first).to_contain_text("Bagger dropping")
    find(page, "820415")
    expect(page.locator(".option .id").first).to_have_text("820415")
    press(page, "Move here")
    expect(page.locator(".chain .id").first).to_have_text("820415")
    expect(step(page, "820674")).to_contain_text("accepted by a person")
    expect(page.locator("#related .id")).to_contain_text(["820578"])
    assert own.store.chain("820674")["record_id"][0] == "820415"

    open_address(page, "case?id=820648")
    expect(page.locator("[data-state]")).to_have_text("open")
    press(page, "Close as fixed")
    expect(page.locator("[data-state]")).to_have_text("fixed")
    press(page, "Reopen")
    expect(page.locator("[data-state]")).to_have_text("open")
    step(page, "820649").get_by_text("Routine work").click()
    expect(page.locator(".chain .id")).to_have_text(["820648"])
    assert own.store.history().set_index("record_id")["role"]["820649"] == "routine"

    step(page, "820648").get_by_text("Merge with").click()
    find(page, "820704")
    expect(page.locator(".option .id").first).to_have_text("820704")
    press(page, "Merge")
    expect(step(page, "820704")).to_contain_text("reported again")
    press(page, "Split off")
    expect(page.locator(".chain .id")).to_have_text(["820648"])
    open_address(page, "case?id=nothing")
    expect(page.locator("#main [role=alert]")).to_contain_text("There is no record “nothing”")


def test_the_second_of_two_corrections_of_one_step_is_refused_and_shown_the_first(own, browse):
    first, second = (browse(own.url, "case?id=820648") for _ in range(2))
    step(first, "820649").get_by_label("Change role").select_option("checked")
    expect(first.locator("#notice")).to_contain_text("Stored for 820649")
    step(second, "820649").get_by_text("Routine work").click()
    expect(second.locator("#notice")).to_contain_text("Somebody has decided on “820649” meanwhile")
    expect(step(second, "820649").locator(".kind")).to_have_text("Checked")
    assert own.store.decisions()["verdict"].tolist() == ["checked"]
