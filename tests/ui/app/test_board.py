from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from playwright.sync_api import expect

from recommender.sync.run import locked_status
from recommender.sync.status import SourceStatus
from tests.ui.app.driving import choose, download, expect_figure, open_address, open_page, press
from ui.app.context import ROWS
from ui.app.pages import board
from ui.app.pages.timeline import PLOTTED

pytestmark = pytest.mark.slow


def test_the_board_comes_first_follows_the_store_and_downloads_what_it_shows(own, browse, monkeypatch):
    monkeypatch.setattr(board, "REFRESH_SECONDS", 0.5)
    page = browse(own.url)
    expect_figure(page, "new", len(own.store.report().new))
    choose(page, "site", "werk-nord")
    report = own.store.report(tenant="werk-nord")
    expect(page.locator("#open h2")).to_have_text(f"Unresolved {len(report.open)}")
    expect(page.locator(".chart:visible")).to_contain_text("Problems per week")

    text, time = "Kran in Halle 7 bleibt stehen", report.as_of + pd.Timedelta(minutes=5)
    own.store.ingest(pd.DataFrame([{"tenant_id": "werk-nord", "datetime": time, "type": "problem", "text": text}]))
    expect(page.locator("#new")).to_contain_text(text)
    sheets = pd.read_excel(download(page, "Download Excel").path(), None, engine="calamine")
    assert len(sheets["Unresolved"]) == len(report.open) + 1
    printed = download(page, "Download to print").path().read_text(encoding="utf-8")
    assert (text in printed, "riverside" in printed) == (True, False)
    page.locator("#new tr", has_text=text).locator(".step").click()
    expect(page.locator(".case .title")).to_have_text(text)


def test_a_history_takes_a_tag_and_its_points_open_their_cases(own, browse):
    note = "P-101A: Hersteller rät zu anderer Dichtung. " + "Siehe Schreiben. " * 40 + "Ende."
    own.store.ingest(pd.DataFrame([{"tenant_id": "werk-nord", "datetime": "2025-03-20", "type": "info", "text": note}]))
    page = browse(own.url, "timeline")
    expect(page.locator(".history td.place")).to_have_count(ROWS)
    expect(page.locator(".lanes .problem")).to_have_count(PLOTTED)
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("16–30 of ")

    page.locator("#funcloc input").fill("P-101A")
    page.keyboard.press("Enter")
    expect(page.locator("#main h2")).to_contain_text("P-101A")
    expect(page.locator(".history")).to_contain_text("Gleitringdichtung tropft")
    page.locator("[data-table=information]").click()
    expect(page.locator(".history")).to_contain_text(note)

    open_address(page, "timeline?funcloc=RS-400-BG420")
    expect(page.locator(".history .id")).to_have_text(["820704", "820578", "820415"])
    page.locator(".lanes .problem").last.dispatch_event("click")
    expect(page.locator(".chain .id").first).to_have_text("820415")


def test_a_phone_shows_every_page_in_readable_columns_and_the_next_question_in_view(own, browse):
    page = browse(own.url, viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True, locale="de-DE")
    open_page(page, "Prüfen")
    asked = page.locator(".asked .id").inner_text()
    page.locator(".candidate button").last.click()
    expect(page.locator(".asked .id")).not_to_have_text(asked)
    expect(page.locator(".asked h3")).to_be_in_viewport(ratio=1)
    for address in ("board", "timeline", "decisions", "review", "case?id=820648&move=820674", "quality"):
        open_address(page, address)
        widths = page.locator("#main .text:visible").evaluate_all("all => all.map(each => each.offsetWidth)")
        assert min(widths, default=360) > 200, address
        assert page.evaluate("document.documentElement.scrollWidth <= 360"), address


def test_eight_tabs_of_one_browser_all_answer(own, browse):
    first = browse(own.url, "review")
    for _ in range(7):
        first.context.new_page().goto(f"{own.url}#decisions")
    expect(first.context.pages[-1].locator("#main .empty")).to_be_visible()
    first.bring_to_front()
    press(first, "Skip S")
    expect(first.locator("#notice")).to_contain_text("Skipped")


def test_the_box_finds_the_problem_that_an_entry_answers(visit, server):
    page, problem = visit(), server.store.report().open.iloc[0]
    page.locator("#draft input").fill(f"behoben: {problem['text']}")
    page.locator("#draft input").press("Enter")
    expect(page.locator("#draft a.opener").first).to_have_text(problem["text"])


def test_the_board_says_when_data_arrived_and_which_source_fails(own, browse):
    long_ago = datetime(2025, 3, 1, 12, tzinfo=UTC)
    quiet = SourceStatus(started=long_ago, quiet_after=timedelta(days=1), arrived=long_ago)
    with locked_status(own.store) as status:
        status.sources = {"share": quiet, "logbook": quiet.model_copy(update={"error": "refused"})}
    page = browse(own.url)
    expect(page.locator("#arrived")).to_contain_text("Mar 2025")
    expect(page.locator("#main .notice")).to_contain_text(["Nothing has come from share", "Failing: logbook"])
