import shutil

import pandas as pd
import pytest

import recommender
from recommender import InputError, NotFoundError, Store
from tests.builders import log_of

pytestmark = pytest.mark.slow

PUMP, DOOR = {"funcloc": "A-P1"}, {"funcloc": "B-T2"}
LIFE = log_of(
    ("leak", 0, "problem", "P-101A GLRD tropft stark", PUMP),
    ("check", 2, "solution", "Angeschaut, Ursache ist die Gleitringdichtung, noch nichts gemacht", PUMP),
    ("stopgap", 4, "solution", "Vorerst auf Reservepumpe umgeschaltet, P-101A abgeschiebert", PUMP),
    ("round", 20, "solution", "Wöchentliche Schmierung laut Plan", PUMP),
    ("order", 30, "solution", "Neue GLRD bestellt, Lieferzeit 6 Wochen", PUMP),
    ("fix", 1100, "solution", "GLRD ist gekommen und eingebaut, P-101A läuft wieder", PUMP),
)
TWO = log_of(
    ("leak", 0, "problem", "Pumpe undicht", PUMP),
    ("seal", 2, "solution", "Dichtung der Pumpe war defekt, getauscht", PUMP),
    ("door", 30, "problem", "Rolltor klemmt", DOOR),
    ("draught", 35, "problem", "Es zieht in der Halle", {"funcloc": "C"}),
)


def link(log):
    return recommender.link(log, rerank="never").frame.set_index("record_id", drop=False)


def stored(folder, log):
    store = Store.open(folder, create=True)
    store.ingest(log)
    store.link()
    return store


def listed(store):
    return dict(store.report().open[["record_id", "state"]].to_numpy().tolist())


@pytest.mark.parametrize(
    ("rows", "state"), list(enumerate(["open", "open", "stopgap", "stopgap", "waiting", "fixed"], 1))
)
def test_a_problem_goes_through_its_states(rows, state):
    assert link(LIFE[:rows])["state"].tolist() == [state] + [""] * (rows - 1)


def test_routine_work_stays_apart_and_a_late_fix_is_found():
    frame = link(LIFE)
    assert frame["role"].tolist() == ["", "checked", "temporary", "routine", "waiting", "repair"]
    assert frame["linked_to"].tolist() == ["", "leak", "leak", "", "leak", "leak"]
    assert frame.loc["round", ["link_status", "reason"]].tolist() == ["unlinked", "routine work"]


def test_a_doubtful_fix_leaves_its_problem_listed_for_review(tmp_path):
    store = stored(tmp_path, TWO)
    assert "leak" not in listed(store)
    store.link(threshold=1)
    assert store.report().open.set_index("record_id")["to_review"].to_dict() == {
        "leak": True,
        "door": False,
        "draught": False,
    }


def test_a_solution_fixes_every_problem_that_it_closes_by_id_or_by_a_number_in_its_text():
    log = log_of(
        ("4711", 0, "problem", "Pumpe undicht", PUMP),
        ("4712", 1, "problem", "Rolltor klemmt", DOOR),
        ("lamp", 1, "problem", "Lampe dunkel, Meldung 10048211", {"funcloc": "C"}),
        ("other", 1, "problem", "Lüfter laut", {"funcloc": "D"}),
        ("s", 3, "solution", "Dichtung getauscht, behebt auch 4712 und 10048211", PUMP | {"chain_id": "a"}),
    )
    log.loc[0, "chain_id"] = "a"
    assert link(log)["state"].tolist() == ["fixed", "fixed", "fixed", "open", ""]


def test_a_fault_that_came_back_in_its_old_chain_is_open():
    log = pd.concat([TWO[:2], log_of(("again", 500, "problem", "Pumpe wieder undicht", PUMP))]).assign(chain_id="a")
    assert link(log)["state"].tolist() == ["fixed", "", "open"]


EDITS = {
    "a role": ("seal", {"role": " Temporary"}, "temporary", (), {"leak": "stopgap", "door": "open", "draught": "open"}),
    "routine": ("seal", {"role": "routine"}, "routine", (), {"leak": "open", "door": "open", "draught": "open"}),
    "no problem": (
        "seal",
        {"link_status": "no_problem"},
        "no_problem",
        (),
        {"leak": "open", "door": "open", "draught": "open"},
    ),
    "closed": ("door", {"state": "fixed"}, "fixed", (), {"draught": "open"}),
    "open again": ("leak", {"state": "open"}, "open", (), {"leak": "open", "door": "open", "draught": "open"}),
    "one event": ("draught", {"link_status": "accepted", "linked_to": "door"}, "accepted", "door", {"door": "open"}),
}


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("two"), TWO)


