"""Plain text as a document."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from recommender.errors import InputError
from recommender.logs.formats.decoding import decode
from recommender.study.anaphora.corpus import read_bytes
from rerank.spans.documents import Document, Sentences

_WORD = re.compile(r"\w+(?:(?:[-/'’]|(?<=\d)[.,:](?=\d))\w+)*|\S")
"""P-101A, 1/2 and 3,5 are one word each."""
_BREAK = re.compile(r"(?<=[.!?])\s+|[\r\n]+")


def read_text(file: Path) -> Document:
    content, text = read_bytes(file), None
    with suppress(InputError):
        text, _ = decode(content)
    if text is None or "\0" in text:
        raise InputError(f"{file} is no plain text. Save it as a .txt file in UTF-8.")
    if not (sentences := split(text)):
        raise InputError(f"{file} is empty. Give a text.")
    return Document(file.name, sentences)


def split(text: str) -> Sentences:
    """A sentence ends at a line break or after a full stop."""
    sentences = (tuple(_WORD.findall(part)) for part in _BREAK.split(unicodedata.normalize("NFC", text)))
    return tuple(filter(None, sentences))
