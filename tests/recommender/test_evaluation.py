import io
from dataclasses import astuple

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recommender
from recommender import InputError


def table(text):
    """Rows are separated by spaces."""
    return pd.read_csv(io.StringIO("\n".join(text.split())), dtype=str, keep_default_na=False)


GOLD = table("""record_id,type,chain_id
    p1,problem,A s1,solution,A s2,solution,A p2,problem,B s3,solution,B s4,solution, i1,information,""")


def linked(**chains):
    return GOLD.assign(chain_id=[chains.get(record, "") for record in GOLD["record_id"]])


def counts(score):
    return score.true, score.predicted, score.right


def test_a_link_is_a_problem_and_a_solution_in_one_chain():
    links = recommender.evaluate(GOLD, linked(p1="x", s1="x", s3="x", s4="x", p2="y", s2="x")).links
    assert counts(links) == (3, 4, 2)
    assert (links.precision, links.recall, links.f1) == pytest.approx((2 / 4, 2 / 3, 4 / 7))


def test_blank_chain_ids_do_not_form_a_chain():
    result = recommender.evaluate(GOLD, linked())
    assert counts(result.links) == (3, 0, 0)
    assert result.without_singletons.conll == 0
    assert result.with_singletons.b_cubed.precision == 1


def test_information_is_not_scored():
    result = recommender.evaluate(GOLD, linked(p1="x", s1="x", s2="x", i1="x", p2="y", s3="y"))
    assert (result.records, result.with_singletons.conll) == (6, 1)


def test_the_worked_example_of_pradhan_et_al_from_files(tmp_path):
    table("record_id,chain_id a,1 b,1 c,1 d,2 e,2 f,2 g,2").to_csv(tmp_path / "key.csv", index=False)
    table("record_id,chain_id a,1 b,1 c,2 d,2 f,3 g,3 h,3 i,3").to_csv(tmp_path / "response.csv", index=False, sep=";")
    result = recommender.evaluate(tmp_path / "key.csv", tmp_path / "response.csv")
    scores = result.with_singletons
    assert (scores.muc.f1, scores.b_cubed.f1, scores.ceaf_e.f1) == pytest.approx((0.4, 5 / 11, 0.52))
    assert result.missing == 1


def test_a_gold_file_may_cover_a_part_of_the_log():
    predicted = linked(p1="x", s1="x", s2="x", p2="y", s3="y")
    result = recommender.evaluate(GOLD[GOLD["chain_id"] == "B"], predicted)
    assert counts(result.links) == (1, 1, 1)
    assert result.with_singletons.conll == 1


def test_a_link_to_a_problem_outside_the_gold_file_is_wrong():
    result = recommender.evaluate(GOLD[GOLD["chain_id"] == "B"], linked(p1="x", s3="x"))
    assert counts(result.links) == (1, 1, 0)


def test_a_missing_record_costs_recall_and_is_named(caplog):
    result = recommender.evaluate(GOLD, GOLD[GOLD["record_id"] != "s3"])
    assert counts(result.links) == (3, 2, 2)
    assert "lacks 1 of the records" in caplog.text
    assert "'s3'" in caplog.text


def test_known_links_are_also_scored_apart():
    predicted = linked(p1="x", s1="x", s2="x", s3="x").assign(
        link_status=["", "known", "accepted", "", "linked", "", ""]
    )
    result = recommender.evaluate(GOLD, predicted)
    assert counts(result.links) == (3, 3, 2)
    assert counts(result.open_links) == (1, 1, 0)


def test_the_types_come_from_whichever_file_has_them_and_gold_wins():
    assert recommender.evaluate(GOLD.drop(columns="type"), GOLD.assign(type_source="inferred")).links.f1 == 1
    assert recommender.evaluate(GOLD, GOLD.assign(type="information")).links.f1 == 1


def test_precision_against_coverage_includes_the_candidates_under_review():
    predicted = table("""record_id,chain_id,link_status,candidate_id,confidence
        p1,x,,, p2,y,,, s1,x,linked,,0.97 s4,x,linked,,0.8 s3,z,review,p2,0.45 s2,w,review,p2,0.2 i1,,,,""")
    curve = {point.threshold: astuple(point)[1:] for point in recommender.evaluate(GOLD, predicted).by_confidence}
    assert 0.99 not in curve
    assert curve[0.9] == pytest.approx((1, 1, 1 / 3))
    assert curve[0.8] == pytest.approx((2, 1 / 2, 1 / 3))
    assert curve[0.4] == pytest.approx((3, 2 / 3, 2 / 3))
    assert curve[0.1] == pytest.approx((4, 2 / 4, 2 / 3))


