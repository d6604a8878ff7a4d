"""What holds for any log."""

import zlib

import pandas as pd
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import recommender
from tests.builders import START

pytestmark = pytest.mark.slow

TEXTS = ["", "Pumpe P-101A undicht", "P101A Dichtung neu", "valve stuck", "freed the valve", "=1+1", "zu Meldung 3"]

rows = st.fixed_dictionaries(
    {
        "tenant_id": st.sampled_from(["north", "north", "south"]),
        "chain_id": st.sampled_from(["", "", "", "A", "B"]),
        "datetime": st.sampled_from([0, 0, 1, 2, 5, 30, 900]).map(lambda hours: str(START + pd.Timedelta(hours=hours))),
        "type": st.sampled_from(["problem", "problem", "solution", "solution", "information"]),
        "text": st.sampled_from(TEXTS),
        "funcloc": st.sampled_from(["", "A", "A-1", "A-2", "B-1"]),
        "remark": st.sampled_from(["", "007", "NA"]),
    }
)
logs = st.lists(rows, min_size=1, max_size=14).map(
    lambda some: pd.DataFrame(some).assign(record_id=lambda log: log.groupby("tenant_id").cumcount().astype(str))
)


def for_any_log(test):
    """Each property gets the same 20 logs, so that each is linked once."""
    return seed(0)(settings(max_examples=20)(given(logs)(test)))


@pytest.fixture(scope="module")
def link(encoder):
    kept = {}

    def linked(log):
        if (key := log.to_csv()) not in kept:
            kept[key] = recommender.link(log, encoder=encoder).frame
        return kept[key]

    return linked


def together(log):
    """The rows of each solution and problem that share a tenant and a chain."""
    members = log[log["chain_id"] != ""].reset_index()
    pairs = members.query("type == 'solution'").merge(members.query("type == 'problem'"), on=["tenant_id", "chain_id"])
    return set(zip(pairs["index_x"], pairs["index_y"], strict=True))


@for_any_log
def test_every_row_and_column_survives_in_order(link, log):
    linked = link(log)
    assert linked.columns[: len(log.columns)].tolist() == log.columns.tolist()
    pd.testing.assert_frame_equal(linked[log.columns].drop(columns="chain_id"), log.drop(columns="chain_id"))
    replaced = (linked["chain_id"] != log["chain_id"]) & (log["chain_id"] != "")
    assert not replaced.any() or (linked["original_chain_id"] == log["chain_id"])[replaced].all()


@for_any_log
def test_a_known_link_never_changes(link, log):
    linked, known = link(log), together(log)
    settled = {solution for solution, _ in known}
    assert {pair for pair in together(linked) if pair[0] in settled} == known
    assert set(linked.index[linked["link_status"] == "known"]) == settled


@for_any_log
def test_a_link_leads_to_a_problem_of_the_same_tenant_and_chain(link, log):
    linked = link(log)
    links = linked[linked["link_status"].isin(["linked", "known"])]
    problems = linked.set_index(["tenant_id", "record_id"]).loc[
        pd.MultiIndex.from_frame(links[["tenant_id", "linked_to"]])
    ]
    assert (problems["type"] == "problem").all()
    assert problems["chain_id"].tolist() == links["chain_id"].tolist()
    assert (linked[~linked["chain_id"].isin(["A", "B"])].groupby("chain_id")["tenant_id"].nunique() == 1).all()


@for_any_log
def test_shuffling_the_rows_changes_nothing(link, log):
    shuffled = log.sample(frac=1, random_state=zlib.crc32(log.to_csv().encode()))
    pd.testing.assert_frame_equal(link(shuffled).sort_index(), link(log))


@for_any_log
def test_linking_the_output_gives_the_output(link, log):
    linked = link(log if len(log) % 2 else log.drop(columns="record_id"))
    pd.testing.assert_frame_equal(link(linked), linked)
