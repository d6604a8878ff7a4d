"""Decodes a file's bytes to text, and detects their encoding."""

import codecs

import charset_normalizer

from recommender.errors import InputError


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """Return the text and its encoding. A byte-order mark outranks the given one.

    Only Unicode and cp1252 can be told apart in a file of one row. The DOS and Mac code pages must be given.
    """
    usual = ["utf_16_le", "utf_16_be"] if b"\0" in data[:2] else ["utf_8", "cp1252"]
    marked = data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    tried = ["utf_8", "utf_16"] if marked else [encoding.removesuffix("-sig")] if encoding else usual
    found = charset_normalizer.from_bytes(data, threshold=float("inf"), cp_isolation=tried, preemptive_behaviour=False)
    if (best := min(found, key=lambda match: match.encoding != "utf_8", default=None)) is None:
        raise InputError(
            "it is not text in {tried:or}. Set {profile.encoding}, such as cp850 for DOS, or export the log as CSV or "
            "Excel.",
            tried=[encoding] if encoding else ["Unicode", "cp1252"],
        )
    return str(best), codecs.lookup(best.encoding).name + "-sig" * (best.bom and best.encoding == "utf_8")
