import pytest
from playwright.sync_api import expect

from tests.ui.app.driving import choose, open_tab, press
from ui.app.controls import ROWS
from ui.app.timeline import PLOTTED

pytestmark = pytest.mark.slow


def test_the_timeline_is_bounded_and_narrows_to_a_funcloc(visit):
    page = visit()
    open_tab(page, "Timeline")
    expect(page.locator(".history td.place")).to_have_count(ROWS)
    expect(page.locator(".lanes .problem")).to_have_count(PLOTTED)
    press(page, "Next")
    expect(page.locator("#timeline .pager")).to_contain_text("16–30 of ")

    choose(page, "timeline-site", "riverside")
    expect(page.locator("#timeline")).not_to_contain_text("werk-nord")
    page.locator("[data-table=recurring]").click()
    expect(page.get_by_text("Soon after a fix")).to_be_visible()
    press(page, "RS-400-BG420")
    expect(page.locator("#timeline-funcloc input")).to_have_value("RS-400-BG420")
    expect(page.locator(".history .id")).to_have_text(["820704", "820578", "820415"])
    expect(page.locator(".lanes .tie")).to_have_count(3)
    expect(page.locator(".history tr").last).to_contain_text("changed the worn suction cups")
    expect(page.locator(".history tr").last.locator(".kind")).to_have_text("Repair")

    page.locator("#timeline-funcloc input").fill("rs-400")
    page.keyboard.press("Tab")
    expect(page.locator(".history")).to_contain_text("RS-400-BG420")
    expect(page.locator("#timeline h2")).to_contain_text("rs-400")
