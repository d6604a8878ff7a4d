import datetime as dt
import io
import re
import zipfile

import pytest
import xlwt

from recommender import InputError
from recommender.logs.formats import grid
from recommender.logs.formats.workbook import read_workbook

HEADER = ["Datum", "Uhrzeit", "Text"]
DAY = dt.datetime(2024, 3, 1)


def edited(data: bytes, pattern: str, replacement: str) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(pattern, replacement, source.read(name).decode()))
    return file.getvalue()


def open_document(rows: str) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<office:body><table:table table:name="Log">{rows}</table:table></office:body>'
        )
    return file.getvalue()


def test_a_shift_book_with_a_sheet_per_month_is_one_log(read, workbook):
    title = [["Schichtbuch Anlage 2"], []]
    sheets = {
        "Hinweise": [["Bitte jede Störung eintragen"]],
        "März": [*title, HEADER, [DAY, dt.time(6, 10), "Pumpe laut"], [], [DAY, dt.timedelta(hours=24), "Lager neu"]],
        "April": [*title, HEADER, ["02.04.2024", "7.30 Uhr", "Filter zu"]],
        "Vorlage": [HEADER, [DAY, "06:00", "Beispiel"]],
    }
    log = read({"buch.xlsx": workbook(sheets, hide="Vorlage")})
    assert log.records["datetime"].astype(str).tolist() == [
        "2024-03-01 06:10:00",
        "2024-03-02 00:00:00",
        "2024-04-02 07:30:00",
    ]
    assert not log.doubts


def test_sheets_can_be_chosen(read, workbook):
    data = workbook({name: [HEADER, [DAY, "06:00", name]] for name in ("2023", "2024 I", "2024 II")})
    assert read({"log.xlsx": data}, sheets="2024*").records["text"].tolist() == ["2024 I", "2024 II"]
    with pytest.raises(InputError, match=r"sheets=.* one of: 2023, 2024 I, 2024 II"):
        read({"log.xlsx": data}, sheets="2025")


def test_a_table_that_is_left_out_is_a_doubt(read, workbook):
    data = workbook({"Log": [HEADER, [DAY, "06:00", "Leck"]], "Alt": [["Wann", "Was"], [DAY, "Leck"]]})
    assert "sheet Alt was left out" in read({"log.xlsx": data}).doubts[0]


def test_a_merged_date_fills_its_range_and_no_more(read, workbook):
    rows = [HEADER, [DAY, "06:00", "eins"], [None, "07:00", "zwei"], [None, "08:00", "drei"]]
    assert read({"log.xlsx": workbook({"Log": rows}, merge="A2:A4")}).records["datetime"].dt.hour.tolist() == [6, 7, 8]
    with pytest.raises(InputError, match=r"no date in row 4\."):
        read({"log.xlsx": workbook({"Log": rows}, merge="A2:A3")})


def test_the_declared_size_of_a_sheet_is_ignored(read, workbook):
    data = edited(workbook({"Log": [HEADER, [DAY, "06:00", "Leck"]]}), '<dimension ref="[^"]*"', '<dimension ref="A1"')
    assert read({"log.xlsx": data}).records["text"].tolist() == ["Leck"]


def test_escaped_line_ends_are_no_part_of_the_text(read, workbook):
    data = workbook({"Log": [HEADER, [DAY, "06:00", "Leck_x000D_\nam Flansch"], [DAY, "07:00", "a\r\nb"]]})
    assert read({"log.xlsx": data}).records["text"].tolist() == ["Leck\nam Flansch", "a\nb"]


def test_numbers_as_ids_have_no_decimals(read, workbook):
    data = workbook({"Log": [["Nr.", "Werk", *HEADER], [400012345678, 1000, DAY, "06:00", "Leck"]]})
    assert read({"log.xlsx": data}).records.loc[0, ["record_id", "tenant_id"]].tolist() == ["400012345678", "1000"]


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_fills_the_memory(read, workbook):
    data = edited(workbook({"Log": [HEADER, [DAY, "06:00", "Leck"], ["x"]]}), 'r="A3"', 'r="ZZ1048576"')
    with pytest.raises(InputError, match="1,048,576 rows by 702 columns"):
        read({"log.xlsx": data})


def test_the_old_binary_format_is_read(read):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Log")
    for place, (title, value) in enumerate(zip(HEADER, [45352, 0.2569444444, "Lüfter"], strict=True)):
        sheet.write(0, place, title)
        sheet.write(1, place, value)
    book.save(file)
    record = read({"log.xls": file.getvalue()}).records.iloc[0]
    assert (str(record["datetime"]), record["text"]) == ("2024-03-01 06:10:00", "Lüfter")


def test_opendocument_is_read(read):
    def cell(text: str) -> str:
        return f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'

    date = '<table:table-cell office:value-type="date" office:date-value="2024-03-01T06:10:00"/>'
    rows = "".join(
        f"<table:table-row>{row}</table:table-row>" for row in (cell("Datum") + cell("Text"), date + cell("Leck"))
    )
    record = read({"log.ods": open_document(rows)}).records.iloc[0]
    assert (str(record["datetime"]), record["text"]) == ("2024-03-01 06:10:00", "Leck")


def test_a_cut_off_workbook_is_refused(read, workbook):
    with pytest.raises(InputError, match="damaged or cut off"):
        read({"log.xlsx": workbook({"Log": [HEADER]})[:500]})


def test_a_text_counts_for_each_cell_that_shares_or_repeats_it(workbook, monkeypatch):
    monkeypatch.setattr(grid, "MAX_BYTES", 100_000)
    text = "x" * 1000
    cell = f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
    repeated = open_document(f'<table:table-row table:number-rows-repeated="101">{cell}</table:table-row>')
    merged = workbook({"Log": [[text], *[[None, 1]] * 101]}, merge="A1:A102")
    for data in (workbook({"Log": [[text]] * 101}), merged, repeated):
        with pytest.raises(InputError, match="unpacks to more than the limit"):
            read_workbook(data)


def test_the_empty_cells_that_fill_an_opendocument_sheet_do_not_count():
    cell, rest = '<table:table-cell office:value="1"/>', '<table:table-cell table:number-columns-repeated="16383"/>'
    empty = f'<table:table-row table:number-rows-repeated="1048575">{rest}</table:table-row>'
    (sheet,) = read_workbook(open_document(f"<table:table-row>{cell}{rest}</table:table-row>{empty}"))
    assert sheet.cells.shape == (1, 1)


def test_rows_keep_their_numbers_below_a_gap(read, workbook):
    with pytest.raises(InputError, match="no date in row 13"):
        read({"log.xlsx": workbook({"Log": [HEADER, [DAY, "06:00", "Leck"], *[[]] * 10, ["", "07:00", "Lager"]]})})
