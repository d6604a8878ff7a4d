import datetime as dt
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import recommender
from recommender import InputError, Store
from recommender.linking.result import worded
from recommender.logs import german, read_log
from ui.translation import translator_for

TITLES = ["Nr.", "Datum", "Art", "Anlage", "Text"]
ROWS = {
    "März": [
        [1, dt.datetime(2024, 3, 1, 8), "Störung", "P-101", "Pumpe P-101 undicht an der Dichtung"],
        [2, dt.datetime(2024, 3, 1, 10), "Maßnahme", "P-101", "Dichtung an Pumpe P-101 getauscht"],
    ],
    "April": [
        [3, dt.datetime(2024, 4, 2, 8), "Störung", "V-7", "Lüfter V-7 laut, Lager heiß"],
        [4, dt.datetime(2024, 4, 2, 11), "Maßnahme", "V-7", "=Lager am Lüfter V-7 erneuert"],
    ],
}


def write_book(path, *, with_ids=True, shape=False):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd.mm.yyyy hh:mm", "strings_to_formulas": False}) as book:
        for name, rows in ROWS.items():
            sheet = book.add_worksheet(name)
            sheet.write("A1", "Schichtbuch", book.add_format({"bg_color": "#FFFF00"}))
            for number, row in enumerate([TITLES, *rows], start=2):
                sheet.write_row(number, 0, row[not with_ids :])
        sheet.add_table(2, 0, 4, 3 + with_ids, {"columns": [{"header": title} for title in TITLES[not with_ids :]]})
        book.worksheets()[0].write_comment("B4", "Foto folgt")
        phones = book.add_worksheet("Telefon")
        phones.write_row(0, 0, ["Name", "Durchwahl", "Seit"])
        phones.write_row(1, 0, ["Warte Halle eins", 4711, dt.datetime(2020, 1, 1)])
        phones.write_url("A3", "https://example.org/plan", string="Plan")
        phones.write_formula("B3", "=B2+1")
        if shape:
            phones.insert_textbox("D2", "Nur im Notfall")
    return path


@pytest.fixture
def book(tmp_path):
    return write_book(tmp_path / "buch.xlsx")


def relink(path, language="en"):
    linking = recommender.link(path)
    worded(linking, translator_for(language)).write(path, overwrite=True)
    return linking.frame


def beside(path, sheet):
    return pd.read_excel(path, sheet, header=2, keep_default_na=False, engine="calamine")


def edit(path, sheet, **cells):
    workbook = openpyxl.load_workbook(path)
    for address, value in cells.items():
        workbook[sheet][address] = value
    workbook.save(path)


def test_a_workbook_comes_back_whole_with_the_links_beside_its_rows(book, tmp_path):
    for _ in range(2):
        recommender.link(book).write(output := tmp_path / "out.xlsx")
    workbook = openpyxl.load_workbook(output)
    assert workbook.sheetnames == ["Log", "März", "April", "Telefon"]
    assert (workbook["März"]["A1"].fill.fgColor.rgb, workbook["März"]["B4"].comment.text) == ("FFFFFF00", "Foto folgt")
    assert (workbook["Telefon"]["A3"].hyperlink.target, workbook["Telefon"]["B3"].value) == (
        "https://example.org/plan",
        "=B2+1",
    )
    (table,) = workbook["April"].tables.values()
    assert table.column_names == [cell.value for cell in workbook["April"][3]]
    solution = beside(output, "April").iloc[1]
    assert solution[["linked_to", "problem_text"]].tolist() == [3, "Lüfter V-7 laut, Lager heiß"]
    assert solution["problem_datetime"] == ROWS["April"][0][1]
    assert [cell.value for cell in workbook["Log"]["A"]][1:] == [1, 2, 3, 4]
    assert b"<f>" not in zipfile.ZipFile(output).read("xl/worksheets/sheet1.xml")

    fields = ["record_id", "datetime", "type", "text"]
    pd.testing.assert_frame_equal(read_log(output).records[fields], read_log(book).records[fields])
    store = Store.open(tmp_path / "store", create=True)
    assert [store.ingest(each).added for each in (book, output)] == [4, 0]
    edit(output, "April", E4="Lüfter steht")
    with pytest.raises(InputError, match="no earlier output"):
        recommender.link(book).write(output)


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize("with_ids", [True, False])
def test_people_go_on_writing_in_the_linked_workbook(tmp_path, language, with_ids):
    book = write_book(tmp_path / "buch.xlsx", with_ids=with_ids)
    first = relink(book, language)
    status = (german.TITLES if language == "de" else {}).get("link_status", "link_status")
    column = openpyxl.utils.get_column_letter(list(beside(book, "März").columns).index(status) + 1)
    row = [5, dt.datetime(2024, 4, 9, 8), "Störung", "T-1", "Tor klemmt"][not with_ids :]
    edit(book, "März", **{f"{column}5": "abgelehnt" if language == "de" else "rejected"})
    edit(
        book, "April", **{f"{'ABCDE'[at]}6": cell for at, cell in enumerate(row)}, **{"DE"[with_ids] + "4": "V-7 laut"}
    )

    for _ in range(2):
        frame = relink(book, language).set_index("Text")
        assert len(frame) == 5
        assert frame["link_status"][[ROWS["März"][1][4], ROWS["April"][1][4]]].tolist() == ["unlinked", "linked"]
        assert frame["linked_to"][ROWS["April"][1][4]] == first["linked_to"][3]
        assert frame["problem_text"][ROWS["April"][1][4]] == "V-7 laut"
    assert beside(book, "April").shape == (3, beside(book, "März").shape[1])

    workbook = openpyxl.load_workbook(book)
    workbook["März"].delete_rows(4)
    workbook.save(book)
    assert len(relink(book, language)) == 4


