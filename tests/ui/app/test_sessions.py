import time

from tests.ui.app.driving import wait_until
from ui.app.sessions import GRACE_SECONDS, IDLE_SECONDS, Job, Sessions


def endless(progress):
    while True:
        progress("fit", 0, 1)
        time.sleep(0.01)


def test_files_and_work_end_soon_after_the_last_page_and_not_before():
    sessions, owner = Sessions(), ("name", "browser")
    sessions.of(owner, "first page")
    draft = sessions.of(owner, "second page").draft
    folder, draft.linking = draft.place(), Job("linking", endless)

    sessions.leave("first page")
    sessions.sweep(time.monotonic() + GRACE_SECONDS + 1)
    sessions.leave("second page")
    sessions.sweep(time.monotonic())
    assert folder.exists()
    sessions.sweep(time.monotonic() + GRACE_SECONDS + 1)
    assert not folder.exists()
    wait_until(lambda: draft.linking.state == "cancelled")


def test_a_page_that_is_left_open_keeps_its_files_for_a_shift():
    sessions = Sessions()
    folder = sessions.of(("", "browser"), "page").draft.place()
    sessions.sweep(time.monotonic() + IDLE_SECONDS + 1)
    assert not folder.exists()


def test_the_next_login_in_a_browser_has_a_desk_of_its_own():
    sessions = Sessions()
    assert sessions.of(("early", "browser")) is not sessions.of(("late", "browser"))
