import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recommender
from index.encoders import EmbeddingCache
from recommender.linking.duplicates import Suspects
from recommender.linking.events import gather
from tests.builders import log_of
from tests.commands import run_here

pytestmark = pytest.mark.slow

LEAK, AGAIN = "Pump P-101A is leaking at the shaft seal", "P101A shaft seal leaks, puddle under the pump"
HERE = {"funcloc": "A-10"}
REPORTS = [("first", 0, "problem", LEAK, HERE), ("second", 7, "problem", AGAIN, HERE)]


@pytest.fixture(scope="module")
def merged(encoder):
    remembering = EmbeddingCache.of(encoder)

    def run(log, merge=True):
        log = log if isinstance(log, pd.DataFrame) else log_of(*log)
        return recommender.link(log, encoder=remembering, rerank="never", merge_duplicates=merge)

    return run


def pairs(linking):
    return dict(linking.duplicates[["record_id", "duplicate_of"]].to_numpy())


def chains(linking):
    return sorted(sorted(ids) for _, ids in linking.frame.groupby("chain_id")["record_id"])


def fix(hours, text="Replaced the shaft seal of P-101A", **more):
    return ("fix", hours, "solution", text, HERE | more)


def test_a_second_report_in_other_words_joins_the_first_ones_chain(merged):
    linking = merged([*REPORTS, fix(9)])
    assert chains(linking) == [["first", "fix", "second"]]
    row = linking.frame.iloc[1]
    assert (row["link_status"], row["linked_to"]) == ("duplicate", "first")
    assert row["reason"] == "reported again after first; same location; 7 h later; both mention P-101A"


def test_a_fault_that_came_back_after_its_fix_is_no_duplicate(merged):
    assert pairs(merged([*REPORTS, fix(3)])) == {}


def test_a_check_does_not_end_an_event(merged):
    assert pairs(merged([*REPORTS, fix(3, "Checked the seal of P-101A, nothing found")])) == {"second": "first"}


def test_a_fix_ends_the_event_for_all_its_reports(merged):
    first = ("first", 0, "problem", LEAK, HERE | {"chain_id": "c"})
    log = [first, REPORTS[1], fix(8, chain_id="c"), ("back", 12, "problem", AGAIN, HERE)]
    assert pairs(merged(log)) == {"second": "first"}


@pytest.mark.parametrize(
    "other",
    [
        ("other", 1, "problem", "Hall lighting is out above the stairs", HERE),
        ("other", 1, "problem", LEAK.replace("101A", "101B"), HERE),
        ("other", 1, "problem", LEAK, HERE | {"tenant_id": "south"}),
        ("other", 100, "problem", LEAK, HERE),
    ],
    ids=["another fault", "the spare pump", "another tenant", "days later"],
)
def test_what_is_another_event(merged, other):
    assert pairs(merged([REPORTS[0], other])) == {}


def test_known_chains_keep_their_ids(merged):
    second = ("second", 7, "problem", AGAIN, HERE | {"chain_id": "c2"})
    frame = merged([REPORTS[0], second, fix(9, chain_id="c2")]).frame
    assert frame[["chain_id", "link_status"]].to_numpy().tolist() == [["c2", "duplicate"], ["c2", ""], ["c2", "known"]]
    assert frame["reason"][0].startswith("second was reported again after first; ")

    first, own = ("first", 0, "problem", LEAK, HERE | {"chain_id": "c1"}), fix(8, chain_id="c1")[1:]
    linking = merged([first, second, ("own", *own), fix(9, chain_id="c2")])
    assert (pairs(linking), chains(linking)) == ({"second": "first"}, [["first", "own"], ["fix", "second"]])


@pytest.mark.parametrize("own_chains", [False, True])
def test_a_merge_is_a_guess_until_a_person_accepts_or_rejects_it(merged, own_chains):
    log = log_of(*REPORTS).assign(chain_id=["c1", "c2"] if own_chains else "")
    output, apart, together = merged(log).frame, [["first"], ["second"]], [["first", "second"]]
    assert chains(merged(output, merge=False)) == apart
    pd.testing.assert_frame_equal(merged(output).frame, output)

    accepted = merged(output.replace({"link_status": {"duplicate": "accepted"}}), merge=False)
    assert chains(accepted) == chains(merged(accepted.frame, merge=False)) == together
    rejected = merged(output.replace({"link_status": {"duplicate": "rejected"}}))
    assert chains(rejected) == chains(merged(rejected.frame)) == apart


