import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recommender
from benchmarks.generator import generate
from recommender.linking import chunks
from rerank.records import MAX_WINDOW, Pairs, Slice
from tests.builders import log_of, pairs_of, planted_log, records_of, slice_of
from tests.long_runs import Bag, shrink

WINDOW = 14 * 24.0


def link(log):
    return recommender.link(log, encoder=Bag(), rerank="never").frame.set_index("record_id")


def test_chunks_decide_as_the_whole_slice_does(monkeypatch, own_cache):
    log = generate(1200, information=0, sites=1, years=1)
    log["chain_id"] = log["chain_id"].where(log["chain_id"].str.contains("[012]$"), "")
    whole = link(log)
    shrink(monkeypatch, 300)
    chunked = link(log)
    assert (whole["link_status"] == "linked").sum() > 300
    assert chunked["linked_to"].tolist() == whole["linked_to"].tolist()
    assert (chunked["confidence"] - whole["confidence"]).abs().max() < 0.02


def test_known_links_citations_and_groups_hold_across_chunks(monkeypatch, own_cache):
    shrink(monkeypatch, 300)
    monkeypatch.setattr(chunks, "MAX_MARGIN", 50)
    far = log_of(
        ("471100", -500, "problem", "lamp broken", {"chain_id": "lamp"}),
        ("fan", -400, "problem", "fan F-77 loud", {"chain_id": "fan", "funcloc": "Z1-F77"}),
        ("first", -399, "solution", "fan F-77 oiled", {"chain_id": "pair", "funcloc": "Z1-F77"}),
        ("citing", 4000, "solution", "done, see ticket 471100"),
        ("known", 4001, "solution", "done", {"chain_id": "lamp"}),
        ("second", 4002, "solution", "done", {"chain_id": "pair"}),
    )
    linked = link(pd.concat([planted_log(180, gap=10).assign(chain_id=""), far]).fillna(""))
    assert linked.loc[["citing", "known", "second"], "linked_to"].tolist() == ["471100", "471100", "fan"]


def test_a_chunk_takes_the_distant_solutions_that_claim_its_problems(monkeypatch):
    shrink(monkeypatch, 300)
    records = records_of(np.arange(1000) * 24)
    part, own = chunks.cut(Slice("site", records, records, known=pairs_of((999, 3))), WINDOW)[0].take()
    assert [rows.tolist() for rows in part.rows(part.known)] == [[999], [3]]
    assert part.solutions.rows[own].max() < 200


times = st.lists(st.integers(0, 3000), min_size=1, max_size=60).map(sorted)


@given(times, times, st.integers(5, 40), st.sampled_from([1.0, WINDOW]))
def test_each_solution_is_decided_once_and_sees_its_whole_window(solutions, problems, size, window):
    whole = slice_of(records_of(solutions), records_of(problems))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "SIZE", size)
        taken = [chunk.take() for chunk in chunks.cut(whole, window)]
    assert [row for part, own in taken for row in part.solutions.rows[own]] == list(range(len(solutions)))
    for part, own in taken:
        assert len(part.problems)
        for hour in part.solutions.hours[own]:
            due = {row for row, opened in enumerate(problems) if hour - window <= opened <= hour + 8}
            assert due <= set(part.problems.rows)


@pytest.mark.parametrize("hours", [np.linspace(0, 5, 50_000), np.zeros(50_000)], ids=["in hours", "in one instant"])
def test_a_flood_has_bounded_chunks_and_windows_that_hold_the_nearest_problems(hours):
    flood = slice_of(records_of(hours), records_of(hours))
    taken = [chunk.take() for chunk in chunks.cut(flood, WINDOW)]
    assert sum(own.stop - own.start for _, own in taken) == len(hours)
    for part, own in taken:
        assert len(part.solutions) + len(part.problems) < 2.1 * chunks.SIZE
        windows, solutions = part.windows(WINDOW), np.arange(own.start, own.stop)
        assert (windows.stop - windows.start).max() == MAX_WINDOW
        twins = Pairs(solutions, np.searchsorted(part.problems.rows, part.solutions.rows[own]))
        assert windows.holds(twins.solutions, twins.problems).all()


def test_tenants_that_the_fit_leaves_out_are_linked_too(monkeypatch):
    monkeypatch.setattr("recommender.linking.schedule.MAX_TENANTS", 1)
    log = pd.concat([planted_log(60).assign(tenant_id="large"), planted_log(40, 1).assign(tenant_id="small")])
    linked = link(log.assign(chain_id="")).query("tenant_id == 'small' and type == 'solution'")
    assert (linked["linked_to"] == "p" + linked.index.str.extract(r"(\d+)", expand=False)).mean() > 0.85


@pytest.mark.parametrize(("sizes", "chosen"), [([20, 9990], [1]), ([20, 9000, 30, 9500], [3]), ([20, 900], [0, 1])])
def test_the_reranker_is_tried_where_most_records_are(sizes, chosen):
    assert chunks.spread([range(size) for size in sizes]) == chosen
