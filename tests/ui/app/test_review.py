import pytest
from playwright.sync_api import expect

from tests.ui.app.driving import answer, choose, expect_figure, open_page, press

pytestmark = pytest.mark.slow


def test_decisions_by_keyboard_are_listed_and_can_be_taken_back_after_a_restart(own, browse):
    page = browse(own.url, "review")
    asked, candidates = page.locator(".asked .id"), page.locator(".candidate .id")
    expect(page.locator(".candidate").first.locator("dt")).to_have_text(["Time", "Location", "Text", "Reranker"])
    page.locator("#site input").press("n")
    page.keyboard.press("Escape")
    page.locator(".tally").click()
    skipped = asked.inner_text()
    answer(page, "s")
    expect(page.locator("#notice")).to_contain_text(f"Skipped {skipped}")
    assert own.store.decisions().empty

    solution, problem = asked.inner_text(), candidates.nth(1).inner_text()
    answer(page, "2")
    expect_figure(page, "decided", 1)
    regretted = asked.inner_text()
    answer(page, "n")
    expect_figure(page, "decided", 2)
    answer(page, "u")
    expect(asked).to_have_text(regretted)

    own.restart()
    answer(page, "r")
    expect_figure(page, "decided", 2)
    own.store.mark("820674", "discouraged")
    open_page(page, "Decisions")
    expect(page.locator(".decisions td b")).to_have_count(3)
    for label in ("Do not recommend", "Role: Routine"):
        page.locator(".decisions tr", has_text=label).get_by_text("Take back").click()
        expect(page.locator(".decisions")).not_to_contain_text(label)
    assert own.store.decisions()[["record_id", "problem_ids"]].to_numpy().tolist() == [[solution, [problem]]]
    assert own.store.marks().empty

    open_page(page, "Review")
    press(page, "Learn from my decisions")
    expect(page.locator("#learning .notice")).to_contain_text("links that people's decisions added: 1.")
    expect(page.locator("#learning")).not_to_contain_text("accepted by a person")


def test_two_reviewers_get_different_questions_and_a_late_answer_is_not_stored(own, browse):
    first, second = (browse(own.url, "review") for _ in range(2))
    ours, theirs = (page.locator(".asked .id").inner_text() for page in (first, second))
    assert ours != theirs
    own.store.decide(ours, "routine")
    answer(first, "1")
    expect(first.locator("#notice")).to_contain_text("meanwhile, so this was not stored")
    assert first.locator(".asked .id").inner_text() not in (ours, theirs)
    assert own.store.decisions()["verdict"].tolist() == ["routine"]


def test_a_double_click_answers_one_question(own, browse):
    page = browse(own.url, "review")
    page.locator(".candidate button").first.dblclick()
    expect_figure(page, "decided", 1)
    # The second press comes the moment that the next question is drawn.
    page.evaluate(
        """() => new MutationObserver((_, observer) => {
            observer.disconnect();
            document.querySelector(".candidate button").click();
        }).observe(document.querySelector(".tally"), { subtree: true, characterData: true, childList: true })"""
    )
    answer(page, "1")
    expect_figure(page, "decided", 2)
    answer(page, "s")
    expect(page.locator("#notice")).to_contain_text("Skipped")
    assert len(own.store.decisions()) == 2


def test_a_click_without_a_connection_says_so_in_german_and_the_page_goes_on(own, browse):
    page = browse(own.url, "review", locale="de-DE")
    page.context.set_offline(True)
    answer(page, "1")
    unsent = page.get_by_text("Ihr letzter Klick blieb ohne Antwort")
    expect(unsent).to_be_visible()
    expect(page.get_by_text("Der Server ist nicht erreichbar")).to_be_visible()
    expect(page.get_by_text("Connection")).to_be_hidden()
    page.context.set_offline(False)
    expect(page.get_by_text("Der Server ist nicht erreichbar")).to_be_hidden()
    expect(unsent).to_be_visible()
    assert own.store.decisions().empty
    answer(page, "1")
    expect_figure(page, "decided", 1)
    expect(unsent).to_be_hidden()


def test_audits_are_kept_by_site_and_a_wrong_link_returns_to_review(own, browse):
    page = browse(own.url, "quality")
    expect(page.locator("#held-out [data-figure=f1]")).to_be_visible()
    choose(page, "site", "riverside")
    expect(page.locator("#rest")).not_to_contain_text("werk-nord")
    expect(page.locator("#rest")).to_contain_text("What the model has learnt about riverside")
    page.get_by_label("Size of the sample").select_option("30")
    press(page, "Draw a sample")
    expect(page.locator(".blind")).to_be_visible()
    assert "inferred" not in page.locator(".blind").inner_text()
    for key, answered in zip("ynsuun", [1, 2, 3, 2, 1, 2], strict=True):
        answer(page, key)
        expect(page.locator("[data-figure=answered]")).to_have_text(f"{answered} of 30 answered")
    audit = own.store.audit()
    assert [item.answer for item in audit.items[:3]] == ["right", "wrong", None]

    other = browse(own.url, "quality")
    expect(other.locator("#audit h2")).to_contain_text("Covers riverside")
    expect(other.locator("#audit")).to_contain_text("says nothing about werk-nord")
    expect(other.locator(".blind .id").last).to_have_text(audit.items[3].solution.record_id)
    own.store.answer_audit(audit.audit_id, {audit.items[3].item_id: "unsure"})
    answer(other, "y")
    expect(other.locator("#notice")).to_contain_text("Somebody has answered this meanwhile")
    choose(other, "site", "werk-nord")
    press(other, "Draw a sample")
    expect(other.locator("#audit h2")).to_contain_text("Covers werk-nord")
    choose(other, "site", "All sites")
    other.get_by_role("link", name="Covers riverside").click()
    expect_figure(other, "wrong", 1)

    open_page(page, "Review")
    expect(page.locator(".asked .id")).to_have_text(audit.items[1].solution.record_id)
    expect(page.locator(".asked")).to_contain_text("An audit found this solution's link wrong")
