"""Small made-up imitations of real exports, each of which was once misread or refused."""

from pathlib import Path

import pandas as pd
import pytest

import recommender
from recommender import InputError, Profile, Store
from recommender.logs import read_log

EXPORTS = Path(__file__).with_name("exports")


@pytest.fixture
def export(read):
    return lambda name, **settings: read({name: (EXPORTS / name).read_bytes()}, **settings)


def times(log):
    return log.records["datetime"].astype(str).tolist()


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("empty-comments.csv", {"text": "Request"}),
        ("jira.csv", {"record_id": "Issue key", "text": "Summary", "action": None}),
        ("long-title.csv", {"record_id": "Fault_ID", "action_datetime": "DateClosed"}),
        ("long-title.csv", {"action": "Technician Notes/Follow-up Work And Action Notes"}),
        ("date-created.csv", {"datetime": "Date Created"}),
        ("hint-shop.csv", {"datetime": "Entry_Date", "text": "Reason", "funcloc": "Mchn_Name"}),
        ("odata-s4.json", {"datetime": "NotificationCreationDate", "text": "NotificationText"}),
        ("odata-s4.json", {"record_id": "MaintenanceNotification", "time": "NotificationCreationTime"}),
    ],
)
def test_columns_are_found_without_options(export, name, columns):
    log = export(name)
    assert ({field: log.sources[0].columns.get(field) for field in columns}, log.doubts) == (columns, ())


@pytest.mark.parametrize("title", ["Date_Created", "date_created", "Entry_Date", "createdDate", "CREATION DT"])
def test_a_title_is_matched_by_its_words(read, title):
    log = read(f"Due date,{title},Changed,Description\n2024-04-01,2024-03-14,2024-05-01,Pump leaks\n")
    assert times(log) == ["2024-03-14"]


@pytest.mark.parametrize("name", ["odata-time.json", "odata-s4.json"])
def test_odata_has_its_time_of_day_as_a_duration(export, name):
    assert times(export(name)) == ["2024-03-14 06:30:00", "2024-03-14 16:00:00", "2024-03-14 22:05:10"]


def test_unix_time_is_utc_in_any_zone(export):
    assert times(export("unix.csv", timezone="Europe/Berlin"))[0] == "2024-03-14 06:00:00"


def test_a_night_shift_runs_past_midnight_and_is_linked(export):
    assert times(export("night-shift-date.csv"))[2] == "2024-03-15 01:15:00"
    assert recommender.link(EXPORTS / "night-shift-date.csv").frame["link_status"][2] == "linked"


@pytest.mark.parametrize(
    ("rows", "day", "is_doubt"),
    [
        (["15;Früh;06:30", "14;Nacht;01:15", "14;Nacht;23:40", "13;Spät;15:00"], 15, False),
        (["14;Nacht;23:40", "15;Nacht;01:15", "15;Früh;06:30"], 15, False),
        (["13;Spät;15:00", "14;Nacht;01:15"], 14, True),
        (["14;;23:40", "14;;01:15", "15;;06:30"], 15, False),
        (["14;;23:40", "14;;01:15", "14;;09:00", "14;;08:00"], 14, False),
    ],
)
def test_only_the_order_of_the_rows_moves_a_night(read, rows, day, is_doubt):
    log = read("Datum;Schicht;Uhrzeit;Text\n" + "".join(f"{row[:2]}.03.2024{row[2:]};Leck\n" for row in rows))
    assert (f"2024-03-{day} 01:15:00" in times(log), bool(log.doubts)) == (True, is_doubt)


def test_dates_that_excel_half_converted_are_put_right_with_a_doubt(export):
    log = export("half-converted-dates.xlsx")
    assert log.records["datetime"].dt.strftime("%m-%d").tolist() == [f"03-{day}" for day in range(10, 16)]
    assert "swapped day and month" in log.doubts[0]


def test_a_formula_around_an_id_is_no_part_of_it(export):
    first = export("excel-eq.csv").records.iloc[0]
    assert (first["record_id"], first["funcloc"]) == ("000123", "0010-01")


def test_a_work_type_is_no_record_type(export):
    log = export("work-type.csv")
    assert set(log.records["type"]) == {""}
    assert "the column 'Type' was not used" in log.doubts[0]


def test_placeholders_and_rounded_numbers_are_no_ids(export):
    assert export("na-ids.csv").records["record_id"].str[:2].tolist()[:4] == ["r-", "70", "70", "r-"]
    log = export("sci-ids.csv")
    assert (log.records["record_id"].nunique(), "rounded by a spreadsheet" in log.doubts[0]) == (3, True)


