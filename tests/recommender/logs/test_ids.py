import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender import InputError
from recommender.logs import read_log

rows = st.tuples(st.sampled_from(["2024-03-01", "2024-03-02"]), st.sampled_from(["", "leak"]), st.sampled_from("ab"))


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.lists(rows, min_size=1, max_size=8), st.randoms(use_true_random=False))
def test_derived_ids_are_distinct_and_follow_their_rows_through_a_shuffle(rows, random):
    def with_ids(rows):
        ids = read_log(pd.DataFrame(rows, columns=["datetime", "text", "author"])).records["record_id"]
        assert ids.is_unique
        return sorted(zip(rows, ids, strict=True))

    assert with_ids(rows) == with_ids(random.sample(rows, len(rows)))


def test_a_derived_id_survives_another_dialect_and_new_rows(read):
    english = read("datetime,text\n2024-03-01 06:00,leak\n").records["record_id"]
    german = read("Datum;Typ;Text\n02.03.2024;Info;x\n01.03.2024 06:00:00;Störung;leak\n").records["record_id"]
    assert english[0] == german[1]


def test_a_derived_id_gives_way_to_one_that_is_taken(read):
    taken = read("datetime,text\n2024-03-01,leak\n").records["record_id"][0]
    log = read(f"record_id,datetime,text\n,2024-03-01,leak\n{taken},2024-03-01,leak\n")
    assert log.records["record_id"].tolist() == [f"{taken}-2", taken]


def test_a_repeated_id_is_a_bad_row_only_within_its_tenant(read):
    content = "record_id,tenant_id,datetime,text\n1,a,2024-03-02,x\n1,b,2024-03-01,y\n1,a,2024-03-01,z\n"
    with pytest.raises(InputError, match=r"a repeated record_id in row 2 \('1'\)\."):
        read(content)
    assert read(content, skip_bad_rows=True).records["record_id"].tolist() == ["1-2", "1", "1"]


def test_a_counter_that_restarts_on_each_sheet_takes_the_sheets_name(read, workbook):
    data = workbook(
        {name: [["Nr.", "Datum", "Text"], [1, f"01.0{n}.2024", "x"]] for n, name in ((1, "Jan"), (2, "Feb"))}
    )
    assert read({"log.xlsx": data}).records["record_id"].tolist() == ["Jan-1", "Feb-1"]


def test_a_production_order_that_repeats_is_not_the_id(read):
    log = read("Auftrag;Datum;Text\n7;01.03.2024;x\n7;02.03.2024;y\n")
    assert log.records["record_id"].is_unique
    assert "columns={'chain_id': 'Auftrag'}" in log.doubts[0]


def test_tenants_differ_by_more_than_case_and_padding_between_files(read):
    header = "tenant_id,datetime,text\n"
    log = read(header + "north,2024-03-01,x\nNorth.,2024-03-01,y\nnorth,2024-03-01,z\n")
    assert set(log.records["tenant_id"]) == {"north"}
    assert "row 3: the tenant 'North.'" in log.doubts[0]
    padded, plain = "010,2024-03-01,x\n", "10,2024-03-01,y\n"
    assert read({"a.csv": header + padded, "b.csv": header + plain}).records["tenant_id"].nunique() == 1
    assert read(header + padded + plain).records["tenant_id"].nunique() == 2


def test_what_databases_and_pandas_leave_in_chain_ids_is_no_chain(read):
    rows = "".join(f"{chain},2024-03-01,x\n" for chain in ("NULL", "nan", "-", "12.0", "NA"))
    assert read("chain_id,datetime,text\n" + rows).records["chain_id"].tolist() == ["", "", "", "12", "NA"]
