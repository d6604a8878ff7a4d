from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

import recommender
from index.models import MMARCO
from recommender import InputError
from tests.builders import log_of, planted_log

PUMP = {"funcloc": "W1-10-P101"}
LEAK = ("p", 0, "problem", "Pumpe P-101A undicht", PUMP)
SEAL = ("s", 3, "solution", "Dichtung an P101A getauscht", PUMP)
LAMP = ("q", 1, "problem", "Beleuchtung im Lager ausgefallen", {"funcloc": "W1-70-E1"})


@pytest.fixture
def link(encoder):
    return lambda log, **options: recommender.link(log, encoder=encoder, **options).frame.set_index("record_id")


def test_the_sample_is_linked_as_its_gold_file_says(sample, encoder):
    gold = Path(__file__).parents[2] / "data" / "sample_gold.csv"
    assert recommender.evaluate(gold, recommender.link(sample, encoder=encoder).frame).open_links.f1 > 0.88


def test_a_link_has_its_problem_chain_confidence_and_reason(link):
    linked = link(log_of(LEAK, LAMP, SEAL))
    solution = linked.loc["s"]
    assert (solution["link_status"], solution["linked_to"], solution["candidate_id"]) == ("linked", "p", "")
    assert solution["chain_id"] == linked.loc["p", "chain_id"] != linked.loc["q", "chain_id"]
    assert 0.9 < solution["confidence"] < 1
    assert solution["reason"] == "same location; 3 h later; both mention P-101A"


def test_below_the_threshold_a_candidate_is_for_review_and_stays_out_of_the_chain(encoder):
    linking = recommender.link(log_of(LEAK, SEAL), encoder=encoder)
    problem, solution = linking.with_threshold(1).frame.to_dict("records")
    assert (solution["link_status"], solution["linked_to"], solution["candidate_id"]) == ("review", "", "p")
    assert solution["chain_id"] != problem["chain_id"]
    assert linking.counts == {"known": 0, "linked": 1, "review": 0, "unlinked": 0}


def test_the_window_limits_the_delay(link):
    log = log_of(LEAK, ("s", 100, *SEAL[2:]))
    assert link(log).loc["s", "link_status"] == "linked"
    for window in ("72h", "3d", timedelta(days=3)):
        assert link(log, window=window).loc["s", "reason"] == "no problem within the window"


def test_a_cited_problem_is_linked_at_any_delay(link):
    log = log_of(("4711", -9000, *LAMP[2:]), LEAK, ("s", 3, "solution", "zu Meldung 4711: erledigt", PUMP))
    solution = link(log).loc["s"]
    assert solution["linked_to"] == "4711"
    assert solution["reason"].startswith("cites 4711")


def test_a_date_alone_links_on_the_same_day(link):
    log = log_of(LEAK, SEAL).assign(datetime="2024-03-04")
    assert link(log).loc["s", "reason"].startswith("same location; same day")


@pytest.mark.parametrize(
    "log",
    [
        log_of(SEAL),
        log_of(LEAK),
        log_of(("i", 0, "information", "Schichtübergabe")),
        log_of(("p", 0, "problem", ""), ("s", 1, "solution", "")),
        log_of((*LEAK[:4], {"tenant_id": "a"}), (*SEAL[:4], {"tenant_id": "b"})),
        log_of(LEAK, SEAL).drop(columns=["record_id", "funcloc"]),
    ],
    ids=["one solution", "one problem", "only information", "empty texts", "tenant without problems", "no ids"],
)
def test_sparse_logs_simply_work(log, link):
    linked = link(log)
    assert linked["text"].tolist() == log["text"].tolist()
    assert ((linked["link_status"] != "") == (linked["type"] == "solution")).all()
    assert (linked["chain_id"] != "").all()


def test_the_frame_is_left_alone_and_its_index_kept(encoder):
    log = log_of(LEAK, SEAL).set_axis(["x", "x"])
    before = log.copy()
    linking = recommender.link(log, encoder=encoder)
    pd.testing.assert_frame_equal(linking.frame[log.columns], before)
    pd.testing.assert_frame_equal(log, before)
    assert linking.weakest(5)["record_id"].tolist() == ["s"]


def test_another_cross_encoder_shows_in_the_reasons(link):
    doubtful = planted_log(60, gap=2, places=0).assign(chain_id="")
    reasons = link(doubtful, rerank="always", cross_encoder=MMARCO)["reason"]
    assert reasons.str.contains(r"reranker (?:raises|lowers)").any()


def test_auto_goes_on_without_a_cross_encoder_that_is_missing_but_always_does_not(link, tmp_path, caplog):
    log = planted_log(150, gap=2, places=0).assign(chain_id="")
    pd.testing.assert_frame_equal(link(log, cross_encoder=tmp_path / "absent"), link(log, rerank="never"))
    assert "Reranking skipped" in caplog.text
    with pytest.raises(recommender.ModelError, match="absent"):
        link(log, cross_encoder=tmp_path / "absent", rerank="always")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "14"}, "72h, 14d"),
        ({"window": "0d"}, "out of range"),
        ({"threshold": 90}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"rerank": "yes"}, "auto, always, never"),
    ],
)
def test_a_bad_option_names_what_would_do(options, message):
    with pytest.raises(InputError, match=message):
        recommender.link(log_of(LEAK, SEAL), **options)


@pytest.mark.parametrize("timezone", [None, "Europe/Berlin"])
def test_a_date_alone_among_times_still_stands_for_its_day(timezone, link):
    times = ["2024-03-01 14:00", "2024-03-01", "2024-03-09 10:00"]
    log = log_of(LEAK, SEAL, ("t", 0, "solution", "gefegt")).assign(datetime=times)
    assert link(log, profile=recommender.Profile(timezone=timezone)).loc["s", "linked_to"] == "p"


def test_an_id_that_is_given_out_later_is_not_cited(link):
    log = log_of(("4711", 900, *LAMP[2:]), LEAK, ("s", 3, "solution", "zu Meldung 4711", PUMP))
    assert link(log).loc["s", "linked_to"] == "p"


@pytest.mark.parametrize("name", ["type_source", "suggested_type", "source_record_id", "rejected_ids"])
def test_a_column_that_only_has_one_of_our_names_is_kept(name, encoder):
    linking = recommender.link(log_of(LEAK, SEAL).assign(**{name: "mine"}), encoder=encoder)
    assert linking.frame[f"input_{name}"].tolist() == ["mine", "mine"]
    assert linking.changes[["solution_id", "problem_id"]].to_numpy().tolist() == [["s", "p"]]


def test_the_funcloc_table_is_not_written_over(encoder, tmp_path):
    (table := tmp_path / "places.csv").write_text("funcloc,parent\nW1,\nW1-10-P101,W1\n")
    linking = recommender.link(log_of(LEAK, SEAL), encoder=encoder, profile=recommender.Profile(funcloc_table=table))
    with pytest.raises(InputError, match="also an input"):
        linking.write(table)


def test_a_result_on_an_index_of_ids_can_be_sorted_and_tells_its_counts(encoder):
    log = log_of(("p", 0, "problem", "Pump P-101A leaks"), ("s", 1, "solution", "Sealed pump P-101A"))
    linking = recommender.link(log.set_index("record_id"), encoder=encoder)
    assert linking.frame.sort_values("record_id", ascending=False).index.tolist() == ["s", "p"]
    assert repr(linking) == "<Linking at threshold 0.4: 0 known, 1 linked, 0 review, 0 unlinked>"
    with pytest.raises(recommender.InputError, match="no probability"):
        linking.with_threshold("0.9")
