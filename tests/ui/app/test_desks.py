import time

from tests.ui.app.driving import wait_until
from ui.app.desks import GRACE, IDLE, Desks
from ui.app.jobs import Job


def endless(progress):
    while True:
        progress("fit", 0, 1)
        time.sleep(0.01)


def test_files_and_work_end_soon_after_the_last_page_and_not_before():
    desks, owner = Desks(), ("name", "browser")
    desks.of(owner, "first page")
    draft = desks.of(owner, "second page").draft
    folder, draft.linking = draft.place(), Job("linking", endless)

    desks.leave("first page")
    desks.sweep(time.monotonic() + GRACE + 1)
    desks.leave("second page")
    desks.sweep(time.monotonic())
    assert folder.exists()
    desks.sweep(time.monotonic() + GRACE + 1)
    assert not folder.exists()
    wait_until(lambda: draft.linking.state == "cancelled")


def test_a_page_that_is_left_open_keeps_its_files_for_a_shift():
    desks = Desks()
    folder = desks.of(("", "browser"), "page").draft.place()
    desks.sweep(time.monotonic() + IDLE + 1)
    assert not folder.exists()


def test_the_next_login_in_a_browser_has_a_desk_of_its_own():
    desks = Desks()
    assert desks.of(("early", "browser")) is not desks.of(("late", "browser"))
