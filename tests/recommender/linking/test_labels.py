import pandas as pd
import pytest

import recommender
from recommender import InputError
from tests.builders import log_of

pytestmark = pytest.mark.slow

PUMP = {"funcloc": "W1-P101"}
FIRST = ("p1", 0, "problem", "Pumpe laut", PUMP | {"chain_id": "A"})
SECOND = ("p2", 5, "problem", "Pumpe undicht", PUMP | {"chain_id": "B"})


def fix(name="s", hours=6, chain=""):
    return name, hours, "solution", "Dichtung getauscht", PUMP | {"chain_id": chain}


@pytest.fixture
def link(encoder):
    def run(log, **options):
        """Also checks that the output is stable."""
        frame = recommender.link(log, encoder=encoder, **options).frame
        pd.testing.assert_frame_equal(recommender.link(frame, encoder=encoder, **options).frame, frame)
        return frame.set_axis(frame["record_id"].to_numpy())

    return run


def marked(frame, record, **cells):
    frame = frame.copy()
    frame.loc[record, list(cells)] = list(cells.values())
    return frame


def test_a_known_link_stands_at_any_delay_and_against_any_evidence(link):
    solution = link(log_of(("p1", -5000, *FIRST[2:]), SECOND, fix(chain="A"))).loc["s"]
    assert solution[["link_status", "linked_to", "chain_id", "confidence"]].tolist() == ["known", "p1", "A", 1]


@pytest.mark.parametrize(("hours", "problem"), [(-1, "p1"), (2, "p1"), (6, "p2")])
def test_of_several_problems_in_a_chain_the_latest_before_counts(hours, problem, link):
    log = log_of(FIRST, (*SECOND[:4], {"chain_id": "A"}), fix(hours=hours, chain="A"))
    assert link(log).loc["s", "linked_to"] == problem


def test_a_chain_id_belongs_to_its_tenant(link):
    log = log_of(FIRST, fix(chain="A")).assign(tenant_id=["north", "south"])
    assert link(log).loc["s", "link_status"] == "unlinked"


def test_a_solution_alone_in_its_chain_is_open_and_its_id_is_kept(link):
    solution = link(log_of(SECOND, fix(chain="own"))).loc["s"]
    assert solution[["link_status", "chain_id", "original_chain_id"]].tolist() == ["linked", "B", "own"]


def test_records_that_share_a_chain_without_a_problem_move_together(link):
    note = ("i", 7, "information", "Foto abgelegt", {"chain_id": "G"})
    linked = link(log_of(SECOND, fix(chain="G"), fix("late", 2000, "G"), note))
    assert linked["chain_id"].tolist() == ["B"] * 4
    assert linked["link_status"].tolist() == ["", "linked", "linked", ""]
    assert linked.loc["late", "reason"].startswith("in one chain with s: same location")
    assert link(linked, threshold=1)["chain_id"].tolist() == ["B", "G", "G", "G"]


def test_a_guess_is_inferred_afresh(link):
    earlier = link(log_of(FIRST, fix()))
    assert earlier.loc["s", "linked_to"] == "p1"
    assert link(pd.concat([earlier, log_of(SECOND)])).loc["s", "linked_to"] == "p2"


@pytest.mark.parametrize("threshold", [0.4, 1], ids=["linked", "review"])
def test_an_accepted_link_is_known_from_then_on(threshold, link, encoder):
    accepted = marked(link(log_of(FIRST, fix()), threshold=threshold), "s", link_status="accepted")
    solution = link(pd.concat([accepted, log_of(SECOND)])).loc["s"]
    assert solution[["link_status", "linked_to", "chain_id"]].tolist() == ["known", "p1", "A"]
    assert recommender.link(accepted, encoder=encoder).changes["problem_id"].tolist() == ["p1"]


def test_a_person_may_accept_another_problem(link):
    accepted = marked(link(log_of(FIRST, SECOND, fix())), "s", link_status="accepted", linked_to="p1")
    assert link(accepted).loc["s", "chain_id"] == "A"


