import numpy as np
import pandas as pd
import pytest

from data.books import VISIBLE, read_book
from recommender import InputError, NotFoundError, Store
from recommender.review.queue import SHOWN, expected_gain
from tests.builders import log_of

EVERY = 1000


def problem_ids(question):
    return [candidate.problem.record_id for candidate in question.candidates]


def keys(questions):
    return [question.key for question in questions.items]


def accept(store, question, problem_id):
    return store.decide(question.solution.record_id, "accepted", problem_id, tenant=question.solution.tenant_id)


def test_an_answer_is_worth_most_where_candidates_tie_and_nothing_where_all_is_certain():
    anything, best = pd.Series([1, 1, 0.5, 0.2, 1, 0]), pd.Series([0.4, 0.6, 0.5, 0.2, 1, 0])
    assert expected_gain(anything, best, 0.4, best >= 0.4).tolist() == pytest.approx([0.6, 0.4, 0.2, 0.12, 0, 0])


def test_the_first_questions_hold_the_mistakes(store, belong):
    def is_mistake(question):
        """A wrong link, or none where a candidate is right."""
        right = [belong(question.solution.record_id, each) for each in problem_ids(question)]
        return not right[0] if question.status == "linked" else any(right)

    wrong = np.array(list(map(is_mistake, store.questions(EVERY).items)))
    assert len(wrong) == 200
    assert wrong[:30].mean() > 1.25 * wrong.mean() > 3 * wrong[-30:].mean()


def test_a_question_agrees_with_the_stored_records_and_links(store):
    history = store.history().set_index(["tenant_id", "record_id"])
    for question in store.questions(EVERY).items[::5]:
        row, best = history.loc[question.key], question.candidates[0]
        problem = history.loc[question.solution.tenant_id, best.problem.record_id]
        probabilities = [candidate.probability for candidate in question.candidates]
        assert (question.solution.text, question.status) == (row["text"], row["link_status"])
        assert (best.problem.text, best.problem.funcloc) == (problem["text"], problem["funcloc"])
        assert best.delay_hours == pytest.approx((row["datetime"] - problem["datetime"]).total_seconds() / 3600)
        assert probabilities == sorted(probabilities, reverse=True)
        assert len(probabilities) <= SHOWN
        if question.status == "linked":
            assert best.problem.record_id == row["linked_to"]
            assert best.probability == pytest.approx(row["confidence"], abs=0.001)


def test_a_decided_solution_leaves_at_once_and_returns_on_undo(store):
    before = store.questions()
    first, second = before.items[:2]
    tenant, solution_id = second.key
    decisions = [
        accept(store, first, problem_ids(first)[0]),
        store.decide(solution_id, "rejected", problem_ids(second), tenant=tenant),
    ]
    for view in (store, Store.open(store.folder)):
        after = view.questions(EVERY)
        assert after.waiting == before.waiting - 2
        assert not {first.key, second.key} & set(keys(after))
    for decision in decisions:
        store.undo(decision)
    assert store.questions() == before


def test_a_problem_that_is_given_away_falls_with_its_rivals_as_the_next_run_confirms(store):
    def probability(question):
        now = next(each for each in store.questions(EVERY).items if each.key == question.key)
        return sum(each.probability for each in now.candidates if each.problem == wanted)

    asked = store.questions(40).items
    one, rival = next(
        (one, rival)
        for one in asked
        for rival in asked
        if one != rival and one.candidates[0].problem == rival.candidates[0].problem
    )
    wanted = one.candidates[0].problem
    before = probability(rival)
    accept(store, one, wanted.record_id)
    between = probability(rival)
    assert not store.link().refitted
    assert between < before / 3
    assert probability(rival) < before


def test_a_skipped_question_makes_room_but_still_waits(store):
    before = store.questions(4)
    after = store.questions(2, skip=[list(before.items[0].key), before.items[2].key, ("north", "absent")])
    assert keys(after) == keys(before)[1::2]
    assert after.waiting == before.waiting


def test_a_view_is_asked_only_about_its_tenants(store):
    south = store.limited_to("south", read_only=True)
    asked = south.questions(EVERY)
    assert asked == store.questions(EVERY, tenant="south")
    assert asked.waiting == 40
    assert {each.problem.tenant_id for question in asked.items for each in question.candidates} == {"south"}
    with pytest.raises(NotFoundError):
        south.questions(tenant="north")


def test_what_is_forgotten_or_linked_by_a_later_export_is_not_asked(store, two_sites):
    first, second = store.questions(2, tenant="north").items
    store.forget(problem_ids(first)[0], tenant="north")
    chain = two_sites[two_sites["record_id"].isin([second.solution.record_id, problem_ids(second)[-1]])]
    store.ingest(chain[chain["tenant_id"] == "north"].assign(chain_id="by hand"))
    asked = store.questions(EVERY, tenant="north")
    assert second.key not in keys(asked)
    assert all(problem_ids(first)[0] not in problem_ids(question) for question in asked.items)


def test_a_chain_is_asked_about_once_and_offered_once(empty):
    empty.ingest(
        log_of(
            ("p1", 0, "problem", "Pump leaks", {"chain_id": "a"}),
            ("p2", 1, "problem", "Pump leaks more", {"chain_id": "a"}),
            ("s1", 2, "solution", "Pump seal ordered", {"chain_id": "b"}),
            ("s2", 3, "solution", "Pump seal replaced", {"chain_id": "b"}),
        )
    )
    assert empty.questions().waiting == 0
    empty.link()
    (question,) = empty.questions().items
    (candidate,) = question.candidates
    assert candidate.probability == pytest.approx(empty.history()["confidence"].max(), abs=0.001)
    empty.decide({"s1": "s2", "s2": "s1"}[question.solution.record_id], "accepted", "p1")
    assert empty.questions().waiting == 0


def test_an_empty_store_has_no_questions_and_a_negative_count_is_refused(empty):
    assert empty.questions().items == ()
    with pytest.raises(InputError, match="-1 questions"):
        empty.questions(-1)


def test_a_confident_link_that_reads_like_routine_work_is_asked_early(tmp_path):
    store = Store.open(tmp_path, create=True)
    store.ingest(read_book("corrugated-en")[VISIBLE])
    store.link()
    early = [question for question in store.questions(40).items if question.cause == "routine"]
    assert max(question.candidates[0].probability for question in early) > 0.75
