from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recommender
from benchmarks.generator import generate
from rerank.linkage import blocks
from rerank.linkage.priors import shipped_priors
from rerank.linkage.scored import Candidates, ScoredPairs
from rerank.records import REPAIR, ROLES, Pairs, Slice
from tests.builders import log_of, planted_log, records_of, slice_of
from tests.long_runs import Bag, shrink

WINDOW = 14 * 24.0


def link(log):
    return recommender.link(log, encoder=Bag(), rerank="never").frame.set_index("record_id")


def test_blocks_decide_as_the_whole_slice_does(monkeypatch, own_cache):
    log = generate(1200, information=0, sites=1, years=1)
    log["chain_id"] = log["chain_id"].where(log["chain_id"].str.contains("[012]$"), "")
    whole = link(log)
    shrink(monkeypatch, 300)
    chunked = link(log)
    assert (whole["link_status"] == "linked").sum() > 300
    assert (chunked["linked_to"] == whole["linked_to"]).mean() > 0.995
    assert (chunked["confidence"] - whole["confidence"]).abs().mean() < 0.005


def test_known_links_citations_and_groups_hold_across_blocks(monkeypatch, own_cache):
    shrink(monkeypatch, 300)
    monkeypatch.setattr(blocks, "RECENT", 20)
    monkeypatch.setattr(blocks, "UNRESOLVED", 5)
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


def cut(part, window=WINDOW):
    scored = ScoredPairs(part, Candidates.without_evidence(part.known), shipped_priors())
    return list(blocks.cut(scored, part.open, window))


def test_an_old_problem_stays_a_candidate_while_it_is_unresolved(monkeypatch):
    for name, size in (("SIZE", 100), ("RECENT", 10), ("UNRESOLVED", 1)):
        monkeypatch.setattr(blocks, name, size)
    fixed = np.delete(np.arange(299), 7)
    solutions = replace(records_of(np.arange(300) * 24 + 1), roles=np.eye(len(ROLES))[[REPAIR] * 300])
    last = cut(Slice("site", solutions, records_of(np.arange(300) * 24), Pairs(fixed, fixed)), 8760)[-1]
    assert last.problems.tolist() == [7, *range(290, 300)]


times = st.lists(st.integers(0, 3000), min_size=1, max_size=60).map(sorted)


@given(times, times, st.integers(5, 40), st.sampled_from([1.0, WINDOW]))
def test_each_solution_is_asked_once_and_sees_its_whole_window(solutions, problems, size, window):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "SIZE", size)
        found = cut(slice_of(records_of(solutions), records_of(problems)), window)
    assert [row for block in found for row in block.solutions[block.asked]] == list(range(len(solutions)))
    for block in found:
        assert len(block.problems)
        for hour in block.part.solutions.hours[block.asked]:
            due = {row for row, opened in enumerate(problems) if hour - window <= opened <= hour + 8}
            assert due <= set(block.problems)


@pytest.mark.parametrize("hours", [np.linspace(0, 5, 50_000), np.zeros(50_000)], ids=["in hours", "in one instant"])
def test_a_flood_has_bounded_blocks_that_hold_the_nearest_problems(hours):
    found = cut(slice_of(records_of(hours), records_of(hours)))
    assert sum(block.asked.sum() for block in found) == len(hours)
    for block in found:
        assert len(block.solutions) + len(block.problems) < 2 * blocks.SIZE
        assert np.isin(block.solutions, block.problems).all()


@pytest.mark.filterwarnings("error")
def test_records_at_one_time_and_place_are_linked_by_their_texts():
    both = {"problem": "undicht", "solution": "Dichtung getauscht"}
    rows = [
        (f"{kind}{n}", 0, kind, f"P-{100 + n} {text}", {"funcloc": "A-1"})
        for n in range(300)
        for kind, text in both.items()
    ]
    linked = link(log_of(*rows)).query("type == 'solution'")
    assert (linked["linked_to"] == linked.index.str.replace("solution", "problem")).mean() > 0.95


def test_tenants_that_the_fit_leaves_out_are_linked_too(monkeypatch):
    monkeypatch.setattr("rerank.linkage.blocks.MAX_TENANTS", 1)
    log = pd.concat([planted_log(60).assign(tenant_id="large"), planted_log(40, 1).assign(tenant_id="small")])
    linked = link(log.assign(chain_id="")).query("tenant_id == 'small' and type == 'solution'")
    assert (linked["linked_to"] == "p" + linked.index.str.extract(r"(\d+)", expand=False)).mean() > 0.85
