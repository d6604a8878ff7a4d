import quopri

import pytest

from recommender import InputError
from recommender.logs.formats.markup import read_markup

PAGE = """<html><head><style>td {mso-number-format:"@"}</style></head><body>
<table><tr><td colspan=3>Meldungen</td></tr>
<tr><th>Meldung</th><th>Datum</th><th>Kurztext</th></tr>
<tr><td>0042<td rowspan="2">01.03.2024<td><font>L&uuml;fter&nbsp;laut<br>und
   heiß</font>
<tr><td>0043</td><td>Druck &lt; 2 bar</td></tr></table>
<table><tr><th>Meldung</th><th>Datum</th><th>Kurztext</th></tr>
<tr><td>0044</td><td>02.03.2024</td><td><table><tr><td>Filter</td><td>zu</td></tr></table></td></tr></table>
</body></html>"""
ARCHIVE = (
    b'MIME-Version: 1.0\r\nContent-Type: multipart/related; boundary="next"\r\n\r\n--next\r\n'
    b'Content-Type: text/html; charset="utf-8"\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n'
    + quopri.encodestring(PAGE.encode())
    + b"\r\n--next--\r\n"
)
XML = """<?xml version="1.0"?><Workbook xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet">
<Styles><Style ss:ID="a"/></Styles><Worksheet ss:Name="Log"><Table>
<Row><Cell><Data>Datum</Data></Cell><Cell><Data>Anlage</Data></Cell><Cell><Data>Text</Data></Cell></Row>
<Row><Cell><Data ss:Type="DateTime">2024-03-01T06:10:00.000</Data></Cell>
<Cell ss:Index="3"><Data><![CDATA[p < 2 bar]]></Data></Cell></Row></Table></Worksheet></Workbook>"""


@pytest.mark.parametrize("content", [PAGE, PAGE.encode("utf-16"), PAGE.encode("cp1252"), ARCHIVE])
def test_an_xls_may_be_a_web_page(read, content):
    records = read({"export.xls": content}).records
    assert records["record_id"].tolist() == ["0042", "0043", "0044"]
    assert records["text"].tolist() == ["Lüfter laut\nund heiß", "Druck < 2 bar", "Filter zu"]
    assert records["datetime"].dt.day.tolist() == [1, 1, 2]


def test_an_xls_may_be_xml_that_leaves_out_empty_cells(read):
    record = read({"export.xls": XML}).records.iloc[0]
    assert (str(record["datetime"]), record["funcloc"], record["text"]) == ("2024-03-01 06:10:00", "", "p < 2 bar")


def test_an_xls_may_be_utf16_text_with_tabs(read):
    content = "Liste\r\n\r\n\tDatum\tKurztext\r\n\r\n\t01.03.2024\tLüfter laut\r\n".encode("utf-16")
    assert read({"export.xls": content}).records["text"].tolist() == ["Lüfter laut"]


def test_a_login_page_saved_in_place_of_the_export_is_refused(read):
    with pytest.raises(InputError, match="without a table"):
        read("<!DOCTYPE html><html><body>Please sign in</body></html>")


@pytest.mark.parametrize("text", ["p<a bar", "<!-- so", "<![x", "<![CDATA[", '<a b="', "&#" + "9" * 5000], ids=len)
def test_what_a_cell_opens_and_never_closes_is_text(text):
    (grid,) = read_markup(f'<table><tr><td>{text}</td></tr><tr><td class="a">next</td></tr></table>')
    assert grid.cells[0].tolist() == [text, "next"]


def test_a_style_that_is_never_closed_hides_no_rows():
    assert read_markup("<tr><td>a<style><tr><td>b</table>")[0].cells[0].tolist() == ["a", "b"]


@pytest.mark.parametrize("page", ["<tr><td>1<td>cut o", "<table><tr><td>1<td><table><tr><td>2<td>b</table>"])
def test_a_page_that_ends_inside_a_cell_is_refused(page):
    with pytest.raises(InputError, match="ends inside row 1"):
        read_markup(page)


def test_a_merged_cell_does_not_reach_into_the_next_sheet():
    first, second = '<Row><Cell ss:MergeDown="1">a</Cell></Row><Row/>', "<Row><Cell>b</Cell></Row>"
    grids = read_markup(f'<Worksheet ss:Name="1">{first}</Worksheet><Worksheet ss:Name="2">{second}</Worksheet>')
    assert [grid.cells.to_numpy().tolist() for grid in grids] == [[["a"], ["a"]], [["b"]]]


def test_a_table_tag_in_a_text_swallows_no_rows():
    (grid,) = read_markup("<table><tr><td>1</td><td><table></td></tr><tr><td>2</td><td>b</table></td></tr></table>")
    assert grid.cells[0].tolist() == ["1", "2"]


@pytest.mark.parametrize(
    "page",
    [
        "<table><tr><td colspan=9999>Log<tr><td>1<td>Leck</table>",
        '<table><tr title="<i>"><td title="<b>p</b>">1<td title=\'p<soll\'>Leck</table>',
        "<html><table><tr><td>1<td>Leck</html>",
    ],
)
def test_a_row_is_read_as_a_browser_shows_it(page):
    assert read_markup(page)[0].cells.iloc[-1, :2].tolist() == ["1", "Leck"]
