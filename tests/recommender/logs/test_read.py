import numpy as np
import pandas as pd
import pytest

from recommender import InputError
from recommender.logs import read_log, with_links

BAD_ROWS = """\
record_id,datetime,type,text
1,2024-03-01,problem,fine
2,yesterday,problem,a
3,2024-03-01,banana,b
4,,solution,c
5,2024-03-01,problem,d,e
"""


def test_only_a_time_and_a_text_are_needed_and_the_text_may_be_empty(read):
    records = read("datetime,text\n2024-03-01,\n").records
    assert records["datetime"].dtype == "datetime64[s]"
    assert set(records.drop(columns="datetime").dtypes.astype(str)) == {"str"}
    assert set(records.drop(columns=["datetime", "record_id"]).iloc[0]) == {""}


def test_a_frame_of_any_dtypes_is_read_and_left_as_it_was(read):
    frame = pd.DataFrame(
        {
            "record_id": [7, 8],
            "tenant_id": pd.Categorical(["north", "north"]),
            "chain_id": [12.0, np.nan],
            "datetime": pd.to_datetime(["2024-03-01 06:00", "2024-07-01 06:00"]).tz_localize("Europe/Berlin"),
            "type": pd.Categorical(["problem", None]),
            "text": np.array([404, None], dtype=object),
            "shift_id": pd.array([None, 3], dtype="Int8"),
        },
        index=["b", "b"],
    )
    before = frame.copy()
    log = read(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(log.table, before.reset_index(drop=True))
    assert log.records[list(frame)].astype(str).to_numpy().tolist() == [
        ["7", "north", "12", "2024-03-01 05:00:00", "problem", "404", ""],
        ["8", "north", "", "2024-07-01 04:00:00", "", "", "3"],
    ]


def test_a_frame_keeps_labels_that_are_repeated_or_no_text(read, no_links):
    log = read(pd.DataFrame([["2024-03-01", "leak", 1, 2, 3]], columns=["datetime", "text", 0, "x", "x"]))
    assert list(with_links(log, no_links(log)).columns[:5]) == ["datetime", "text", 0, "x", "x"]


def test_all_bad_rows_are_named_at_once(read):
    with pytest.raises(InputError) as raised:
        read(BAD_ROWS)
    for expected in (
        "4 rows",
        "row 3 ('yesterday')",
        "row 4 ('banana')",
        "no date in row 5",
        "row 6",
        "skip_bad_rows=True",
    ):
        assert expected in str(raised.value)


def test_bad_rows_can_pass_through_with_their_reason(read):
    log = read(BAD_ROWS, skip_bad_rows=True)
    assert log.records["skipped"].tolist() == [
        "",
        "an unreadable date: 'yesterday'",
        "an unknown type: 'banana'",
        "no date",
        "more cells than the header: 'e'",
    ]
    assert log.table["datetime"][1] == "yesterday"


def test_a_link_status_is_checked_in_any_case(read):
    content = "datetime,text,link_status,linked_to\n2024-03-01,x,{},1\n"
    assert read(content.format(" Accepted")).records["link_status"].tolist() == ["accepted"]
    with pytest.raises(InputError, match=r"an unknown link_status in row 2 \('ok'\)"):
        read(content.format("ok"))


def test_inferred_types_come_back_blank(read):
    log = read("datetime,type,text,type_source\n2024-03-01,problem,x,given\n2024-03-01,solution,y,inferred\n")
    assert log.records["type"].tolist() == ["problem", ""]


def test_text_loses_its_debris_but_the_table_does_not(read):
    written = " Lu\u0308fter\u00a0\x1b[31mlaut\x1b[0m\x00"
    log = read(f"datetime,text\n2024-03-01,{written}\n")
    assert (log.records["text"][0], log.table["text"][0]) == ("Lüfter laut", written)


def test_a_field_may_be_the_frames_index(read):
    frame = pd.DataFrame({"record_id": [7], "datetime": ["2024-03-01"], "text": ["x"]})
    assert read(frame.set_index(["datetime", "record_id"])).records["record_id"].tolist() == ["7"]


def test_comments_that_a_long_text_never_closes_are_text():
    """With a pattern that backtracks, this takes hours."""
    text = "<b>ü</b>" + "<!--" * 240_000
    assert read_log(pd.DataFrame({"datetime": ["2024-03-01"], "text": text})).records["text"][0] == "ü " + text[8:]


def test_a_shift_in_the_place_of_an_offset_is_unreadable(read):
    with pytest.raises(InputError, match="an unreadable date"):
        read("Datum;Text\n01.03.2024 06:00-14:00;Leck\n")
