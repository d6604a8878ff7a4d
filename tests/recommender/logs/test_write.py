import csv
import datetime as dt
import io
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from recommender import InputError, StorageError
from recommender.logs import Output, check_output, read_log, write_table

FRAME = pd.DataFrame({"Datum": ["01.03.2024"], "Text": ["Lüfter; laut"], "Wert": [0.5]})
PLAIN = "Datum,Text,Wert\n01.03.2024,Lüfter; laut,0.5\n".encode()
GERMAN = '\ufeffDatum;Text;Wert\r\n01.03.2024;"Lüfter; laut";0,5\r\n'.encode()


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("Datum,Text\n01.03.2024,ä\n", {}, PLAIN),
        ("Datum\tText\n01.03.2024\tä\n", {}, PLAIN),
        ("Datum;Text\n01.03.2024;ä\n".encode("cp1252"), {}, GERMAN),
        ("Datum,Text\n01.03.2024,ä\n", {"output_separator": ";"}, GERMAN),
    ],
)
def test_a_csv_suits_whoever_made_the_input(read, tmp_path, content, options, expected):
    write_table(FRAME, tmp_path / "out.csv", read(content, **options).dialect)
    assert (tmp_path / "out.csv").read_bytes() == expected


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("=+-@'\"\t\r\n,; 1a", max_size=5), min_size=1, max_size=20))
def test_any_cell_comes_back_exactly(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("cells") / "out.csv"
    write_table(pd.DataFrame({"datetime": "2024-03-01", "text": cells, "type": "problem"}), path)
    assert read_log(path).table["text"].tolist() == cells


def test_what_a_spreadsheet_would_compute_stays_text(tmp_path):
    frame = pd.DataFrame({"=title": ["=10LAC10AP001", "- seal replaced", "@shift", "+A1", "-5", "-"]})
    write_table(frame, tmp_path / "out.csv")
    written = [row[0] for row in csv.reader(io.StringIO((tmp_path / "out.csv").read_text()))]
    assert written == ["'=title", "'=10LAC10AP001", "'- seal replaced", "'@shift", "'+A1", "-5", "-"]
    write_table(frame, tmp_path / "out.xlsx")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")


def test_a_workbook_keeps_each_cells_type(tmp_path):
    cells = ["007", 7, 0.5, dt.datetime(2024, 3, 1, 6, 10), dt.date(2024, 3, 1), dt.time(6, 10), "=A1", "<r>x</r>"]
    write_table(pd.DataFrame({"mixed": [*cells, 2**60, None, "end"]}), tmp_path / "out.xlsx")
    rows = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0).to_python()
    assert [row[0] for row in rows] == ["mixed", *cells, str(2**60), "", "end"]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.XLSX", "out.parquet"])
def test_every_format_reads_back_as_the_same_records(read, workbook, tmp_path, name):
    rows = [["Nr.", "Datum", "Text", "Text"], [1, dt.datetime(2024, 3, 1, 6), "a\nb", ""], ["02", "02.03.2024", 5, ""]]
    log = read({"log.xlsx": workbook({"Log": rows})})
    write_table(log.table.rename(columns=log.titles), tmp_path / name, log.dialect)
    pd.testing.assert_frame_equal(read_log(tmp_path / name).records, log.records)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(InputError, match="Excel's limit is 32,767"):
        write_table(pd.DataFrame({"text": ["x" * 40_000]}), tmp_path / "out.xlsx")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.xlsx", "old")]


@pytest.mark.parametrize(
    ("name", "message"), [(".", "is a folder"), ("out.pdf", "End its name in .csv"), ("no/out.csv", "no folder")]
)
def test_an_unusable_output_is_refused_early(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name, Output.LOG)


def test_an_input_is_never_replaced_unasked_under_any_name(tmp_path):
    source = tmp_path / "log.csv"
    source.write_text("x")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("log.csv", "soft.csv", "hard.csv"):
        with pytest.raises(InputError, match="also an input"):
            check_output(tmp_path / name, Output.LOG, [source])
        check_output(tmp_path / name, Output.LOG, [source], overwrite=True)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_column_of_any_type_can_be_written(tmp_path, name):
    odd = {"sparse": pd.arrays.SparseArray([7]), "complex": [1j], "bins": pd.cut([1], 1), "pairs": [{(1, 2): 3}]}
    frame = pd.DataFrame({"datetime": "2024-03-01", "text": "x", "huge": pd.Series([10**400], dtype=object), **odd})
    write_table(frame, tmp_path / name)
    assert read_log(tmp_path / name).table.loc[0, ["complex", "pairs"]].tolist() == ["1j", "{(1, 2): 3}"]


def test_a_full_disk_is_no_fault_of_the_input(tmp_path, full_disk):
    with pytest.raises(StorageError, match=r"No space left on device\. Make room"):
        write_table(pd.DataFrame({"text": ["Leck"]}), tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == []
