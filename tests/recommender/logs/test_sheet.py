import pytest

from recommender import InputError

HEADER, ROWS = "Nr.;Datum;Anlage;Text\n", ["1;01.03.2024;A;Pumpe laut\n", "2;02.03.2024;A;Lager neu\n"]


@pytest.mark.parametrize(
    "lines",
    [
        ["Schichtbuch\n", "\n", HEADER, *ROWS],
        ["Datum:;05.03.2024;Werk:;Nord\n", HEADER, *ROWS],
        ["Wann;;Was;\n", HEADER, *ROWS],
        [HEADER, "--;--;--;--\n", ROWS[0], ";;;\n", "  \n", ROWS[1]],
        [HEADER, ROWS[0], "\ufeff" + HEADER, ROWS[1]],
        ["Liste 1\n", HEADER, ROWS[0], "Seite 1 von 2\n", "Liste 2\n", HEADER, ROWS[1]],
        [HEADER, ";(TT.MM.JJJJ);;\n", *ROWS],
        [HEADER, "KW 9\n", *ROWS, "Summe;2;2;2\n"],
        [HEADER, *ROWS, "Exportiert am 05.03.2024\n"],
        [HEADER, *ROWS, "\n", "Nur für den internen Gebrauch\n"],
    ],
)
def test_titles_rules_and_footers_are_no_records(read, lines):
    log = read("".join(lines), again=False)
    assert log.table.to_numpy().tolist() == [row.strip().split(";") for row in ROWS]


def test_a_last_record_without_a_date_is_no_footer(read):
    with pytest.raises(InputError, match="no date in row 4"):
        read("".join([HEADER, *ROWS, ";;;Total loss of power\n"]))


def test_a_record_that_begins_like_a_footer_stays(read):
    assert len(read("text,datetime,type\nPrinted on wrong paper,2024-03-01,\nTotal failure,2024-03-02,\n").records) == 2


def test_rows_are_counted_as_a_spreadsheet_shows_them(read):
    with pytest.raises(InputError, match=r"row 5 \('gestern'\)"):
        read('Titel\n\nDatum;Text\n01.03.2024;"zwei\nZeilen"\ngestern;Leck\n')


def test_a_file_without_a_header_is_read_by_column_numbers(read):
    log = read("".join(ROWS), columns={"datetime": "Column 2", "text": "Column 4"})
    assert log.records["text"].tolist() == ["Pumpe laut", "Lager neu"]


def test_a_record_with_few_cells_is_no_footer_whatever_it_says(read):
    log = read("Datum;Art;Text\n01.03.2024;;Meldungen quittiert\n02.03.2024;Info;Leck\n", again=False)
    assert log.records["text"].tolist() == ["Meldungen quittiert", "Leck"]


def test_records_pasted_below_with_another_separator_are_bad_rows(read):
    with pytest.raises(InputError, match="no date in row 5"):
        read("".join([HEADER, *ROWS, "\n", "3,03.03.2024,A,Leck\n"]))


def test_records_above_the_header_are_a_doubt_and_titles_are_not(read):
    log = read("".join(["Stand:;05.03.2024;Werk:;Nord\n", ROWS[0], HEADER, ROWS[1]]), again=False)
    assert [doubt.partition(": ")[2][:18] for doubt in log.doubts] == ["row 2 was left out"]


def test_records_above_a_native_header_are_a_doubt_too(read):
    log = read("2024-03-01,problem,Leck\ndatetime,type,text\n2024-03-02,solution,Dichtung neu\n", again=False)
    assert [doubt.partition(": ")[2][:18] for doubt in log.doubts] == ["row 1 was left out"]
