import pandas as pd
import pytest

import recommender
from recommender import InputError, NotFoundError, Store
from tests.builders import log_of

pytestmark = pytest.mark.slow


def agreement(ours, theirs):
    return len(ours.items() & theirs.items()) / len(ours.keys() | theirs.keys())


def changed(store, since=None):
    return set(store.changes(since)[["change", "solution_id", "problem_id"]].itertuples(index=False, name=None))


def test_a_store_links_as_a_file_does(linked, planted, links):
    frame = recommender.link(planted[:-20].drop(columns="chain_id"), rerank="never").frame.query("linked_to != ''")
    assert agreement(links(linked), {row.record_id: (row.linked_to, "linked") for row in frame.itertuples()}) > 0.98


def test_a_run_weighs_only_what_is_new_and_finds_its_links(linked, last_shift, links):
    assert not linked.link().ran
    linked.ingest(last_shift)
    new = last_shift["record_id"][last_shift["type"] == "solution"]
    assert set(linked.history().set_index("record_id")["reason"][new]) == {"waits for the next run"}
    run, found = linked.link(), links(linked)
    assert (run.number, run.refitted) == (2, False)
    assert len(new) <= run.weighed <= len(new) + 5
    assert sum(found.get(name) == (f"p{name[1:-2]}", "linked") for name in new) >= len(new) - 1


def test_small_runs_end_with_the_confidences_of_one_run_over_all(linked, last_shift):
    for start in range(0, len(last_shift), 4):
        linked.ingest(last_shift[start : start + 4])
        assert not linked.link().refitted
    stepwise = linked.history()
    assert linked.link(rerank="never").weighed == (stepwise["type"] == "solution").sum()
    at_once = linked.history()
    assert stepwise["linked_to"].equals(at_once["linked_to"])
    assert (stepwise["confidence"] - at_once["confidence"]).abs().max() < 0.05


def test_the_evidence_is_learnt_afresh_once_a_tenth_is_new(store, planted):
    refits = []
    for end in (200, 210, 240):
        store.ingest(planted[:end])
        refits.append(store.link().refitted)
    assert refits == [True, False, True]
    assert len(list(store.folder.glob("evidence-*"))) == 1


@pytest.mark.parametrize(("delay", "text"), [(2, "new impeller in XK-77"), (1500, "zu Meldung 470011: done")])
def test_a_late_problem_gets_its_solution_however_old_that_is(linked, links, delay, text):
    place = {"funcloc": "Z9-X"}
    linked.ingest(log_of(("fix", 500 + delay, "solution", text, place)))
    linked.link()
    linked.ingest(log_of(("470011", 500, "problem", "impeller of XK-77 broken", place)))
    run = linked.link()
    assert links(linked)["fix"] == ("470011", "linked")
    assert ("added", "fix", "470011") in changed(linked)
    assert not run.refitted


def test_a_new_rival_can_take_an_old_link_away_without_weighing_it_again(linked, links):
    solution, (problem, _) = "s100-0", links(linked)["s100-0"]
    before = linked.history().set_index("record_id")
    rivals = before.loc[[solution]].assign(record_id="rival", chain_id=before["chain_id"][problem])
    linked.ingest(rivals[["record_id", "datetime", "type", "text", "chain_id"]].reset_index(drop=True))
    assert linked.link().weighed == 0
    assert not linked.history().set_index("record_id")["confidence"][solution] >= before["confidence"][solution]


@pytest.mark.parametrize("edit", [{"type": "information"}, {"datetime": pd.Timestamp("2020-01-01 10:00")}])
@pytest.mark.parametrize("record", ["p100", "s100-0"])
def test_a_link_is_withdrawn_when_either_record_changes_for_it(linked, planted, record, edit):
    linked.ingest(planted[planted["record_id"] == record].drop(columns="chain_id").assign(**edit))
    linked.link()
    assert ("withdrawn", "s100-0", "p100") in changed(linked)


def test_decisions_count_at_once_and_outlive_every_run(linked, links):
    linked.decide("s10-0", "rejected", "p10")
    linked.decide("s20-0", "accepted", "p200")
    for run in (lambda: None, linked.link, lambda: linked.link(refit=True)):
        run()
        assert links(linked).get("s10-0") != ("p10", "linked")
        assert links(linked)["s20-0"] == ("p200", "known")
    assert changed(linked, since=1) >= {("withdrawn", "s10-0", "p10"), ("added", "s20-0", "p200")}


def test_the_last_decision_stands_and_undo_brings_back_the_one_before(linked, links):
    said = [linked.decide("s10-0", *each) for each in (("accepted", "p9"), ("accepted", "p8"), ("rejected", "p8"))]
    linked.link()
    assert links(linked)["s10-0"] == ("p10", "linked")
    for decision, expected in zip(said[::-1], [("p8", "known"), ("p9", "known"), ("p10", "linked")], strict=True):
        linked.undo(decision)
        linked.link()
        assert links(linked)["s10-0"] == expected
    assert not any(solution == "s10-0" for _, solution, _ in changed(linked, since=1))


