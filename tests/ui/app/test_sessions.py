import re
import time

import pytest

from recommender import InputError
from tests.ui import catalogues
from tests.ui.app.driving import wait_until
from ui.app.drafts import READING, parse_threshold
from ui.app.jobs import Job
from ui.app.sessions import IDLE_SECONDS, KEPT_RESULTS, Sessions


def endless(progress):
    while True:
        progress("fit", 0, 1)
        time.sleep(0.01)


def test_files_outlast_a_sleeping_tablet_but_not_a_shift():
    sessions = Sessions()
    folder = sessions.of("", "browser").draft.place()
    sessions.sweep(time.monotonic() + IDLE_SECONDS - 60)
    assert folder.exists()
    sessions.sweep(time.monotonic() + IDLE_SECONDS + 1)
    assert not folder.exists()


def test_logging_out_deletes_the_files_and_ends_the_work():
    sessions = Sessions()
    draft = sessions.of("name", "browser").draft
    folder, draft.linking = draft.place(), Job("linking", endless)
    sessions.end("browser")
    assert not folder.exists()
    wait_until(lambda: draft.linking.state == "cancelled")


def test_the_next_login_in_a_browser_has_a_session_of_its_own():
    sessions = Sessions()
    assert sessions.of("early", "browser") is not sessions.of("late", "browser")


def test_only_the_latest_results_stay_in_memory():
    sessions = Sessions()
    drafts = [sessions.of("", str(number)).draft for number in range(KEPT_RESULTS + 1)]
    for draft in drafts:
        draft.linking = job = Job("linking", lambda _: "result")
        wait_until(lambda job=job: not job.running)
    sessions.make_room()
    assert [bool(draft.linking) for draft in drafts] == [False, *[True] * KEPT_RESULTS]


def test_a_threshold_may_be_typed_in_any_usual_way():
    assert set(map(parse_threshold, ["0.8", "0,8", ",8", " 80 %", "0,80"])) == {0.8}
    for typed in ("", "8", "-0.1", "nan", "0,8,1"):
        with pytest.raises(InputError, match="no probability"):
            parse_threshold(typed)


def test_every_reading_option_that_a_message_names_has_a_control():
    named = set(re.findall(r"\{profile\.(\w+)", str(catalogues.templates())))
    never_set = {"sheets", "output_encoding"}  # Their messages speak of a value that was given.
    assert named - never_set <= {*READING, "columns", "tenant", "type"}