def test_record_and_chain_ids_belong_to_their_tenant():
    gold = pd.concat([GOLD.assign(tenant_id="north"), GOLD.assign(tenant_id="south")])
    result = recommender.evaluate(gold, pd.concat([gold[:7], linked().assign(tenant_id="south")]))
    assert counts(result.links) == (6, 3, 3)
    assert {name: own.links.f1 for name, own in result.tenants.items()} == {"north": 1, "south": 0}


def test_a_file_without_tenants_is_matched_by_id_while_that_is_unambiguous():
    north = GOLD.assign(tenant_id="north")
    assert recommender.evaluate(GOLD, north).tenants["north"].links.f1 == 1
    assert recommender.evaluate(north, GOLD).links.f1 == 1
    with pytest.raises(InputError, match="Add a tenant_id column to GOLD"):
        recommender.evaluate(GOLD, pd.concat([north, GOLD.assign(tenant_id="south")]))


def test_a_log_without_ids_is_matched_by_its_content():
    log = GOLD.rename(columns={"record_id": "text"}).assign(datetime="2025-03-01 08:00")
    assert recommender.evaluate(log, log[::-1]).links.f1 == 1


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (GOLD.drop(columns="chain_id"), "has no column chain_id.*columns={'chain_id'"),
        (GOLD[:0], "no records"),
        (GOLD.replace("s2", "s1"), r"predicted.csv, row 4: a repeated record_id \('s1'\)"),
        (GOLD.replace("s2", ""), "row 4: a blank record_id"),
        (GOLD.replace("information", "gossip"), r"row 8: an unknown type \('gossip'\)"),
        (GOLD.assign(confidence="93"), "row 2 and 6 more: a confidence that is no probability"),
        (GOLD.assign(record_id="other-" + GOLD["record_id"]), "no record in common"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(predicted, message, tmp_path):
    predicted.to_csv(tmp_path / "predicted.csv", index=False)
    with pytest.raises(InputError, match=message):
        recommender.evaluate(GOLD, tmp_path / "predicted.csv")


CHAIN = st.sampled_from(["", "A", "B", "C"])
RECORD = st.tuples(st.sampled_from(["n", "s"]), st.sampled_from(["problem", "solution", "information"]), CHAIN, CHAIN)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(RECORD, min_size=1, max_size=20))
def test_links_are_counted_as_by_listing_the_pairs(rows):
    def pairs(side):
        return {
            (p, s)
            for p, problem in enumerate(rows)
            for s, solution in enumerate(rows)
            if (problem[1], solution[1]) == ("problem", "solution")
            and problem[0] == solution[0]
            and problem[side] == solution[side] != ""
        }

    log = pd.DataFrame(rows, columns=["tenant_id", "type", "true", "found"]).reset_index(names="record_id")
    result = recommender.evaluate(log.assign(chain_id=log["true"]), log.assign(chain_id=log["found"])[::-1])
    assert counts(result.links) == (len(pairs(2)), len(pairs(3)), len(pairs(2) & pairs(3)))


def test_options_can_name_one_of_the_files(tmp_path):
    GOLD.rename(columns={"chain_id": "Fall"}).to_csv(tmp_path / "gold.csv", index=False)
    profile = recommender.Profile(files={"gold.csv": {"columns": {"chain_id": "Fall"}}})
    assert recommender.evaluate(tmp_path / "gold.csv", GOLD, profile=profile).links.f1 == 1


def test_the_sheet_with_the_chains_is_found_and_none_is_left_out(tmp_path):
    for name, first in (("one.xlsx", table("note checked")), ("two.xlsx", GOLD)):
        with pd.ExcelWriter(tmp_path / name, engine="xlsxwriter") as book:
            first.to_excel(book, sheet_name="a", index=False)
            GOLD.to_excel(book, sheet_name="b", index=False)
    assert repr(recommender.evaluate(tmp_path / "one.xlsx", GOLD)).startswith("Evaluation(records=6, links.f1=1.000, ")
    with pytest.raises(InputError, match="on 2 sheets"):
        recommender.evaluate(tmp_path / "two.xlsx", GOLD)