@pytest.fixture(scope="module")
def two_linked():
    return link(TWO)


@pytest.mark.parametrize("name", EDITS)
def test_a_decision_counts_alike_in_a_file_and_in_a_store_and_outlasts_the_next_run(name, two, two_linked, tmp_path):
    record, cells, verdict, problem, expected = EDITS[name]
    corrected = edited(two_linked.copy(), record, **cells)
    once = link(corrected)
    pd.testing.assert_frame_equal(link(once.reset_index(drop=True)), once)

    store, imported = (Store.open(shutil.copytree(two.folder, tmp_path / name)) for name in ("decided", "imported"))
    before, decision = listed(store), store.decide(record, verdict, problem)
    assert listed(store) == expected
    assert imported.ingest(corrected).decisions == 1
    for each in (store, imported, stored(tmp_path / "exported", store.export())):
        each.link(refit=True)
        assert listed(each) == expected
        columns = ["link_status", "linked_to", "role", "state", "inferred"]
        assert each.export()[columns].to_numpy().tolist() == once[columns].to_numpy().tolist()
        assert each.ingest(each.export()).decisions == 0
    store.undo(decision)
    store.link()
    assert listed(store) == before


def test_a_reopened_problem_is_closed_by_a_later_repair(tmp_path):
    store = stored(tmp_path, TWO)
    store.decide("leak", "open")
    store.ingest(log_of(("second", 60, "solution", "Welle getauscht, zu Meldung leak", PUMP)))
    store.link()
    store.decide("second", "accepted", "leak")
    assert "leak" not in listed(store)


def test_two_reports_can_be_told_apart(tmp_path):
    twice = log_of(("a", 0, "problem", "Pumpe undicht", PUMP), ("b", 1, "problem", "Pumpe undicht", PUMP))
    store = stored(tmp_path, twice)
    assert list(listed(store)) == ["a"]
    store.decide("b", "rejected", "a")
    assert list(listed(store)) == ["a", "b"]


def test_a_wrong_word_or_record_is_refused_with_the_remedy(tmp_path):
    store = stored(tmp_path, TWO)
    with pytest.raises(InputError, match="Give a solution the role"):
        link(edited(link(TWO), "seal", role="rutine"))
    with pytest.raises(NotFoundError, match="no problem 'seal'"):
        store.decide("seal", "fixed")
    with pytest.raises(InputError, match="Leave out the problem"):
        store.decide("seal", "routine", "leak")


def test_a_users_own_state_column_is_kept_and_can_be_omitted(tmp_path):
    frame = link(TWO.assign(state="open"))
    assert (set(frame["input_state"]), frame["state"]["leak"]) == ({"open"}, "fixed")
    store = Store.open(tmp_path, create=True)
    store.ingest(TWO.assign(state="secret"), omit=["state"])
    assert "secret" not in store.export().to_csv()


def edited(frame, record, **cells):
    frame = frame.reset_index(drop=True)
    frame.loc[frame["record_id"] == record, list(cells)] = list(cells.values())
    return frame


def test_a_decision_in_a_file_can_be_taken_back_and_overrules_an_earlier_one():
    routine = link(edited(link(TWO), "seal", role="routine"))
    assert link(edited(routine, "seal", role=""))["linked_to"]["seal"] == "leak"
    accepted = link(edited(routine, "seal", link_status="accepted", linked_to="door"))
    assert accepted.loc["seal", ["link_status", "role"]].tolist() == ["known", "repair"]
    assert link(edited(accepted, "seal", role="routine"))["state"]["door"] == "open"


def test_a_state_goes_back_and_forth_through_exports_and_an_old_one_overrules_nothing(tmp_path):
    store = stored(tmp_path, TWO)
    first = edited(store.export(), "door", state="fixed")
    store.ingest(first)
    for state in ("open", "fixed", "waiting"):
        store.ingest(edited(store.export(), "door", state=state))
        assert listed(store).get("door", "fixed") == state
    assert store.ingest(first).decisions == 0


def test_a_decided_state_holds_for_the_event_and_outlasts_an_edit_of_the_old_repair(tmp_path):
    store = stored(tmp_path, TWO)
    store.decide("draught", "accepted", "door")
    store.decide("door", "fixed")
    store.decide("leak", "open")
    store.ingest(TWO.assign(cost=["", "120", "", ""]))
    store.link()
    assert listed(store) == {"leak": "open"}
    store.decide("door", "rejected", "draught")
    assert (list(listed(store)), "accepted" in set(store.export()["link_status"])) == (["leak", "draught"], False)
