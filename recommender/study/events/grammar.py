"""Rules of English, in place of the paper's tagger and semantic role labeller."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from simplemma import lemmatize

from recommender.study.ecb import Document, Mention
from rerank.scorers.events import Arguments, Event

_PARTICLES = {"a", "an", "the", "about", "at", "down", "for", "from", "in", "into", "of", "off", "on", "out", "over",
              "to", "up", "with"}  # fmt: skip
_DETERMINERS = {"a", "an", "the", "this", "that", "these", "those", "his", "her", "its", "their", "our", "'s"}
_MODALS = {"will", "'ll", "would", "shall", "should", "may", "might", "can", "could", "must", "to"}
_LEAD = 2
"""Words before a trigger in which its determiner or modal may stand."""


@dataclass(frozen=True)
class Trigger:
    """An event mention, as a model may see it."""

    event: Event
    start: int
    end: int
    sentence: int
    text: str
    lemma: str
    """Of its head."""
    noun: bool
    tense: str


def triggers(document: Document) -> Iterator[Trigger]:
    starts = np.cumsum([0, *map(len, document.sentences)])
    for mention in document.events:
        number = int(np.searchsorted(starts, mention.start, "right")) - 1
        words, offset = [word.lower() for word in document.sentences[number]], int(starts[number])
        first, last = mention.start - offset, mention.end - offset
        head, lead = _head(words, first, last), set(words[max(first - _LEAD, 0) : first])
        lemma = lemmatize(words[head], lang="en").lower()
        near = [entity for entity in document.entities if offset <= entity.start < offset + len(words)]
        yield Trigger(
            Event(tuple(words), head, _arguments(mention, near, document.tokens)),
            mention.start,
            mention.end,
            number,
            " ".join(words[first : last + 1]),
            lemma,
            noun=bool(lead & _DETERMINERS),
            tense="future" if lead & _MODALS else _tense(words[head], lemma),
        )


def _head(words: list[str], first: int, last: int) -> int:
    """The verb of "checked into", and the last noun of "6.1 magnitude earthquake"."""
    content = [at for at in range(first, last + 1) if words[at] not in _PARTICLES] or [first]
    return content[-1] if len(content) > last - first else content[0]


def _tense(word: str, lemma: str) -> str:
    if word.endswith("ing"):
        return "progressive"
    return "present" if word == lemma or word.endswith("s") else "past"


def _arguments(trigger: Mention, entities: list[Mention], tokens: tuple[str, ...]) -> Arguments:
    """The nearest participant before the trigger acts, and the nearest after it is acted on."""

    def nearest(kind: str, side: int = 0) -> str:
        fitting = (each for each in entities if each.kind == kind and side * (each.start - trigger.start) >= 0)
        found = min(fitting, key=lambda each: max(each.start - trigger.end, trigger.start - each.end), default=None)
        return " ".join(tokens[found.start : found.end + 1]) if found else ""

    return Arguments(nearest("participant", -1), nearest("participant", 1), nearest("place"), nearest("time"))