def test_a_decision_on_the_first_sheet_counts(book):
    frame = relink(book)
    column = openpyxl.utils.get_column_letter(list(frame.columns).index("link_status") + 1)
    edit(book, "Log", **{f"{column}3": "accepted"})
    assert relink(book)["reason"][1] == "accepted by a person"


def test_what_cannot_be_kept_is_named_and_never_costs_the_original(tmp_path, caplog):
    book = write_book(tmp_path / "buch.xlsx", shape=True)
    before, linking = book.read_bytes(), recommender.link(book)
    with pytest.raises(InputError, match="shapes and text boxes that cannot be kept"):
        linking.write(book, overwrite=True)
    with pytest.raises(InputError, match="cannot stand in for"):
        linking.write(book, overwrite=True, only_changes=True)
    linking.write(tmp_path / "out.xlsx")
    assert (book.read_bytes(), "lacks the workbook's shapes and text boxes" in caplog.text) == (before, True)


def test_a_workbook_that_has_changed_during_the_run_is_not_overwritten(book):
    linking = recommender.link(book)
    edit(book, "April", E4="Lüfter steht")
    with pytest.raises(InputError, match="has changed since it was read"):
        linking.write(book, overwrite=True)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_german_output_reads_back_as_the_english_one(tmp_path, name):
    rows = [row[1:] for rows in ROWS.values() for row in rows]
    log = pd.DataFrame(rows, columns=TITLES[1:]).assign(Begründung="eigene", Art=["Störung", "", "", "Maßnahme"])
    first = recommender.link(log).frame
    first.loc[1, "link_status"], first.loc[2, "state"] = "accepted", "waiting"
    linking = recommender.link(first)
    linking.write(tmp_path / f"en-{name}")
    for _ in range(2):
        worded(linking, translator_for("de")).write(tmp_path / name)
    ours, theirs = read_log(tmp_path / name), read_log(tmp_path / f"en-{name}")
    pd.testing.assert_frame_equal(ours.records, theirs.records)
    assert ours.records[["link_status", "decision"]].to_numpy().tolist()[1:3] == [["accepted", ""], ["", "waiting"]]
    assert set(ours.table["Begründung"]) == {"eigene"}


def test_the_reader_knows_the_german_of_the_reasons_that_it_needs():
    assert {reason: translator_for("de").reason(reason) for reason in german.READ_REASONS} == german.READ_REASONS


@pytest.mark.parametrize("language", ["en", "de"])
def test_ids_and_decisions_hold_where_each_sheet_counts_from_one(tmp_path, language):
    book = write_book(tmp_path / "buch.xlsx")
    edit(book, "April", A4=1, A5=2)
    edit(book, "März", A6=3, B6=dt.datetime(2024, 3, 9, 8), C6="Störung", E6="Tor klemmt")
    before = relink(book, language).set_index("Text")["record_id"]
    status = (german.TITLES if language == "de" else {}).get("link_status", "link_status")
    column = openpyxl.utils.get_column_letter(list(beside(book, "März").columns).index(status) + 1)
    edit(book, "März", E4="Pumpe P-101 tropft", **{f"{column}5": "bestätigt" if language == "de" else "accepted"})
    edit(book, "April", A6=3, B6=dt.datetime(2024, 4, 9, 8), C6="Störung", E6="Säge steht")

    for _ in range(2):
        after = relink(book, language).rename(columns={"Nummer (gelesen)": "record_id"}).set_index("Text")
        assert after["record_id"][["Pumpe P-101 tropft", "Tor klemmt", "Säge steht"]].tolist() == [
            before[ROWS["März"][0][4]],
            before["Tor klemmt"],
            "April-3",
        ]
        assert after["reason"][ROWS["März"][1][4]] == "accepted by a person"
        assert after.columns.is_unique and "normalised_record_id" not in after