def test_a_decision_that_comes_during_a_run_is_kept_for_the_next(linked, links):
    waiting = [("s10-0", "rejected", "p10")]
    linked.link(refit=True, progress=lambda *_: waiting and linked.decide(*waiting.pop()))
    assert links(linked).get("s10-0") != ("p10", "linked")
    assert linked.link().withdrawn == 1


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("p1", "accepted", "p1"), InputError),
        (("p1", "repair"), NotFoundError),
        (("s1-0", "accepted", "s2-0"), NotFoundError),
        (("s1-0", "accepted", ["p1", "p2"]), InputError),
        (("s1-0", "rejected", []), InputError),
        (("s1-0", "maybe", "p1"), InputError),
    ],
)
def test_a_decision_that_makes_no_sense_is_refused(linked, arguments, error):
    with pytest.raises(error):
        linked.decide(*arguments)
    assert linked.info().tenants[0].decisions == 0


@pytest.mark.parametrize("chain", [lambda ids: ids, lambda ids: "LB-" + ids.str[-6:]])
def test_a_link_that_returns_from_the_logbook_is_still_a_guess(linked, links, chain):
    before, table = links(linked), linked.export()
    logbook = table[["record_id", "datetime", "type", "text", "funcloc"]].assign(chain_id=chain(table["chain_id"]))
    logbook.loc[logbook["record_id"] == "s20-0", "chain_id"] = logbook.set_index("record_id")["chain_id"]["p19"]
    for kind in ("solution", "problem", "solution"):
        linked.ingest(logbook[logbook["type"] == kind])
    assert links(linked) == before | {"s20-0": ("p19", "known")}
    assert linked.ingest(logbook).updated == 0


def test_an_export_carries_decisions_into_another_store_once(linked, links, tmp_path):
    linked.decide("s10-0", "rejected", ["p10", "p9"])
    linked.decide("s20-0", "accepted", "p19")
    table, other = linked.export(), Store.open(tmp_path / "other", create=True)
    assert linked.ingest(table).updated == 0
    assert other.ingest(table).decisions == 3
    assert links(other) == {"s20-0": ("p19", "known")}
    other.decide("s20-0", "accepted", "p20")
    assert other.ingest(table).decisions == 0
    assert links(other) == {"s20-0": ("p20", "known")}


def test_settings_are_kept_for_later_runs(linked, last_shift):
    assert linked.link(threshold=0.99).withdrawn > 0
    linked.ingest(last_shift)
    linked.link()
    assert linked.history().query("link_status == 'linked'")["confidence"].min() >= 0.99


def test_a_store_of_solutions_alone_waits_for_its_problems(store, links):
    store.ingest(log_of(("s", 1, "solution", "seal replaced", {"funcloc": "A-1"})))
    assert store.link().added == 0
    assert not store.link().ran
    store.ingest(log_of(("p", 0, "problem", "seal leaks", {"funcloc": "A-1"})))
    store.link()
    assert links(store) == {"s": ("p", "linked")}
    assert store.chain("s")["record_id"].tolist() == ["p", "s"]


def test_a_tenant_that_the_evidence_has_not_seen_is_linked_too(linked, links):
    more = {"tenant_id": "new", "funcloc": "A-1"}
    linked.ingest(log_of(("p", 0, "problem", "seal leaks", more), ("s", 1, "solution", "seal replaced", more)))
    assert not linked.link().refitted
    assert links(linked)["s"] == ("p", "linked")


def test_a_limited_view_starts_no_run_for_the_news_of_others(linked, last_shift):
    linked.ingest(last_shift)
    assert not linked.limited_to(["other"]).link().ran
    assert linked.link().ran


PAIR = log_of(("p", 0, "problem", "seal leaks"), ("s", 1, "solution", "seal replaced"), ("t", 2, "solution", "tested"))


def test_accepting_what_the_logbook_says_takes_nothing_from_it(store, links):
    store.ingest(PAIR.assign(chain_id="C"))
    decision = store.decide("s", "accepted", "p")
    assert store.link().added == 0
    assert store.ingest(PAIR.assign(chain_id="C")).updated == 0
    store.undo(decision)
    assert links(store)["s"] == ("p", "known")


def test_an_undone_decision_does_not_return_through_an_export(store, links):
    store.ingest(PAIR[:2])
    decision = store.decide("s", "accepted", "p")
    logbook = store.export()[[*PAIR.columns, "chain_id"]]
    store.undo(decision)
    store.ingest(logbook)
    assert links(store) == {}


def test_a_solution_that_went_along_with_an_accepted_one_is_no_decision(store, links):
    store.ingest(PAIR.assign(chain_id=["", "C", "C"]))
    decision = store.decide("s", "accepted", "p")
    assert store.ingest(store.export()).decisions == 0
    store.undo(decision)
    assert links(store) == {}


def test_changes_name_records_as_the_logbook_does_and_show_their_own_texts(store):
    for row in (0, 1):
        store.ingest(PAIR[row : row + 1].assign(record_id="1"))
    store.link()
    change = store.changes().iloc[0]
    assert change[["solution_id", "problem_id", "solution", "problem"]].tolist() == ["1", "1", *PAIR["text"][1::-1]]
