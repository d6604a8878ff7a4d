import pytest

from recommender import InputError

NOTIFICATIONS = """\
Notification;Order;Notif.date;Description
000100;200;01.03.2024;Pump leaks
000200;;02.03.2024;Fan noisy
000300;;03.03.2024;Valve stuck
"""
ORDERS = """\
Notification;Order;Created on;Actual Finish;Description
;000200;01.03.2024;04.03.2024;Seal replaced
300;000400;03.03.2024;00.00.0000;Valve freed
;000500;05.03.2024;06.03.2024;Belt tightened
"""


def chains(log) -> list[list[str]]:
    chained = log.records[log.records["chain_id"] != ""]
    return sorted(texts.tolist() for _, texts in chained.groupby(["tenant_id", "chain_id"])["text"])


def test_files_with_their_own_titles_and_types_are_one_log(read):
    log = read(
        {"log.csv": "datetime,type,text\n2024-03-01,problem,Leak\n", "notes.csv": "Datum;Notiz\n02.03.2024;Besuch\n"},
        files={"notes*": {"type": "information", "columns": {"text": "Notiz"}}},
    )
    assert log.records[["type", "text"]].to_numpy().tolist() == [["problem", "Leak"], ["information", "Besuch"]]
    assert list(log.table.columns) == ["datetime", "type", "text", "Datum", "Notiz"]


def test_a_file_per_site_gets_its_tenant_by_option(read):
    files = dict.fromkeys(("north.csv", "south.csv"), "Nr.;Datum;Text\n1;01.03.2024;Leck\n")
    with pytest.raises(InputError, match="tenant="):
        read(files)
    log = read(files, files={"north": {"tenant": "N"}, "south": {"tenant": "S"}})
    assert log.records[["tenant_id", "record_id"]].to_numpy().tolist() == [["N", "1"], ["S", "1"]]


def test_problem_and_action_in_one_row_are_two_linked_records_with_their_own_times(read):
    log = read(
        "Notification;Malfunct. start;Start Malfn (T);Malfunct.end;Malfunction end;Description;Action taken\n"
        "1;01.03.2024;06:10:00;02.03.2024;08:00:00;Pump leaks;Seal replaced\n"
        "2;03.03.2024;07:00:00;00000000;00:00:00;Fan noisy;-\n"
        "3;04.03.2024;09:00:00;00000000;00:00:00;Valve stuck;Freed\n"
        "4;05.03.2024;10:00:00;;;;Belt tightened\n"
    )
    assert log.records[["record_id", "type", "datetime"]].astype(str).to_numpy().tolist() == [
        ["1", "problem", "2024-03-01 06:10:00"],
        ["1-action", "solution", "2024-03-02 08:00:00"],
        ["2", "problem", "2024-03-03 07:00:00"],
        ["3", "problem", "2024-03-04 09:00:00"],
        ["3-action", "solution", "2024-03-04 09:00:00"],
        ["4", "solution", "2024-03-05 10:00:00"],
    ]
    assert chains(log) == [["Pump leaks", "Seal replaced"], ["Valve stuck", "Freed"]]
    assert log.table["Notification"].tolist() == ["1", "1", "2", "3", "3", "4"]


def test_servicenow_incidents_hold_their_own_fix(read):
    log = read(
        "number,opened_at,short_description,description,close_notes,resolved_at\n"
        "INC1,2024-03-01 06:00:00,Scanner down,No light,Cable replaced,2024-03-01 09:00:00\n"
    )
    assert chains(log) == [["Scanner down\nNo light", "Cable replaced"]]
    assert log.records["datetime"].dt.hour.tolist() == [6, 9]


def test_a_shift_book_with_start_and_end_times_runs_past_midnight(read):
    log = read(
        "Datum;Beginn;Ende;Art;Beschreibung;Maßnahme\n"
        "01.03.2024;23:30;00:15;Störung;Band steht;Riemen neu\n01.03.2024;06:00;;Info;Besuch;angemeldet\n"
    )
    assert log.records["type"].tolist() == ["problem", "solution", "information"]
    assert str(log.records["datetime"][1]) == "2024-03-02 00:15:00"


def test_the_two_texts_of_a_row_can_be_named(read):
    log = read(
        "Tag;Was;Wie\n01.03.2024;Leck;Dichtung neu\n", columns={"datetime": "Tag", "text": "Was", "action": "Wie"}
    )
    assert chains(log) == [["Leck", "Dichtung neu"]]


def test_two_lists_that_name_each_other_are_linked_whatever_the_padding(read):
    log = read({"iw29.csv": NOTIFICATIONS, "iw39.csv": ORDERS})
    assert log.records["type"].tolist() == ["problem"] * 3 + ["solution"] * 3
    assert chains(log) == [["Pump leaks", "Seal replaced"], ["Valve stuck", "Valve freed"]]
    assert log.records["datetime"].dt.day.tolist() == [1, 2, 3, 4, 3, 6]


def test_the_numbers_of_two_lists_may_collide(read):
    records = read({"iw29.csv": NOTIFICATIONS, "iw39.csv": ORDERS}).records
    assert records["record_id"].tolist()[1:4] == ["000200", "000300", "solution-000200"]
    assert records["source_record_id"][3] == "000200"


def test_a_reference_counts_only_within_its_tenant_and_a_loose_one_is_a_doubt(read):
    log = read(
        "ID,Site,Date,Type,Text,Problem ID\n1,A,2024-03-01,fault,Leak,\n"
        "2,A,2024-03-02,fix,Sealed,1\n3,B,2024-03-02,fix,Elsewhere,1\n"
    )
    assert chains(log) == [["Leak", "Sealed"]]
    assert "row 4: it refers to '1'" in log.doubts[0]


def test_a_list_of_notifications_alone_is_left_to_the_classifier(read):
    log = read(NOTIFICATIONS)
    assert set(log.records["type"]) == set(log.records["chain_id"]) == {""}


def test_rows_whose_actions_are_all_still_open_are_problems(read):
    assert read("Datum;Beschreibung;Maßnahme\n01.03.2024;Leck;offen\n").records["type"].tolist() == ["problem"]


def test_a_list_that_could_be_of_either_kind_is_a_doubt(read):
    log = read("Order;Notification;Created on;Description\n5;1;01.03.2024;Sealed\n")
    assert "the id is taken from 'Order', not 'Notification'" in log.doubts[0]
