"""Finds the typed links of corpora and plain texts, and draws them as one HTML page that needs no script."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

import jinja2

from index.devices import Device, using
from index.progress import Progress, silent, tracked
from recommender.errors import InputError
from recommender.logs.write import Output, check_replaceable
from recommender.research.anaphora.corpus import SUFFIXES, as_line, read_corpus, read_text
from recommender.research.anaphora.documents import Document, Link, Span, mentions_of
from recommender.research.anaphora.model import SpanCard, SpanModel
from recommender.research.anaphora.network import WordEmbedder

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
    """Yield the box of each word on the page. Each sentence starts a line."""
    line = 0
    for sentence in filter(None, document.sentences):
        line, column = line + 1, 1
        for word in sentence:
            if column > 1 and column + len(word) > COLUMNS:
                line, column = line + 1, 3
            yield Box(column * CHARACTER, line * LINE, len(word) * CHARACTER)
            column += len(word) + 1


def _boxes(words: list[Box]) -> list[Box]:
    """Merge the boxes of a mention's words into one box for each line."""
    lines = ([word for word in words if word.y == y] for y in sorted({word.y for word in words}))
    return [Box(line[0].x, line[0].y, line[-1].x + line[-1].width - line[0].x) for line in lines]


def _path(anaphor: Box, antecedent: Box) -> str:
    """Return an arrow's SVG path: up from the anaphor, to the antecedent's top in the same line, else its bottom."""
    start, bend = anaphor.y - ABOVE, LINE // 2
    end, approach = (start, -bend) if anaphor.y == antecedent.y else (antecedent.y + BELOW, bend)
    return (
        f"M{anaphor.middle},{start} C{anaphor.middle},{start - bend} "
        f"{antecedent.middle},{end + approach} {antecedent.middle},{end}"
    )


@dataclass(frozen=True)
class Predicted:
    documents: list[Document]
    card: SpanCard

    def lines(self, escaped: bool = False) -> str:
        """Return JSON lines that can be corrected and trained on. Escaped, they are ASCII and suit any console."""
        return "".join(as_line(each, self.card.kinds, escaped) + "\n" for each in self.documents)

    def page(self) -> str:
        return render(self.documents, self.card.kinds)


def read_inputs(paths: Sequence[Path]) -> list[Document]:
    """Read the documents of all paths: a folder's test part, a corpus, or any other file as one plain text."""
    documents: dict[str, Document] = {}
    for path in paths:
        is_corpus = path.is_dir() or path.suffix.lower() in SUFFIXES
        for document in read_corpus(path, "test") if is_corpus else [read_text(path)]:
            if documents.setdefault(document.name, document) is not document:
                raise InputError(
                    "{path} repeats the name {document!r}. Rename it, or give the files one by one.",
                    path=path,
                    document=document.name,
                )
    return list(documents.values())


def predict(
    documents: Sequence[Document],
    folder: Path,
    *,
    encoder: str | None = None,
    progress: Progress = silent,
    device: Device = "auto",
) -> Predicted:
    """Return the documents with the model's links in place of their own."""
    with using(device):
        model = SpanModel.load(folder)
        model.check(embedder := WordEmbedder.load(encoder or model.card.encoder))
    linked = [replace(each, links=model.predict(each, embedder)) for each in tracked(documents, "Linking", progress)]
    return Predicted(linked, model.card)


def check_outputs(corpus: Path | None, page: Path | None, inputs: Sequence[Path], overwrite: bool) -> None:
    """Raise now what writing would raise after the slow work. Predictions must never replace annotations."""
    taken = {file.resolve() for path in inputs for file in (path, *path.glob("*"))}
    for path, kind in ((corpus, Output.NOTHING), (page, Output.DRAWING)):
        if path is None:
            continue
        if (target := path.resolve()) in taken:
            raise InputError("The output {path} is also an input or the other output. Choose another name.", path=path)
        if target.is_dir() or not target.parent.is_dir():
            cause = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
            raise InputError(
                "Cannot write {path}: {cause}. Name a file in a folder that exists.", path=path, cause=cause
            )
        check_replaceable(path, kind, overwrite=overwrite)
        taken.add(target)
