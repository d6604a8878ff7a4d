import pytest
from playwright.sync_api import expect

from tests.ui.app.driving import expect_figure, open_tab, press

pytestmark = pytest.mark.slow


def decided(server):
    return sum(tenant.decisions for tenant in server.store.info().tenants)


def test_decisions_by_keyboard_can_be_undone_and_outlive_a_restart(visit, server):
    page, before = visit(), decided(server)
    open_tab(page, "Review")
    asked, candidates = page.locator(".asked .id"), page.locator(".candidate .id")
    expect(page.locator(".candidate").first.locator("dt")).to_have_text(["Time", "Location", "Text", "Reranker"])

    page.locator("#review-site input").press("n")
    page.keyboard.press("Escape")
    page.locator(".asked h3").click()
    skipped = asked.inner_text()
    page.keyboard.press("s")
    expect(page.locator(".tally")).to_contain_text(f"Skipped {skipped}")
    assert decided(server) == before

    solution, problem = asked.inner_text(), candidates.nth(1).inner_text()
    page.keyboard.press("2")
    expect_figure(page, "decided", before + 1)
    regretted = asked.inner_text()
    page.keyboard.press("n")
    expect_figure(page, "decided", before + 2)
    page.keyboard.press("u")
    expect_figure(page, "decided", before + 1)
    expect(asked).to_have_text(regretted)

    server.stop()
    page.keyboard.press("s")
    expect(page.locator(".toast-body")).to_be_visible()
    page.close()
    server.start()
    page = visit()
    open_tab(page, "Review")
    expect_figure(page, "decided", before + 1)
    press(page, "Learn from my decisions")
    expect(page.locator("#learning .notice")).to_contain_text("Solutions weighed anew")
    expect(page.locator(".changes tr", has_text="accepted by a person")).to_have_count(1)
    kept = server.store.history().set_index("record_id")
    assert kept.loc[solution, "link_status"] == "known"
    assert kept.loc[solution, "chain_id"] == kept.loc[problem, "chain_id"]


def test_an_audit_is_blind_and_gives_a_precision(visit, server):
    page = visit()
    open_tab(page, "Quality")
    expect(page.locator("#held-out [data-figure=f1]")).to_be_visible()
    expect(page.locator("#habits")).to_contain_text("What the model has learnt about werk-nord")
    page.get_by_label("Size of the sample").select_option("30")
    press(page, "Draw a sample")
    expect(page.locator(".blind")).to_be_visible()
    assert "inferred" not in page.locator(".blind").inner_text()
    for key, answered in zip("yynsuuy", [1, 2, 3, 4, 3, 2, 3], strict=True):
        page.keyboard.press(key)
        expect(page.locator("[data-figure=answered]")).to_have_text(f"{answered} of 30 answered")
    audit = server.store.audit()
    assert [item.answer for item in audit.items[:4]] == ["right", "right", "right", None]
    expect_figure(page, "right", 3)
    expect(page.locator(".intervals")).to_contain_text(f"({audit.precision.low:.0%} to ")
    server.store.answer_audit(audit.audit_id, {item.item_id: None for item in audit.items[:3]})
