"""Each parser of ours as a function of a file, with valid files and telling fragments for fuzz.py to start from."""

import gzip
import io
import json
import quopri
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import xlwt

from recommender import options
from recommender.evaluation import evaluate
from recommender.logs import Profile, describe, read_log, write_table
from recommender.logs.dates import AmbiguousDateError, as_datetimes, date_text, parse_times
from recommender.logs.formats import read_grids
from recommender.logs.formats.decoding import decode
from recommender.logs.funclocs import funcloc_paths
from recommender.review.sheet import read_sheet
from recommender.search.files import read_glossary, read_queries

FRAGMENTS = (
    '"', '""', 'a","b\n', '"a;', ";", ",", "|", "\t", "\n", "\r", " ", "'", "=", "\0", "-", ".", "/", ":", "9", "ä",
    "(", "<", ">", "<a ", '<a b="', "<!--", "<![CDATA[", "<![x", "<style>", "<table>", "</table>", "<td rowspan=9>",
    "<b x=", "&", "&#9", "amp;", "[", '{"a":', "\\ud800", "1e999", "Summe ", "24:00", "31.12.9999", "0001-01-01",
    "+14:00", "sep=",
)  # fmt: skip
SPOT = "Pumpe"
"""Stands in every valid file, where fragments go."""

TITLES = ["Meldung", "Datum", "Uhrzeit", "Werk", "Art", "Kurztext", "Techn. Platz", "Maßnahme", "zu Meldung"]
ROWS = [
    ["0041", "01.03.2024", "06:10", "Nord", "Störung", "Pumpe <b>laut</b>", "Pumpe-B02", "Lager neu", "Pumpe"],
    ["0042", "2024-03-31T02:30+01:00", "", "Nord", "Lösung", "Öl gewechselt", "=10LAC10AP001", "", "41"],
]
DATES = (
    "14.03.2024 18:05\n3/14/24 6:05 PM\nMo, 4. März 2024\t7.30 Uhr\n45352,25\t0,5\n1709273400\n20240301\t061000\nPumpe"
)
ENCODINGS = ("cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp850")
SHEET = (
    '<worksheet><sheetData><row r="1"><c r="A1" t="inlineStr"><is><t>Pumpe</t></is></c></row>'
    '<row r="2"><c r="B2" t="d"><v>2024-03-01T06:10:00</v></c><c r="C2"><f>1+1</f><v>2</v></c></row></sheetData>'
    '<mergeCells><mergeCell ref="A1:A2"/></mergeCells></worksheet>'
)
OPEN_SHEET = (
    '<office:body><table:table table:name="Log"><table:table-row table:number-rows-repeated="2">'
    '<table:table-cell office:value-type="time" office:time-value="PT06H10M00S" table:number-columns-repeated="2"/>'
    '<table:table-cell office:value-type="string"><text:p>Pumpe<text:s text:c="2"/></text:p></table:table-cell>'
    "</table:table-row></table:table></office:body>"
)
PROFILE = """timezone = "Europe/Berlin"\nencoding = "cp1252"\nseparator = "tab"\nfuncloc_widths = [2, 3]
[columns]\ntext = ["Pumpe", "Notiz"]\n[type_values]\nM2 = "problem"\n[files."a*"]\ntenant = 10\n"""


class Parser(NamedTuple):
    parse: Callable[[Path], object]
    seeds: list[str | bytes]
    runs: int
    """As many as take a few seconds."""


def delimited(rows: list[list[str]], separator: str = ";") -> str:
    return "".join(separator.join(row) + "\n" for row in rows)


def sap_list(rows: list[list[str]]) -> str:
    header, *lines = ("|" + "|".join(cell.ljust(24) for cell in row) + "|\n" for row in rows)
    return "".join(["05.03.2024  Liste  1\n", "-" * 60 + "\n", header, "-" * 60 + "\n", *lines])


def markup(rows: list[list[str]]) -> str:
    return "<table>" + "".join("<tr><td>" + "</td><td>".join(row) + "</td></tr>\n" for row in rows) + "</table>"


def zipped(members: dict[str, str | bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            with archive.open(name, "w") as member:
                member.write(content.encode() if isinstance(content, str) else content)
    return file.getvalue()


def xlsx(sheet: str | bytes, shared: str = "<sst></sst>") -> bytes:
    relation = '<Relationships><Relationship Id="r1" Type="{}" Target="{}"/></Relationships>'
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    return zipped(
        {
            "_rels/.rels": relation.format(kind + "officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": '<workbook><sheets><sheet name="Log" sheetId="1" r:id="r1"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": relation.format(kind + "worksheet", "worksheets/sheet1.xml"),
            "xl/worksheets/sheet1.xml": sheet,
            "xl/sharedStrings.xml": shared,
        }
    )


def ods(content: str | bytes) -> bytes:
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest:manifest/>", "content.xml": content})


def parsers() -> dict[str, Parser]:
    table, frame = [TITLES, *ROWS], pd.DataFrame(ROWS, columns=TITLES)
    text, page = delimited(table), markup(table)
    archive = b"MIME-Version: 1.0\nContent-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n"
    xml = '<?xml?><Worksheet ss:Name="a"><Row><Cell ss:Index="2" ss:MergeDown="1"><![CDATA[Pumpe]]></Cell></Row><Row/>'
    objects = [frame.to_json(orient=orient) for orient in ("records", "columns", "split", "table")]
    return {
        "delimited": Parser(_grids, [text, 'sep=,\na,b\n"1\n2","x ""y"""\n', delimited(table, "\t")], 2000),
        "SAP list": Parser(_grids, [sap_list(table)], 2000),
        "markup": Parser(_grids, [page, xml, archive + quopri.encodestring(page.encode())], 3000),
        "JSON": Parser(_grids, [*objects, json.dumps(table), '{"a":{"value":1}}\n{"b":[2]}'], 5000),
        "decoding": Parser(lambda path: decode(path.read_bytes()), [text.encode(each) for each in ENCODINGS], 5000),
        "xlsx": Parser(lambda path: _packed(path, xlsx), [SHEET], 3000),
        "ods": Parser(lambda path: _packed(path, ods), [OPEN_SHEET], 3000),
        "xls, zip, gzip": Parser(
            _grids, [_xls(), xlsx(SHEET), zipped({"a": text}), gzip.compress(b"a", mtime=0)], 5000
        ),
        "Parquet": Parser(_grids, [frame.iloc[:, 5:7].assign(at=pd.Timestamp(0)).to_parquet(compression=None)], 3000),
        "dates": Parser(_dates, [DATES], 1500),
        "funcloc table": Parser(_funclocs, ["funcloc,parent,name,old_code\nA,,Haus,\nB-1,A,Pumpe,P7;P8\n"], 200),
        "profile": Parser(Profile.load, [PROFILE], 10_000),
        "durations": Parser(_durations, ["14d", "1.5 h", "2024-05-03T06:00+02:00", "9999-12-31", "Pumpe"], 20_000),
        "queries": Parser(lambda path: list(read_queries(path)), ["query_id,text,funcloc\n1,Pumpe,A\n", *objects], 400),
        "glossary": Parser(read_glossary, ["GLRD,Dichtung\nP,Pumpe\n", '[{"a":"b","c":"d"}]'], 1000),
        "audit sheet": Parser(read_sheet, ["Antwort;Störung;item;audit\nja;Pumpe;1;a\n;x;2;a\n", *objects], 600),
        "evaluation": Parser(_evaluation, ["record_id,chain_id,type,confidence\n1,Pumpe,P,\n2,Pumpe,S,0.5\n"], 150),
        "whole log": Parser(_log, [text, objects[0], sap_list(table)], 300),
    }


def _xls() -> bytes:
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Log")
    sheet.write_merge(0, 1, 0, 0, SPOT)
    sheet.write(0, 1, 45352.25, xlwt.easyxf(num_format_str="dd.mm.yyyy"))
    book.save(file)
    return file.getvalue()


def _grids(path: Path) -> object:
    return read_grids(path, Profile())


def _packed(path: Path, pack: Callable[[bytes], bytes]) -> object:
    """The XML is what changes, since a change to the zip only breaks its checksum."""
    path.write_bytes(pack(path.read_bytes()))
    return _grids(path)


def _dates(path: Path) -> object:
    lines = [line.partition("\t") for line in path.read_text(errors="replace").split("\n")]
    dates, clocks = (pd.Series([line[place] for line in lines], dtype="str") for place in (0, 2))
    try:
        return as_datetimes(parse_times(date_text(dates), clocks))
    except AmbiguousDateError as error:
        return error


def _funclocs(path: Path) -> object:
    codes = pd.Series(["B-1", "P7", *path.read_text(errors="replace").split(",")[:20]], dtype="str")
    return funcloc_paths(codes, codes.str.slice(stop=0), Profile(funcloc_table=path))


def _durations(path: Path) -> object:
    text = path.read_text(errors="replace")
    return options.period(text, text), options.window_hours(text)


def _evaluation(path: Path) -> object:
    return evaluate(path, path)


def _log(path: Path) -> None:
    log = read_log(path, Profile(skip_bad_rows=True, timezone="Europe/Berlin"), quiet=True)
    json.dumps(describe(log))
    for suffix in (".csv", ".xlsx", ".parquet"):
        write_table(log.table.head(100), path.with_suffix(suffix), log.dialect)
