"""Reads a file into grids of cells. The format is detected from the bytes, since exports have wrong extensions."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from index.messages import Message
from recommender.errors import InputError
from recommender.logs.formats.decoding import decode
from recommender.logs.formats.delimited import is_sap_list, read_delimited, read_sap_list
from recommender.logs.formats.grid import Grid, check_size
from recommender.logs.formats.markup import read_markup, read_mhtml
from recommender.logs.formats.structured import is_json, read_json, read_parquet
from recommender.logs.formats.workbook import read_workbook
from recommender.logs.profile import Profile

__all__ = ["Grid", "read_grids"]

_OTHER_FILES = {
    b"%PDF": Message("a PDF"),
    b"\x89PNG": Message("a picture"),
    b"\xff\xd8\xff": Message("a picture"),
    b"SQLite f": Message("a database"),
}
_UNPACKING_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)


def read_grids(path: Path, profile: Profile) -> list[Grid]:
    """Read a file's tables: one, or one for each visible sheet."""
    try:
        if path.is_dir():
            raise InputError("it is a folder. Name the files in it, such as {path}.", path=path / "*.csv")
        check_size(path.stat().st_size)
        return _from_bytes(_unpacked(path.read_bytes()), profile)
    except InputError as error:
        raise InputError("Cannot read {path}: {cause}", path=path, cause=error.message) from None
    except OSError as error:
        raise InputError(
            "Cannot read {path}: {cause}. Check the path and its permissions.", path=path, cause=error.strerror
        ) from None


def _unpacked(data: bytes) -> bytes:
    """Unpack a gzip file or a zip of one file. Other data, and so a workbook, is returned as it is."""
    try:
        if data.startswith(b"\x1f\x8b"):
            return _all_of(gzip.open(io.BytesIO(data)))
        return _unzipped(data) if data.startswith(b"PK\x03\x04") else data
    except InputError:
        raise
    except _UNPACKING_ERRORS:
        raise InputError("it is damaged or cut off. Export or copy it again.") from None


def _unzipped(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if {"[Content_Types].xml", "content.xml", "xl/workbook.xml"} & set(archive.namelist()):
            return data
        members = [each for each in archive.infolist() if not re.search("/$|__MACOSX", each.filename)]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise InputError("it is an archive of several files or has a password. Unpack it and name the files.")
        check_size(members[0].file_size)
        return _all_of(archive.open(members[0]))


def _all_of(file: IO[bytes] | gzip.GzipFile) -> bytes:
    unpacked = io.BytesIO()
    with file:
        while block := file.read(2**24):
            check_size(unpacked.tell() + len(block))
            unpacked.write(block)
    return unpacked.getvalue()


def _from_bytes(data: bytes, profile: Profile) -> list[Grid]:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, profile.sheets)
    if data.startswith(b"PAR1") and b"\0" in data[:4096]:
        return [read_parquet(data)]
    for signature, kind in _OTHER_FILES.items():
        if data.startswith(signature):
            raise InputError("it is {kind}, not a table. Export the log as CSV or Excel.", kind=kind)
    if re.match(rb"(?is)\s*(?:[\w-]+: .*\n)?MIME-Version:", data[:2048]):
        return read_mhtml(data)
    text, encoding = decode(data, profile.encoding)
    del data
    if len(re.findall("[\x01-\x08\x0e-\x19]", text[:4096])) > len(text[:4096]) / 25:
        raise InputError("it is neither text nor a workbook. Export the log as CSV or Excel.")
    return _from_text(text, encoding, profile)


def _from_text(text: str, encoding: str, profile: Profile) -> list[Grid]:
    if not text or text.isspace():
        raise InputError("it is empty. Export it again.")
    if re.match(r"\s*<[?!a-zA-Z]", text) and re.search(r"(?i)<(\?xml|html|table)\b", text[:65536]):
        return read_markup(text)
    if is_json(text):
        return read_json(text)
    if is_sap_list(text):
        return [read_sap_list(text, encoding)]
    return [read_delimited(text, encoding, profile.separator)]
