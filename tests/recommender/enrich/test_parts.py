import pandas as pd
import pytest

import recommender
from recommender.enrich.splitting import split_entries
from recommender.logs import read_log

BOTH = "Pumpe undicht -> Dichtung getauscht"


def frame(*texts, **columns):
    ids = [str(number) for number in range(1, len(texts) + 1)]
    return pd.DataFrame({"record_id": ids, "datetime": "2025-03-01 08:00", "text": texts} | columns)


def linked(source):
    return recommender.link(source, split=True, rerank="never").frame


def test_an_entry_becomes_two_linked_records_in_its_place():
    output = linked(frame("Lüfter defekt", BOTH, "Tor klemmt", type="problem", note=["a", "b", "c"]))
    assert output[["record_id", "source_record_id", "type", "type_source", "text", "note"]].to_numpy().tolist() == [
        ["1", "", "problem", "given", "Lüfter defekt", "a"],
        ["2-problem", "2", "problem", "inferred", "Pumpe undicht", "b"],
        ["2-solution", "2", "solution", "inferred", "Dichtung getauscht", "b"],
        ["3", "", "problem", "given", "Tor klemmt", "c"],
    ]
    assert output.loc[2, ["link_status", "linked_to"]].tolist() == ["known", "2-problem"]
    assert output["chain_id"][1] == output["chain_id"][2]
    assert output["datetime"].nunique() == 1


def test_columns_with_the_users_titles_stay_as_they_were_and_the_output_reads_back():
    export = pd.DataFrame({"Meldung": ["4711"], "Datum": ["01.03.2025"], "Typ": ["Störung"], "Kurztext": [BOTH]})
    output = linked(export)
    assert output[export.columns].equals(pd.concat([export, export], ignore_index=True))
    assert output["text"].tolist() == ["Pumpe undicht", "Dichtung getauscht"]
    assert linked(output).equals(output)


def test_nothing_is_split_unasked():
    assert len(recommender.link(frame(BOTH, type="problem"), rerank="never").frame) == 1


def test_the_parts_keep_the_chain_that_their_entry_had_to_itself():
    assert split_entries(read_log(frame(BOTH, chain_id="C7"))).records["chain_id"].tolist() == ["C7", "C7"]


@pytest.mark.parametrize(
    "columns",
    [
        {"type": "information"},
        {"chain_id": "A"},
        {"record_id": ["1", "1-solution"]},
        {"chain_id": ["A", "B"], "link_status": ["", "rejected"], "linked_to": ["", "1"]},
    ],
    ids=["information", "linked by a person", "the derived id is taken", "a person has ruled on it"],
)
def test_some_entries_are_left_whole(columns):
    assert len(split_entries(read_log(frame(BOTH, "Lager getauscht", **columns))).records) == 2


def test_a_row_added_to_an_output_is_split():
    output = pd.concat([linked(frame(BOTH)), frame("Fan broken, replaced the motor", record_id="9")])
    assert linked(output)["record_id"].tolist() == ["1-problem", "1-solution", "9-problem", "9-solution"]
