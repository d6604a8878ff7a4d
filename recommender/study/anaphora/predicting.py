"""Finds the typed links of corpora and plain texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from index.devices import Device, using
from index.progress import Progress, silent, tracked
from recommender.errors import InputError
from recommender.logs.outputs import Output, check_replaceable
from recommender.study.anaphora.corpus import SUFFIXES, as_line, read_corpus
from recommender.study.anaphora.drawing import render
from recommender.study.anaphora.text import read_text
from rerank.spans.documents import Document
from rerank.spans.model import Card, SpanModel
from rerank.spans.vectors import Embedder


@dataclass(frozen=True)
class Predicted:
    documents: list[Document]
    card: Card

    def lines(self, escaped: bool = False) -> str:
        """A corpus, which can be corrected and trained on. Escaped, it is ASCII and survives any console."""
        return "".join(as_line(each, self.card.kinds, escaped) + "\n" for each in self.documents)

    def page(self) -> str:
        return render(self.documents, self.card.kinds)


def read_inputs(paths: Sequence[Path]) -> list[Document]:
    """A folder stands for its test part, and a file that is not named like a corpus is one plain text."""
    documents: dict[str, Document] = {}
    for path in paths:
        is_corpus = path.is_dir() or path.suffix.lower() in SUFFIXES
        for document in read_corpus(path, "test") if is_corpus else [read_text(path)]:
            if documents.setdefault(document.name, document) is not document:
                raise InputError(f"{path} repeats the name {document.name!r}. Rename it, or give the files one by one.")
    return list(documents.values())


def predict(
    documents: Sequence[Document],
    folder: Path,
    *,
    encoder: str | None = None,
    progress: Progress = silent,
    device: Device = "auto",
) -> Predicted:
    """The documents with the model's links in place of their own."""
    with using(device):
        model = SpanModel.load(folder)
        model.check(embedder := Embedder.load(encoder or model.card.encoder))
    linked = [replace(each, links=model.predict(each, embedder)) for each in tracked(documents, "Linking", progress)]
    return Predicted(linked, model.card)


def check_outputs(corpus: Path | None, page: Path | None, inputs: Sequence[Path], overwrite: bool) -> None:
    """Raise now what writing would raise after the slow work. Guesses must never replace annotations."""
    taken = {file.resolve() for path in inputs for file in (path, *path.glob("*"))}
    for path, kind in ((corpus, Output.NOTHING), (page, Output.DRAWING)):
        if path is None:
            continue
        if (target := path.resolve()) in taken:
            raise InputError(f"The output {path} is also an input or the other output. Choose another name.")
        if target.is_dir() or not target.parent.is_dir():
            cause = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
            raise InputError(f"Cannot write {path}: {cause}. Name a file in a folder that exists.")
        check_replaceable(path, kind, overwrite=overwrite)
        taken.add(target)