def test_a_merge_does_not_undo_a_rejected_link(merged):
    linking = merged([*REPORTS, fix(9, link_status="rejected", linked_to="first")])
    assert chains(linking) == [["first"], ["fix", "second"]]


def test_a_third_report_does_not_undo_a_rejection(merged):
    third = ("third", 9, "problem", AGAIN, HERE | {"link_status": "rejected", "linked_to": "first"})
    assert chains(merged([*REPORTS, third])) == [["first", "second"], ["third"]]


def test_a_rejection_keeps_a_problem_out_of_the_whole_chain(merged):
    known = [("first", 0, "problem", LEAK, HERE | {"chain_id": "c"}), ("lamp", 1, "problem", "Dark", {"chain_id": "c"})]
    second = ("second", 7, "problem", AGAIN, HERE | {"link_status": "rejected", "linked_to": "lamp"})
    assert chains(merged([*known, second])) == [["first", "lamp"], ["second"]]


def test_problems_without_words_are_not_alike(merged):
    assert pairs(merged([(f"r{n}", n, "problem", text, HERE) for n, text in enumerate(["", "", "-", "-"])])) == {}


def test_a_long_event_with_many_doubtful_fixes_takes_little_memory():
    rows = np.arange(count := 1000)
    records = pd.DataFrame({"datetime": np.r_[rows, rows].astype("datetime64[h]"), "text": "Replaced the seal"})
    suspects = Suspects(rows[1:], rows[:-1], np.full(count - 1, 3.0), rows[1:])
    links = pd.DataFrame({"solution": count + rows, "problem": rows, "confidence": np.where(rows == 600, 1, 0.1)})
    links = links.assign(repair=1.0, confirmation=0.0)
    tracemalloc.start()
    firsts = gather(suspects, records, links).firsts
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(firsts[:count]) == {0, 601}
    assert peak < 10_000_000


def test_duplicates_are_listed_without_being_merged(merged):
    linking = merged(REPORTS, merge=False)
    assert linking.duplicates.equals(merged(REPORTS).duplicates)
    assert linking.frame["chain_id"].is_unique


ENTRIES = st.tuples(
    st.integers(0, 40), st.sampled_from([("problem", LEAK), ("problem", AGAIN), fix(0)[2:4]]), st.sampled_from("ab")
)


@settings(max_examples=8)
@given(st.lists(ENTRIES, min_size=1, max_size=8), st.randoms())
def test_merging_changes_no_link_and_depends_on_no_order(merged, entries, random):
    rows = [(f"r{n}", hours, *entry, {"tenant_id": tenant}) for n, (hours, entry, tenant) in enumerate(entries)]
    linking, plain = merged(rows), merged(rows, merge=False).frame
    assert linking.frame[plain["type"] == "solution"]["linked_to"].equals(
        plain.query("type == 'solution'")["linked_to"]
    )
    assert linking.frame.groupby("chain_id")["tenant_id"].nunique().max() == 1
    assert chains(merged(random.sample(rows, len(rows)))) == chains(linking)


def test_the_command_lists_duplicates_as_text_json_or_a_file(tmp_path):
    log_of(*REPORTS).to_csv(log := tmp_path / "log.csv", index=False)
    assert "second repeats first" in run_here("duplicates", log).stdout
    found = json.loads(run_here("duplicates", log, "--json", "-o", tmp_path / "out.csv").stdout)
    assert [(row["duplicate_of"], row["first_text"], row["text"]) for row in found] == [("first", LEAK, AGAIN)]
    assert pd.read_csv(tmp_path / "out.csv")["record_id"].tolist() == ["second"]
    assert run_here("duplicates", log, "-o", log).returncode == 2


def test_a_verdict_on_a_duplicate_whose_type_was_inferred_makes_no_link(merged):
    output = merged(REPORTS).frame.assign(type_source="inferred").replace({"link_status": {"duplicate": "accepted"}})
    again = merged(output, merge=False)
    assert (again.frame["type"].tolist(), chains(again)) == (["problem", "problem"], [["first", "second"]])


def test_changes_name_the_chain_of_the_problem_that_they_name(merged):
    rows = [(*row[:4], HERE | {"chain_id": row[0]}) for row in REPORTS]
    changes = merged([*rows, fix(7.2)]).changes
    assert changes[["problem_id", "chain_id"]].to_numpy().tolist() in ([["first", "first"]], [["second", "second"]])
