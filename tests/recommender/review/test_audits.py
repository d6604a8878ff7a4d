import pytest

from recommender import ForbiddenError, InputError, NotFoundError, Store
from recommender.casebook import Casebook


@pytest.fixture
def truthful(belong):
    def answers(items):
        return {
            item.item_id: "right" if belong(item.solution.record_id, item.problem.record_id) else "wrong"
            for item in items
        }

    return answers


def pairs(audit):
    return [(item.solution.tenant_id, item.solution.record_id, item.problem.record_id) for item in audit.items]


def link_of(store, item):
    row = store.history(tenant=item.solution.tenant_id).set_index("record_id").loc[item.solution.record_id]
    return row["link_status"], row["linked_to"]


def test_a_sample_is_of_inferred_links_in_no_telling_order(store):
    links = store.history().query("link_status == 'linked'").set_index(["tenant_id", "record_id", "linked_to"])
    audit = store.draw_audit(60, seed=1)
    drawn = links.loc[pairs(audit)].reset_index()
    assert len(set(pairs(audit))) == 60
    assert (audit.precision.links, audit.precision.estimate) == (len(links), None)
    assert abs(drawn["confidence"].rank().corr(drawn.index.to_series())) < 0.4
    assert set(drawn["tenant_id"][:30]) == set(drawn["tenant_id"][30:]) == {"north", "south"}
    assert pairs(store.draw_audit(60, seed=1)) == pairs(audit) != pairs(store.draw_audit(60, seed=2))


def test_an_audit_of_every_link_gives_the_true_precision(store, truthful):
    audit = store.draw_audit(1000)
    answers = truthful(audit.items)
    found = store.answer_audit(audit.audit_id, answers).precision
    truth = list(answers.values()).count("right") / len(answers)
    assert 0.5 < truth < 1
    assert (found.estimate, found.low, found.high) == pytest.approx((truth,) * 3)


def test_answers_survive_a_restart_and_a_run(store, truthful):
    audit = store.draw_audit(40, seed=0)
    answered = store.answer_audit(audit.audit_id, truthful(audit.items[:20]) | {audit.items[20].item_id: "unsure"})
    precision = answered.precision
    assert (precision.right + precision.wrong, precision.unsure, precision.unanswered) == (20, 1, 19)
    assert precision.low < precision.estimate <= precision.high
    assert store.link().ran
    assert Store.open(store.folder).audit() == answered


def test_an_answer_is_a_decision_until_it_is_changed(store):
    audit = store.draw_audit(10, seed=0)
    item = audit.items[0]
    expected = {
        "right": ("known", item.problem.record_id),
        "unsure": ("linked", item.problem.record_id),
        "wrong": ("unlinked", ""),
        None: ("linked", item.problem.record_id),
    }
    for answer, link in expected.items():
        assert store.answer_audit(audit.audit_id, {item.item_id: answer}).items[0].answer == answer
        assert link_of(store, item) == link


def test_repeating_an_answer_does_not_overrule_a_later_decision(store):
    audit = store.draw_audit(10, seed=0)
    item = audit.items[0]
    store.answer_audit(audit.audit_id, {item.item_id: "right"})
    store.decide(item.solution.record_id, "rejected", item.problem.record_id, tenant=item.solution.tenant_id)
    store.answer_audit(audit.audit_id, {item.item_id: "right"})
    assert link_of(store, item) == ("unlinked", "")


def test_a_view_sees_and_answers_only_its_part(store, truthful):
    both = store.draw_audit(40, seed=0)
    northern = store.draw_audit(10, tenant="north")
    south = store.limited_to("south")
    own = south.answer_audit(both.audit_id, truthful(south.audit().items))
    whole = store.audit(both.audit_id)
    assert own.tenants == {"south": own.precision} == {"south": whole.tenants["south"]}
    assert whole.precision.low < 0.25 < own.precision.low
    assert (whole.tenants["north"].estimate, len(whole.items)) == (None, 40)
    assert store.audit() == northern
    with pytest.raises(NotFoundError, match="no audit"):
        south.audit(northern.audit_id)
    with pytest.raises(NotFoundError, match="no item"):
        south.answer_audit(both.audit_id, truthful(both.items))
    assert set(south.draw_audit(5).tenants) == {"south"}


def test_a_forgotten_record_leaves_the_audit(store):
    audit = store.draw_audit(10, tenant="south")
    gone = audit.items[0].problem
    store.forget(gone.record_id, tenant="south")
    assert store.audit().items == tuple(item for item in audit.items if item.problem != gone)
    store.forget(tenant="south")
    assert store.audit() is None


def test_what_cannot_be_done_is_refused_and_changes_nothing(store, empty):
    audit, reader = store.draw_audit(10), store.limited_to(read_only=True)
    first, second = (item.item_id for item in audit.items[:2])
    for error, message, attempt in [
        (ForbiddenError, "reading only", reader.draw_audit),
        (ForbiddenError, "reading only", lambda: reader.answer_audit(audit.audit_id, {first: "right"})),
        (InputError, "'maybe'", lambda: store.answer_audit(audit.audit_id, {first: "right", second: "maybe"})),
        (NotFoundError, "o'clock", lambda: store.answer_audit("o'clock", {})),
        (InputError, "size from 1", lambda: store.draw_audit(0)),
        (InputError, "2 tenants", lambda: store.draw_audit(1)),
        (InputError, "no inferred link", empty.draw_audit),
    ]:
        with pytest.raises(error, match=message):
            attempt()
    assert reader.audit() == audit
    assert empty.audit() is None


def test_an_answer_does_not_overrule_what_was_decided_since_the_draw(store, caplog):
    audit = store.draw_audit(10, seed=1)
    item = audit.items[0]
    store.decide(item.solution.record_id, "routine", tenant=item.solution.tenant_id)
    answered = store.answer_audit(audit.audit_id, {each.item_id: "right" for each in audit.items[:2]})
    assert (answered.precision.right, [each.overruled for each in answered.items[:2]]) == (2, [True, False])
    assert link_of(store, item) == ("unlinked", "")
    assert "go against a later decision, which stays: 1" in caplog.text


def test_each_site_keeps_its_audits(store):
    drawn = [store.draw_audit(10, tenant=tenant).audit_id for tenant in ("north", "south", None)]
    assert [audit.audit_id for audit in store.audits()] == drawn[::-1]
    assert [(audit.audit_id, list(audit.tenants)) for audit in store.audits(tenant="north")] == [
        (drawn[2], ["north"]),
        (drawn[0], ["north"]),
    ]


def test_a_wrong_link_is_asked_first_without_its_problem_also_after_a_run(store):
    audit = store.draw_audit(10, tenant="north", seed=1)
    item = audit.items[0]
    store.answer_audit(audit.audit_id, {item.item_id: "wrong"})
    for _ in range(2):
        (question,) = Casebook.of(store).questions(1, tenant=None, skip=()).items
        assert (question.solution, question.cause) == (item.solution, "audit")
        assert item.problem not in [candidate.problem for candidate in question.candidates]
        store.link()