def test_a_tab_after_a_quote_is_read_as_pandas_reads_it(export):
    assert (
        export("tab-after-quote.csv").records["text"].tolist()
        == pd.read_csv(EXPORTS / "tab-after-quote.csv")["text"].tolist()
    )


def test_a_title_that_must_be_typed_is_listed_whole():
    with pytest.raises(InputError, match="'Technician Notes/Follow-up Work And Action Notes'"):
        read_log(EXPORTS / "long-title.csv", Profile(columns={"action": "Technician Notes/Follow-up Work And Acti"}))


def test_a_store_keeps_both_rounded_ids_and_offers_no_status_as_a_fix(tmp_path):
    store = Store.open(tmp_path, create=True)
    assert [store.ingest(EXPORTS / name).added for name in ("sci-1.csv", "sci-2.csv", "jira.csv")] == [1, 1, 4]
    store.link()
    assert "Won't Do" not in store.history()["text"].tolist()


def test_two_close_columns_are_shown_with_their_values_and_unused_prose_is_a_doubt(read):
    log = read(
        "Date raised,Date logged,Fault text,Handover\n"
        "2024-03-13,2024-03-14,Pump leaks at the seal,tell the day shift about it\n"
        "2024-03-15,2024-03-16,Fan is noisy,watch it over the weekend\n"
    )
    assert "'Date raised' ('2024-03-13', '2024-03-15') was taken, and not 'Date logged' ('2024-03-14'" in log.doubts[0]
    assert "the text in 'Handover' ('tell the day shift about it'" in log.doubts[1]


def test_a_file_without_titles_is_read_by_its_values(read):
    assert read("01.03.2024,7,Filter ist zu\n").records["text"].tolist() == ["Filter ist zu"]


def test_rows_that_differ_are_never_to_be_removed(read):
    with pytest.raises(InputError, match="The rows differ, so correct their ids"):
        read("record_id,datetime,text\n1,2024-03-01,Leck\n1,2024-03-02,Riss\n")


@pytest.mark.parametrize(
    "written",
    ["14-MAR-24 06.30.00.000000 AM", "2024-03-14-06.30.00.000000", "Mar 14 2024 06:30:00:000AM", "14MAR2024:06:30:00",
     "2024-03-14 07:30:00.123+01", "#2024-03-14 06:30#", "1710397800000000", "20.240.314.063.000"],
)  # fmt: skip
def test_the_spellings_of_databases_are_read(read, written):
    assert times(read(f"inserted;msg\n{written};Pumpe ist laut\n".replace("inserted", "log_ts"))) == [
        "2024-03-14 06:30:00"
    ]


def test_a_time_of_day_without_colons_is_found_and_a_duration_is_not(read):
    log = read("ERF_DATUM;STILLSTAND_ZEIT;ERF_ZEIT;BEFUND\n20240314;013000;143000;Pumpe ist laut\n")
    assert times(log) == ["2024-03-14 14:30:00"]


@pytest.mark.parametrize(("work_type", "role"), [("CM", "repair"), ("PM", "routine"), ("Wartung", "routine")])
def test_planned_work_is_routine(work_type, role):
    log = pd.DataFrame(
        {
            "Date": ["2024-03-01 08:00", "2024-03-02 09:00"],
            "Type": ["problem", "solution"],
            "Work type": ["", work_type],
            "Description": ["Gearbox is noisy", "Changed the gearbox oil seal"],
        }
    )
    assert recommender.link(log, threshold=1).frame["role"][1] == role


def test_a_date_that_is_written_once_a_day_holds_for_the_rows_below(read):
    rows = [
        "15.04.2024;06:20;Lüfter ist laut",
        ";10:07;Wasser zu hart",
        ";12:54;Sonde springt",
        "16.04.2024;07:00;Tor zu",
    ]
    log = read("\n".join(["Tag;Uhr;Vorkommnis", *rows]))
    assert [each[8:13] for each in times(log)] == ["15 06", "15 10", "15 12", "16 07"]
    assert "read as the one above" in log.doubts[0]


def test_a_sum_below_the_book_is_no_record(read):
    assert (
        len(
            read("Date;M/C;Fault;Cure;Mins\n17.03.2025;Filler;glue pot cold;new fuse;35\n;;;;\n;;;Total D/T;35").records
        )
        == 2
    )


def test_the_machine_is_a_better_funcloc_than_its_hall(read):
    rows = [f"2025-04-0{n},Plant 2,CH-0{n},Low flow alarm keeps coming" for n in range(1, 6)]
    log = read("\n".join(["Opened,Location,Configuration item,Short description", *rows]))
    assert log.records["funcloc"][0] == "CH-01"
