"""Reads the ECB+ corpus (Cybulska and Vossen 2014), as Barhom et al. (2019) preprocessed it.

Its chain ids tell whether a mention is alone ("Singleton_") or not ("INTRA_"), so they do not leave this module.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from recommender.errors import InputError

Part = Literal["train", "dev", "test"]
Kind = Literal["event", "participant", "place", "time"]

_UNMARKED = "-"
_TOKEN = re.compile(r"([^\t]+)\t(\d{1,9})\t(\d{1,9})\t([^\t]+)\t\t?([^\t]+)")
"""Two tokens of the published files end in a tab."""
_SETTING = re.compile(r"(?:Singleton_|INTRA_)?(LOC|TIM)")
_ITEM = re.compile(r"[^\s,]")


@dataclass(frozen=True)
class EventMention:
    start: int
    end: int
    """Inclusive, and counted over the document. A mention with a gap includes the gap."""
    chain: int
    """The answer, which no model may read. Chains are numbered within their document."""
    kind: Kind
    """An entity's is the class in its chain id. That is "UNK" only in chains, so all participants are one kind."""


@dataclass(frozen=True)
class EcbDocument:
    name: str
    sentences: tuple[tuple[str, ...], ...]
    events: tuple[EventMention, ...]
    entities: tuple[EventMention, ...]
    """Both are in the order of the text."""

    @property
    def tokens(self) -> tuple[str, ...]:
        return tuple(token for sentence in self.sentences for token in sentence)


_Sentences = dict[int, list[tuple[str, str]]]
"""By its number, each sentence's tokens with their chain ids."""
_Span = tuple[int, int, str]


class _Event(BaseModel, strict=True):
    doc_id: str
    sent_id: int
    tokens_number: list[int] = Field(min_length=1)
    coref_chain: str = Field(min_length=1)


def read_ecb(folder: Path, part: Part) -> list[EcbDocument]:
    """Return the documents of one part of ECB+, with their gold mentions.

    Raises:
        InputError: A file is missing, a line is malformed or a span is out of range.
    """
    texts = _read_tokens(folder / f"ECB_{part.title()}_corpus.txt")
    events = _read_events(folder / f"ECB_{part.title()}_Event_gold_mentions.json", texts)
    return [_document(name, sentences, events[name]) for name, sentences in texts.items()]


def _document(name: str, sentences: _Sentences, events: list[_Span]) -> EcbDocument:
    taken = {_UNMARKED, *(chain for *_, chain in events)}
    entities = [span for span in _runs(sentences) if span[2] not in taken]
    numbers = {chain: number for number, chain in enumerate(dict.fromkeys(s[2] for s in sorted(events + entities)))}
    return EcbDocument(
        name,
        tuple(tuple(token for token, _ in sentence) for sentence in sentences.values()),
        tuple(EventMention(start, end, numbers[chain], "event") for start, end, chain in sorted(events)),
        tuple(EventMention(start, end, numbers[chain], _kind(chain)) for start, end, chain in entities),
    )


def _runs(sentences: _Sentences) -> Iterator[_Span]:
    """Yield each run of neighbouring tokens of one chain as one span, since the file marks no bounds."""
    start = 0
    for sentence in sentences.values():
        for chain, run in groupby(chain for _, chain in sentence):
            length = len(list(run))
            yield start, start + length - 1, chain
            start += length


def _kind(chain: str) -> Kind:
    if not (setting := _SETTING.match(chain)):
        return "participant"
    return "place" if setting[1] == "LOC" else "time"


def _read_tokens(file: Path) -> dict[str, _Sentences]:
    texts: dict[str, _Sentences] = {}
    for line, content in enumerate(_text(file).split("\n"), 1):
        if not content.strip():
            continue
        if not (fields := _TOKEN.fullmatch(content)):
            raise _fault(file, line, "expected document, sentence number, token number, token and chain, between tabs")
        sentence = texts.setdefault(fields[1], {}).setdefault(int(fields[2]), [])
        if int(fields[3]) != len(sentence):
            raise _fault(file, line, f"token {fields[3]} stands where token {len(sentence)} of its sentence is due")
        sentence.append((fields[4], fields[5]))
    if not texts:
        raise InputError("{file} is empty. Copy the corpus again.", file=file)
    return texts


def _read_events(file: Path, texts: dict[str, _Sentences]) -> dict[str, list[_Span]]:
    events: dict[str, list[_Span]] = defaultdict(list)
    for line, item in _items(file):
        try:
            event = _Event.model_validate(item)
        except ValidationError as error:
            field = error.errors()[0]["loc"]
            raise _fault(file, line, f"the mention has no valid {field[0] if field else 'fields'}") from None
        sentences, where = texts.get(event.doc_id, {}), f"sentence {event.sent_id} of {event.doc_id}"
        if event.sent_id not in sentences:
            raise _fault(file, line, f"the corpus has no {where}")
        first, last, length = min(event.tokens_number), max(event.tokens_number), len(sentences[event.sent_id])
        if first < 0 or last >= length:
            raise _fault(file, line, f"tokens {first} to {last} are out of range, as {where} has 0 to {length - 1}")
        offset = sum(map(len, list(sentences.values())[: list(sentences).index(event.sent_id)]))
        if any(span[:2] == (offset + first, offset + last) for span in events[event.doc_id]):
            raise _fault(file, line, f"tokens {first} to {last} of {where} are a mention twice")
        events[event.doc_id].append((offset + first, offset + last, event.coref_chain))
    return events


def _items(file: Path) -> Iterator[tuple[int, object]]:
    """Yield the items of a JSON list, each after the number of the line on which it starts."""
    text = _text(file)
    try:
        items = json.loads(text)
    except json.JSONDecodeError as error:
        raise _fault(file, error.lineno, f"this is not JSON ({error.msg})") from None
    except (ValueError, RecursionError):
        raise _fault(file, 1, "this JSON holds a number that is too long, or is nested too deeply") from None
    if not isinstance(items, list):
        raise _fault(file, 1, "expected a list of mentions")
    decoder, line, start, end = json.JSONDecoder(), 1, 0, text.index("[") + 1
    for item in items:
        earlier, start = start, next(_ITEM.finditer(text, end)).start()
        line, end = line + text.count("\n", earlier, start), decoder.raw_decode(text, start)[1]
        yield line, item


def _text(file: Path) -> str:
    try:
        return file.read_bytes().decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        remedy = "Give the folder with the six files of ECB+ as Barhom et al. (2019) preprocessed it."
        raise InputError(
            "Cannot read {file}: {cause}. {remedy}", file=file, cause=error.strerror, remedy=remedy
        ) from None
    except UnicodeDecodeError as error:
        raise _fault(file, error.object.count(b"\n", 0, error.start) + 1, "this is not UTF-8") from None


def _fault(file: Path, line: int, cause: str) -> InputError:
    return InputError(
        "{file}, line {line}: {cause}. Mend it, or copy the corpus again.", file=file, line=line, cause=cause
    )
