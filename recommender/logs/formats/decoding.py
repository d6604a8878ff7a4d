"""Bytes to text, in the encodings that exports come in."""

import codecs
import re

import charset_normalizer

from recommender.errors import InputError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# What Excel writes for "CSV", "CSV (MS-DOS)" and "CSV (Macintosh)" in western Europe and the Americas.
_WESTERN = ("cp1252", "cp850", "mac_roman")
_WESTERN_LETTERS = re.compile("[äöüÄÖÜßéèêàçñáíóúãõåø°µ²³€]")
_SAMPLE_BYTES = 2**20
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str, tuple[str, ...]]:
    """The text, its encoding, and any doubt about it. A byte-order mark outranks the given encoding."""
    stated = next((name for mark, name in _MARKS.items() if data.startswith(mark)), encoding)
    chosen = stated or _unmarked_utf16(data[:4096]) or "utf-8"
    try:
        return data.decode(chosen), chosen, ()
    except UnicodeDecodeError as error:
        if chosen == "utf-8-sig" or (not stated and _is_partly_utf8(data)):
            return _mixed(data), "utf-8-sig", ("it mixes UTF-8 with another encoding, which was read as cp1252.",)
        if chosen != "utf-8" or stated:
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line} is not {chosen}. Export it again, or set --encoding.") from None
    chosen = _legacy_encoding(data)
    doubts = () if chosen == "cp1252" else (f"its encoding was guessed as {chosen}. Set --encoding if that is wrong.",)
    return data.decode(chosen, "replace"), chosen, doubts


def _unmarked_utf16(start: bytes) -> str | None:
    for name, high_bytes, low_bytes in (("utf-16-le", start[1::2], start[::2]), ("utf-16-be", start[::2], start[1::2])):
        if high_bytes.count(0) > len(high_bytes) / 2 and low_bytes.count(0) < len(low_bytes) / 10:
            return name
    return None


def _is_partly_utf8(data: bytes) -> bool:
    """Whether two exports were pasted together: UTF-8 umlauts hardly ever arise by chance in western text."""
    return re.search(rb"\xc3[\x84\x96\x9c\x9f\xa0-\xbc][a-z]", data) is not None


def _mixed(data: bytes) -> str:
    text = data.decode("utf-8-sig", "surrogateescape")
    return _STRAY_BYTE.sub(lambda stray: bytes([ord(stray[0]) & 0xFF]).decode("cp1252", "replace"), text)


def _legacy_encoding(data: bytes) -> str:
    """Detectors confuse the western code pages on short files, so they judge only text that is not western."""
    start = re.search(rb"[\x80-\xff]", data)
    sample = data[data.rfind(b"\n", 0, start.start() if start else 0) + 1 :][:_SAMPLE_BYTES]
    high, in_runs = (sum(map(len, re.findall(run, sample))) for run in (rb"[\x80-\xff]+", rb"[\x80-\xff]{4,}"))
    if in_runs > high / 2 and (best := charset_normalizer.from_bytes(sample).best()):
        return best.encoding
    return max(_WESTERN, key=lambda name: _plausibility(sample.decode(name, "replace")))


def _plausibility(text: str) -> int:
    """Common letters count for an encoding; dashes and quotes beside a space do too, capitals inside a word against."""
    typography = re.findall(r" [–—„“‘]|[“”–] |\w’[st]\b", text)
    return len(_WESTERN_LETTERS.findall(text)) + len(typography) - len(re.findall("[a-z][ÄÖÜ]", text))