@pytest.mark.parametrize("chain", ["", "B"], ids=["inferred", "known"])
def test_a_rejected_pair_is_never_proposed_again(chain, link):
    once = link(marked(link(log_of(FIRST, SECOND, fix(chain=chain))), "s", link_status="rejected"))
    assert once.loc["s", ["linked_to", "chain_id", "rejected_ids"]].tolist() == ["p1", "A", '["p2"]']
    twice = link(marked(once, "s", link_status="rejected"))
    assert twice.loc["s", ["link_status", "rejected_ids"]].tolist() == ["unlinked", '["p1", "p2"]']
    assert twice.loc["s", "chain_id"] not in ("A", "B")


def test_accepting_a_problem_that_is_not_there_is_refused(link):
    accepted = marked(link(log_of(FIRST, fix())), "s", link_status="accepted", linked_to="p9")
    with pytest.raises(InputError, match=r"'s' is accepted, but 'p9' is no problem.*linked_to"):
        link(accepted)


def test_a_known_link_survives_its_problem_being_unreadable(link):
    log = log_of(FIRST, SECOND, fix(chain="A")).astype({"datetime": str})
    log.loc[0, "datetime"] = "gestern"
    linked = link(log, profile=recommender.Profile(skip_bad_rows=True))
    assert linked.loc["s", ["link_status", "chain_id"]].tolist() == ["known", "A"]


@pytest.mark.parametrize("status", ["", "unlinked", "review"])
def test_a_guess_whose_status_was_edited_does_not_become_a_label(status, link):
    assert link(marked(link(log_of(FIRST, fix())), "s", link_status=status)).loc["s", "link_status"] == "linked"


def test_giving_a_reviewed_solution_a_chain_is_a_known_link(link):
    edited = marked(link(log_of(FIRST, fix()), threshold=1), "s", chain_id="A")
    assert link(edited).loc["s", "link_status"] == "known"


def test_a_rejection_that_names_nothing_rejects_the_present_link(link):
    solution = link(marked(link(log_of(FIRST, fix())), "s", link_status="rejected", linked_to="")).loc["s"]
    assert solution[["link_status", "rejected_ids"]].tolist() == ["unlinked", '["p1"]']


def test_a_rejection_survives_a_spreadsheet_dropping_leading_zeros(link):
    once = link(marked(link(log_of(("001", *FIRST[1:]), fix())), "s", link_status="rejected"))
    assert link(marked(once, "001", record_id="1")).loc["s", "link_status"] == "unlinked"


def test_an_acceptance_takes_its_group_along_but_for_who_rejected_it(link, encoder):
    linked = link(log_of(FIRST, fix("a", chain="G"), fix("b", 7, "G"), fix("c", 8, "G")))
    ruled = link(marked(marked(linked, "a", link_status="accepted"), "c", link_status="rejected"))
    assert ruled["chain_id"].tolist() == ["A", "A", "A", "G"]
    assert recommender.link(ruled, encoder=encoder).changes["solution_id"].tolist() == ["a", "b"]


def test_an_acceptance_overrules_a_rejection_in_the_same_chain(link):
    log = log_of(FIRST, (*SECOND[:4], {"chain_id": "A"}), fix())
    rejected = link(marked(link(log), "s", link_status="rejected"))
    assert link(marked(rejected, "s", link_status="accepted", linked_to="p1")).loc["s", "link_status"] == "known"


def test_an_accepted_link_lasts_in_an_untyped_log(link):
    log = log_of(FIRST, ("s", 6, "", "P-101A tropft noch leicht")).drop(columns="type")
    accepted = link(marked(link(log), "s", link_status="accepted", linked_to="p1"))
    assert accepted.loc["s", ["type", "link_status"]].tolist() == ["solution", "known"]


def test_a_linked_row_that_is_retyped_leaves_the_guessed_chain(link):
    assert link(marked(link(log_of(FIRST, fix())), "s", type="problem")).loc["s", "chain_id"] != "A"


def test_an_edited_chain_on_a_guess_gets_a_warning(link, caplog):
    link(marked(link(log_of(FIRST, SECOND, fix())), "s", chain_id="A"))
    assert "set link_status to accepted" in caplog.text


def test_a_date_alone_follows_the_problems_of_its_day(link):
    log = log_of(("p1", -99, *FIRST[2:]), (*SECOND[:4], {"chain_id": "A"}), fix(chain="A")).astype({"datetime": str})
    log.loc[2, "datetime"] = "2024-03-04"
    assert link(log).loc["s", "linked_to"] == "p2"
