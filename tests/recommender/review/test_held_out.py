import pandas as pd
import pytest

from recommender.review import quality as holding
from tests.builders import START, planted_log


@pytest.fixture(scope="module")
def clear():
    """Few problems are open at a time, and their funclocs tell them apart."""
    return planted_log(60, gap=24).sort_values("datetime", ignore_index=True)


def test_the_latest_links_are_hidden_and_found_again_once_per_state(empty, clear):
    empty.ingest(clear)
    stages = []
    scores = empty.held_out(progress=lambda stage, *_: stages.append(stage))
    assert scores.hidden == 18
    assert scores.since == clear.query("type == 'solution'")["datetime"].iloc[-18].round("s")
    assert min(scores.precision, scores.recall, scores.f1) > 0.9
    assert [point.coverage for point in scores.curve] == sorted(point.coverage for point in scores.curve)
    assert "fit" in stages
    assert empty.held_out() is scores
    empty.forget(before=clear["datetime"][40])
    assert empty.held_out().hidden < 18


def test_a_hidden_link_does_not_vouch_for_itself_and_a_view_scores_its_own(empty, clear):
    swapped, late = clear.assign(tenant_id="swapped"), clear.query("type == 'solution'").index[-18:]
    swapped.loc[late, "chain_id"] = clear["chain_id"][late[::-1]].array
    empty.ingest(swapped)
    empty.ingest(clear.assign(tenant_id="clear"))
    assert empty.held_out(tenant="swapped").recall < 0.1
    assert empty.limited_to("clear", read_only=True).held_out().recall > 0.9
    assert empty.held_out().recall == pytest.approx(0.5, abs=0.1)


def test_the_work_is_bounded_and_goes_where_the_links_are(empty, clear, monkeypatch):
    monkeypatch.setattr(holding, "MAX_SOLUTIONS", 20)
    kept = (clear.index < 60) | (clear["chain_id"] == "c59")
    empty.ingest(clear.assign(chain_id=clear["chain_id"].where(kept, "")))
    scores = empty.held_out()
    assert scores.hidden == 6
    assert scores.since < clear["datetime"][60]


def test_guesses_reviews_and_links_written_as_one_entry_are_no_test(store, empty, clear):
    audit = store.draw_audit(40)
    store.answer_audit(audit.audit_id, {item.item_id: "right" for item in audit.items})
    store.link()
    assert store.held_out() is None
    assert empty.held_out() is None
    empty.ingest(clear.assign(datetime=clear.groupby("chain_id")["datetime"].transform("min")))
    assert empty.held_out() is None


def test_links_beyond_the_window_count_as_missed(empty):
    log = planted_log(20)
    empty.ingest(log.assign(datetime=START + pd.to_timedelta(400 * log.index, "D")))
    scores = empty.held_out()
    assert (scores.hidden, scores.recall, scores.curve) == (6, 0, ())
