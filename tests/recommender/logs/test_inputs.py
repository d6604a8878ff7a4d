import gzip
import io
import zipfile

import pandas as pd
import pytest

from recommender import InputError
from recommender.logs import read_log
from recommender.logs.formats import grid

LOG = "datetime,text\n2024-03-01,Filter blocked\n"


def zipped(*names: str) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, LOG + " " * 2000)
    return file.getvalue()


@pytest.mark.parametrize("content", [gzip.compress(LOG.encode()), zipped("log.csv")])
def test_a_packed_file_is_unpacked(read, content):
    assert read(content).records["text"].tolist() == ["Filter blocked"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"datetime,text\n", "titles but no records"),
        (b"%PDF-1.7", "a PDF, not a table"),
        (bytes(range(1, 128)), "neither text nor a workbook"),
        (bytes(range(1, 256)), "not text in Unicode or cp1252"),
        (zipped("a.csv", "b.csv"), "several files"),
        (b"datetime,type\n2024-03-01,problem\n", "no column with texts.*'datetime', 'type'"),
        (b"A,B,C\n01.03.2024,05.03.2024,Filter ist zu\n", r"whether to take 'A' \('01.03.2024'\) or 'B' \('05.03"),
        (b"Datum,Halle\n01.03.2024,Halle eins\n02.03.2024,Halle eins\n", "no column with texts.*'TITLE'"),
    ],
)
def test_a_file_that_is_no_log_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message) as raised:
        read(content)
    assert "log.csv" in str(raised.value)


def test_a_missing_file_a_folder_and_a_file_given_twice_are_refused(tmp_path):
    for source, message in ((tmp_path / "no.csv", "No such file"), (tmp_path, "folder"), (["a", "a"], "given twice")):
        with pytest.raises(InputError, match=message):
            read_log(source)


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_BYTES", 20, LOG),
        ("MAX_BYTES", 1000, gzip.compress(LOG.encode() * 100)),
        ("MAX_BYTES", 1000, zipped("log.csv")),
        ("MAX_BYTES", 1000, zipped("[Content_Types].xml")),
        ("MAX_COLUMNS", 1, LOG),
        ("MAX_CELL_LENGTH", 12, LOG),
    ],
)
def test_a_file_beyond_a_limit_is_refused(read, monkeypatch, limit, value, content):
    monkeypatch.setattr(grid, limit, value)
    with pytest.raises(InputError, match="limit"):
        read(content)


def test_a_setting_that_fits_nothing_is_an_error(read):
    with pytest.raises(InputError, match="no column 'Ort' for funcloc"):
        read(LOG, columns={"funcloc": "Ort"})
    with pytest.raises(InputError, match=r"No file or sheet is called 'notes\.csv'"):
        read(LOG, files={"notes.csv": {"type": "information"}})


def test_exactly_ten_thousand_rows_may_be_a_cut_off_export(tmp_path, caplog):
    path = tmp_path / "incidents.csv"
    path.write_text("number,opened_at,short_description\n" + "".join(f"INC{n},2024-03-01,x\n" for n in range(10_000)))
    read_log(path)
    assert "exactly 10,000 rows" in caplog.text


def test_a_long_cell_is_refused_by_name_also_if_it_has_many_lines(read):
    with pytest.raises(InputError, match="row 2: the cell in 'text' has 1,000,002 characters"):
        read('datetime,text\n2024-03-01,"' + ("x" * 500_000 + "\n") * 2 + '"\n')


@pytest.mark.parametrize("source", [None, b"log.csv", [pd.DataFrame()], {"Sheet1": pd.DataFrame()}, io.StringIO(LOG)])
def test_what_is_neither_path_nor_frame_is_refused(source):
    with pytest.raises(InputError, match="Give a path, a list of paths, or one pandas DataFrame"):
        read_log(source)


def test_a_path_is_no_profile():
    with pytest.raises(InputError, match=r"Profile\.load"):
        read_log("log.csv", "plant.toml")


@pytest.mark.parametrize("name", ["Datum", None])
def test_an_index_of_times_serves_where_no_column_does(name):
    frame = pd.DataFrame({"text": "Leck"}, pd.DatetimeIndex(["2024-03-01 06:10"], name=name))
    assert read_log(frame).records["datetime"].tolist() == list(frame.index)
