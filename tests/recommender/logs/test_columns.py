import pytest

from recommender import InputError


def first(log, *fields):
    return [str(log.records[field][0]) for field in fields]


@pytest.mark.parametrize(
    "header",
    [
        "Notification;MaintPlant;Notif.date;Notif. Time;Description;Functional Loc.",
        "Order;Plant;Malfunct. start;Start Malfn (T);Opr. short text;Equipment",
        "Meldung;Standortwerk;Meldungsdatum;Meldezeit;Kurztext;Techn. Platz",
        "AUFTRAG;werk;Datum (TT.MM.JJJJ);Uhrzeit;Beschreibung ;TECHNISCHER PLATZ",
        "Nr.;Standort;Angelegt am;Zeit;STOERUNG;Anlage",
        "Record ID;Site;Date;Time;Text;cmdb_ci",
    ],
)
def test_columns_are_known_by_their_english_and_german_titles(read, header):
    log = read(f"{header}\n4711;1000;01.03.2024;06:10:00;Pumpe laut;C1-B02\n")
    expected = ["4711", "1000", "2024-03-01 06:10:00", "Pumpe laut", "C1-B02"]
    assert first(log, "record_id", "tenant_id", "datetime", "text", "funcloc") == expected


def test_the_users_mapping_wins_even_over_native_titles(read):
    log = read("datetime,text,Notiz,tenant_id\n2024-03-01,a,b,north\n", columns={"text": "NOTIZ", "tenant_id": ""})
    assert first(log, "text", "tenant_id") == ["b", ""]


def test_of_three_descriptions_the_notifications_own_is_the_text(read):
    log = read(
        "Functional Loc.;Description;Equipment;Description;Notification;Description;Long text;Created on\n"
        "C1-B02;Feed pump of the first reactor;77;Centrifugal pump, steel;1;Seal leaks;X;01.03.2024\n"
        "C1-B03;Stirrer of the first reactor;78;Gear motor, flanged;2;Noisy;;01.03.2024\n"
    )
    assert log.records["text"].tolist() == ["Seal leaks", "Noisy"]
    assert "columns={'text'" in log.doubts[0]


def test_maximo_is_keyed_by_site_and_number_and_its_long_text_is_html(read):
    log = read(
        "WONUM,SITEID,REPORTDATE,DESCRIPTION,DESCRIPTION_LONGDESCRIPTION,LOCATION,ASSETNUM\n"
        "1001,A,2024-03-01,Pump\u00a0leaks,<div>p &lt; 2 bar</div><br /><b>urgent</b><!-- RICH TEXT -->,BR430,11\n"
        "1001,B,2024-03-01,Flow <5 and >2,,BR431,12\n"
    )
    assert log.records["text"].tolist() == ["Pump leaks\np < 2 bar urgent", "Flow <5 and >2"]
    assert log.records[["tenant_id", "record_id", "funcloc"]].to_numpy().tolist() == [
        ["A", "1001", "BR430"],
        ["B", "1001", "BR431"],
    ]


def test_each_sap_date_takes_its_own_time(read):
    log = read("Start Malfn (T);Malfunct. start;Notif. Time;Notif.date;Text\n05:00;01.03.2024;09:00;02.03.2024;x\n")
    assert first(log, "datetime") == ["2024-03-02 09:00:00"]


def test_a_complete_date_column_is_preferred(read):
    log = read("Malfunct. start;Created on;Text\n00000000;02.03.2024;x\n01.03.2024;02.03.2024;y\n")
    assert log.records["datetime"].dt.day.tolist() == [2, 2]


@pytest.mark.parametrize(("title", "duration"), [("Zeit", "15"), ("Ausfallzeit", "0:45")])
def test_a_duration_is_no_time_of_day(read, title, duration):
    assert first(read(f"Datum;{title};Text\n01.03.2024;{duration};Leck\n"), "datetime") == ["2024-03-01 00:00:00"]


def test_meldung_may_be_the_message_rather_than_its_number(read):
    log = read("Datum;Meldung\n01.03.2024;Pumpe läuft laut\n")
    assert first(log, "text") == ["Pumpe läuft laut"]
    assert first(log, "record_id") != ["Pumpe läuft laut"]


def test_types_are_known_in_both_languages_and_may_be_blank(read):
    rows = "".join(f"01.03.2024;{word};x\n" for word in ("Störung", "FAULT", "Loesung", "Massnahme", "fix", "Note", ""))
    assert read("Datum;Art;Text\n" + rows).records["type"].tolist() == [
        *["problem"] * 2,
        *["solution"] * 3,
        "information",
        "",
    ]


def test_a_type_column_of_other_things_is_left_alone_until_its_words_are_explained(read):
    content = "Datum;Typ;Text\n01.03.2024;M2;x\n01.03.2024;M3;y\n"
    assert read(content).records["type"].tolist() == ["", ""]
    assert "type_values=" in read(content).doubts[0]
    explained = read(content, type_values={"M2": "problem", "m3": "solution"})
    assert explained.records["type"].tolist() == ["problem", "solution"]


def test_an_unknown_native_type_is_an_error(read):
    with pytest.raises(InputError, match=r"an unknown type in row 2 \('banana'\)"):
        read("datetime,type,text\n2024-03-01,banana,x\n")


def test_a_native_log_with_a_column_called_action_keeps_one_record_a_row(read):
    assert len(read("datetime,type,text,action\n2024-03-01,problem,leak,call the fitter\n").records) == 1


def test_only_a_column_of_faults_alone_implies_their_type(read):
    assert first(read("Datum;Störung\n01.03.2024;Leck\n"), "type") == ["problem"]
    assert first(read("Datum;Störung / Maßnahme\n01.03.2024;Dichtung neu\n"), "type") == [""]


def test_a_plants_further_kinds_of_entry_are_left_to_the_classifier(read):
    log = read(
        "Datum;Art;Text\n01.03.2024;Störung;a\n01.03.2024;Wartung;b\n" + "01.03.2024;Störung;c\n01.03.2024;Umbau;d\n"
    )
    assert log.records[["type", "work_type"]].to_numpy().tolist()[1::2] == [["", "Wartung"], ["", ""]]
    assert "row 5: 'Umbau' is no known type" in log.doubts[0]


def test_a_given_type_stands_in_for_a_column_of_order_types(read):
    assert first(read("datetime,type,text\n2024-03-01,PM01,x\n", type="solution"), "type") == ["solution"]
