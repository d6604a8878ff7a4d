"""Typed links as one HTML page that needs nothing else. Words are set on a grid, so it needs no script."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources

import jinja2

from rerank.spans.documents import Document, Link, Span, mentions_of

COLUMNS, CHARACTER, LINE = 104, 9, 52
"""Characters in a line, and the pixels of a character and of a line."""
ABOVE, BELOW = 15, 6
"""Pixels from a line of text to the edges of a mention's box."""
COLOURS = 6


@dataclass(frozen=True)
class Box:
    x: int
    y: int
    width: int

    @property
    def middle(self) -> int:
        return self.x + self.width // 2


@dataclass(frozen=True)
class Arrow:
    path: str
    kind: str
    anaphor: str
    antecedent: str


@dataclass(frozen=True)
class Figure:
    name: str
    width: int
    height: int
    words: list[tuple[str, Box]]
    mentions: list[Box]
    arrows: list[Arrow]


def render(documents: Sequence[Document], kinds: Sequence[str]) -> str:
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = pages.from_string((resources.files(__package__) / "drawing.html").read_text(encoding="utf-8"))
    colours = {kind: at % COLOURS for at, kind in enumerate(kinds)}
    return template.render(figures=map(_figure, documents), colours=colours, above=ABOVE, below=BELOW)


def _figure(document: Document) -> Figure:
    words, places = document.words, list(_places(document))
    boxes = {span: _boxes(places[span.start : span.end + 1]) for span in sorted(mentions_of(document.links))}

    def text(span: Span) -> str:
        return " ".join(words[span.start : span.end + 1])

    def arrow(link: Link) -> Arrow:
        path = _path(boxes[link.anaphor][0], boxes[link.antecedent][-1])
        return Arrow(path, link.kind, text(link.anaphor), text(link.antecedent))

    return Figure(
        document.name,
        width=max([COLUMNS * CHARACTER, *(place.x + place.width for place in places)]) + CHARACTER,
        height=max((place.y for place in places), default=0) + 2 * BELOW,
        words=list(zip(words, places, strict=True)),
        mentions=[box for each in boxes.values() for box in each],
        arrows=[arrow(link) for link in sorted(document.links)],
    )


def _places(document: Document) -> Iterator[Box]:
    """Each sentence starts a line."""
    line = 0
    for sentence in filter(None, document.sentences):
        line, column = line + 1, 1
        for word in sentence:
            if column > 1 and column + len(word) > COLUMNS:
                line, column = line + 1, 3
            yield Box(column * CHARACTER, line * LINE, len(word) * CHARACTER)
            column += len(word) + 1


def _boxes(words: list[Box]) -> list[Box]:
    """One for each line that the words are in."""
    lines = ([word for word in words if word.y == y] for y in sorted({word.y for word in words}))
    return [Box(line[0].x, line[0].y, line[-1].x + line[-1].width - line[0].x) for line in lines]


def _path(anaphor: Box, antecedent: Box) -> str:
    """It rises from the anaphor, and meets the antecedent from above in the same line and from below in another."""
    start, bend = anaphor.y - ABOVE, LINE // 2
    end, approach = (start, -bend) if anaphor.y == antecedent.y else (antecedent.y + BELOW, bend)
    return (
        f"M{anaphor.middle},{start} C{anaphor.middle},{start - bend} "
        f"{antecedent.middle},{end + approach} {antecedent.middle},{end}"
    )
