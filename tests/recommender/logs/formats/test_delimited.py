import csv
import datetime as dt
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender import InputError

TITLES = [("record_id", "datetime", "type", "text"), ("Meldung", "Datum", "Art", "Kurztext"),
          ("NUMBER ", "Created on", "Type", "Description")]  # fmt: skip
DATE_FORMS = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M:%S", "%d %b %Y %I:%M:%S %p", "%Y%m%d%H%M%S"]
TYPE_WORDS = {"problem": "Störung", "solution": "FIX", "information": "Info"}

texts = st.text("abcXYZäöß019 ,;|\t\n\"'=-.", max_size=30).map(lambda text: f"Pumpe {text}".strip())
times = st.datetimes(dt.datetime(1990, 1, 1), dt.datetime(2024, 1, 1)).map(lambda time: time.replace(microsecond=0))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    records=st.lists(st.tuples(times, st.sampled_from(list(TYPE_WORDS)), texts), min_size=1, max_size=6),
    titles=st.sampled_from(TITLES),
    order=st.permutations(range(4)),
    form=st.sampled_from(DATE_FORMS),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    above=st.sampled_from([[], [["Schichtbuch, März"], []], [["Datum:", "01.03.2024"], ["Werk:", "Nord"]]]),
    below=st.sampled_from([[], [["", "", "", ""]], [[], ["6 rows selected."]]]),
)
def test_random_logs_in_random_dialects_read_back(
    read, records, titles, order, form, separator, quoting, newline, encoding, above, below
):
    rows = [(f"00{n}", time.strftime(form), TYPE_WORDS[kind], text) for n, (time, kind, text) in enumerate(records)]
    file = io.StringIO(newline="")
    writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=newline)
    writer.writerows([*above, *([row[place] for place in order] for row in [titles, *rows]), *below])

    log = read(file.getvalue().encode(encoding))

    assert list(log.records[["datetime", "type", "text"]].itertuples(index=False, name=None)) == records
    assert log.records["record_id"].tolist() == [row[0] for row in rows]


def test_every_cell_is_text(read):
    log = read("record_id,tenant_id,datetime,text,funcloc\n007,NA,2024-03-01,null,10E1\n7,NA,2024-03-01,1.50,0010\n")
    assert log.records[["record_id", "tenant_id", "text", "funcloc"]].to_numpy().tolist() == [
        ["007", "NA", "null", "10E1"],
        ["7", "NA", "1.50", "0010"],
    ]


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\ndatetime;text\n2024-03-01;a, b\n",
        'datetime, text\n2024-03-01, "a, b"\n',
        "datetime;text;\r2024-03-01;a, b;\r;;\r",
        "datetime;text;note\n2024-03-01;a, b\n\x1a",
        '"datetime,text"\n"2024-03-01,""a, b"""\n',
        "```csv\ndatetime;text\n2024-03-01;a, b\n```\n",
    ],
)
def test_the_habits_of_editors_and_spreadsheets_change_nothing(read, content):
    assert read(content).records["text"].tolist() == ["a, b"]


def test_a_quote_that_is_never_closed_is_refused_and_swallows_nothing(read):
    with pytest.raises(InputError, match="the quote that opens in line 3 is never closed"):
        read('datetime\ttext\n2024-03-01\tLeck\n2024-03-02\t"Not-Aus gedrückt\n2024-03-03\tStart klemmt\n')


@pytest.mark.parametrize("cell", ['"Start" klemmt', '"a ""b"", c"\t', '3/4" pipe', '"a"b"c"'])
def test_loose_quotes_are_read_as_pandas_reads_them(read, cell):
    content = f"datetime,text\n2024-03-01,{cell}\n2024-03-02,next\n"
    assert read(content).table["text"].tolist() == pd.read_csv(io.StringIO(content))["text"].tolist()


def test_an_unquoted_separator_is_a_bad_row(read):
    with pytest.raises(InputError, match="more cells than the header in row 3"):
        read("datetime,text,funcloc\n2024-03-01,leak,A\n2024-03-02,hot, loud,B\n")


def test_an_unusual_separator_can_be_given(read):
    assert read("datetime~text\n2024-03-01~a,b\n", separator="~").records["text"].tolist() == ["a,b"]


def test_servicenows_apostrophe_is_no_part_of_the_text(read):
    assert read("opened_at,short_description\n2024-03-01,'- no flow\n").records["text"].tolist() == ["- no flow"]


@pytest.mark.parametrize("pasted", ["see\n|a|b|\n|---|---|", "mail\nMIME-Version: 1.0", "<html><table>"])
def test_another_format_pasted_into_a_cell_is_only_text(read, pasted):
    assert read(f'datetime,text\n2024-03-01,"{pasted}"\n').table["text"].tolist() == [pasted]


def test_a_stray_quote_that_an_inch_mark_closes_is_a_doubt(read):
    log = read('Datum;Text\n01.03.2024;"Not-Aus\n02.03.2024;Rohr 3/4"\n03.03.2024;"zwei\nZeilen"\n', again=False)
    assert [doubt.partition(": ")[2][:32] for doubt in log.doubts] == ["a quote in line 2 makes one cell"]
