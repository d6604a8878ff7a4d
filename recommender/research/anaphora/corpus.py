"""Reads documents: corpora in the format of RecipeRef, with a line of JSON for each, and plain texts."""

import codecs
import json
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, StrictInt, TypeAdapter, ValidationError

from recommender.errors import InputError
from recommender.logs.formats.decoding import decode
from recommender.research import ecb
from recommender.research.anaphora.documents import COREFERENCE, TRANSFORMED, Document, Link, Sentences, Span

logger = logging.getLogger(__name__)

SUFFIXES = (".jsonl", ".jsonlines", ".json")

_KNOWN_KINDS = {kind.lower(): kind for kind in (COREFERENCE, TRANSFORMED)}
_Mention = list[tuple[StrictInt, StrictInt]]
"""The pieces of a mention. Nearly all have one."""
_PAIRS = TypeAdapter(list[tuple[_Mention, _Mention]])
_SHAPES = {"doc_key": "a name", "sentences": "a list of sentences, each a list of words"}


class _Line(BaseModel):
    """Every further list holds the links of a type."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    doc_key: str
    sentences: list[list[str]]


def read_corpus(path: Path, part: ecb.Part) -> list[Document]:
    """Return the documents of a whole file, or of one part of a folder.

    Raises:
        InputError: The part is missing, a line is malformed or a span is out of range.
    """
    if not path.is_dir():
        return _read_file(path)
    if _is_ecb(path):
        return [_chained(document) for document in ecb.read_ecb(path, part)]
    files = _files(path, part)
    if len(files) != 1:
        raise InputError(
            "{path} has {value} files named like {part}.jsonl. Give the file itself.",
            path=path,
            value=len(files) or "no",
            part=part,
        )
    return _read_file(files[0])


def listed_kinds(path: Path) -> set[str]:
    """Return the types of link that a file has a list for, even an empty one."""
    lines = () if path.is_dir() else (_parse(content) for _, content in _lines(path))
    return {kind for line in lines for kind, value in (line.model_extra or {}).items() if isinstance(value, list)}


def has_part(path: Path, part: ecb.Part) -> bool:
    return path.is_dir() and (_is_ecb(path) or bool(_files(path, part)))


def as_line(document: Document, kinds: Iterable[str], escaped: bool = False) -> str:
    links = sorted(document.links)
    pairs = {kind: [[[link.anaphor], [link.antecedent]] for link in links if link.kind == kind] for kind in kinds}
    return json.dumps({"doc_key": document.name, "sentences": document.sentences, **pairs}, ensure_ascii=escaped)


def read_bytes(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError("Cannot read {file}: {cause}. Check the name.", file=file, cause=error.strerror) from None


def _is_ecb(folder: Path) -> bool:
    return any(folder.glob("ECB_*_corpus.txt"))


def _files(folder: Path, part: ecb.Part) -> list[Path]:
    return [file for file in folder.glob(f"{part}.*") if file.suffix.lower() in SUFFIXES]


def _chained(document: ecb.EcbDocument) -> Document:
    """Convert an ECB+ document, linking each event and entity to the one before it in its chain."""
    latest: dict[int, Span] = {}
    links = set()
    for start, end, chain in sorted((each.start, each.end, each.chain) for each in document.events + document.entities):
        if chain in latest and latest[chain].end < start:
            links.add(Link(Span(start, end), latest[chain], COREFERENCE))
        latest[chain] = Span(start, end)
    return Document(document.name, document.sentences, frozenset(links))


def _lines(file: Path) -> Iterator[tuple[int, bytes]]:
    numbered = enumerate(read_bytes(file).removeprefix(codecs.BOM_UTF8).splitlines(), 1)
    return ((number, content) for number, content in numbered if content.strip())


def _read_file(file: Path) -> list[Document]:
    documents, lines, left_out, lists = [], dict[str, int](), Counter[int](), dict[str, bool]()
    for number, content in _lines(file):
        try:
            line = _parse(content)
            for key, value in (line.model_extra or {}).items():
                if lists.setdefault(key, isinstance(value, list)) != isinstance(value, list):
                    raise InputError(
                        "{key!r} is a list on some lines only. Give a list of links, or [], on each", key=key
                    )
            links = list(_links(line.model_extra or {}, sum(map(len, line.sentences))))
            if (first := lines.setdefault(line.doc_key, number)) != number:
                raise InputError(
                    "line {first} has the doc_key {doc_key!r} too. Give each document its own",
                    first=first,
                    doc_key=line.doc_key,
                )
        except InputError as error:
            raise InputError("{file}, line {number}: {cause}.", file=file, number=number, cause=error) from None
        left_out.update(number for link in links if link is None)
        documents.append(Document(line.doc_key, tuple(map(tuple, line.sentences)), frozenset(filter(None, links))))
    if not documents:
        raise InputError("{file} is empty. Give a corpus with a line of JSON for each document.", file=file)
    if left_out:
        message = "%s: links with a mention that is empty or in pieces are left out: %d, the first in line %d."
        logger.warning(message, file, left_out.total(), min(left_out))
    return documents


def _parse(content: bytes) -> _Line:
    try:
        return _Line.model_validate_json(content)
    except ValidationError as error:
        if place := error.errors()[0]["loc"]:
            raise InputError(
                "{place} is missing or malformed. Give {shape}", place=place[0], shape=_SHAPES[str(place[0])]
            ) from None
        raise InputError("this is no JSON object in UTF-8. Write each document as one, on one line") from None


def _links(fields: dict[str, Any], length: int) -> Iterator[Link | None]:
    """Yield the links in a line's fields, and None for each with a mention that is empty or in pieces."""
    for kind, value in fields.items():
        if not isinstance(value, list):
            if kind.lower() in _KNOWN_KINDS:
                raise InputError("{kind!r} is no list. Give a list of links, or []", kind=kind)
            continue
        try:
            pairs = _PAIRS.validate_python(value)
        except ValidationError as error:
            raise InputError(
                "link {int} of {kind!r} is malformed. Write the anaphor and then its antecedent, as [[[start, end]], "
                "[[start, end]]]",
                int=int(error.errors()[0]["loc"][0]) + 1,
                kind=kind,
            ) from None
        for anaphor, antecedent in pairs:
            for start, end in (*anaphor, *antecedent):
                if not 0 <= start <= end < length:
                    raise InputError(
                        "the span [{start}, {end}] of {kind!r} is out of range, as the document has {length} words. "
                        "Count from 0 through all its sentences, and include the last word",
                        start=start,
                        end=end,
                        kind=kind,
                        length=length,
                    )
            whole = len(anaphor) == len(antecedent) == 1
            yield Link(Span(*anaphor[0]), Span(*antecedent[0]), _KNOWN_KINDS.get(kind.lower(), kind)) if whole else None


_WORD = re.compile(r"\w+(?:(?:[-/'’]|(?<=\d)[.,:](?=\d))\w+)*|\S")
"""P-101A, 1/2 and 3,5 are one word each."""
_BREAK = re.compile(r"(?<=[.!?])\s+|[\r\n]+")


def read_text(file: Path) -> Document:
    content, text = read_bytes(file), None
    with suppress(InputError):
        text, _ = decode(content)
    if text is None or "\0" in text:
        raise InputError("{file} is no plain text. Save it as a .txt file in UTF-8.", file=file)
    if not (sentences := split(text)):
        raise InputError("{file} is empty. Give a text.", file=file)
    return Document(file.name, sentences)


def split(text: str) -> Sentences:
    """Split a text into sentences of words. A sentence ends at a line break or after a full stop."""
    sentences = (tuple(_WORD.findall(part)) for part in _BREAK.split(unicodedata.normalize("NFC", text)))
    return tuple(filter(None, sentences))
