"""A trained span model and its folder. It reads a long text in overlapping windows of whole sentences.

spans.json                   the card: format version, link types, encoder, data and the score on dev
spans-CHECKSUM.safetensors   the network, without the frozen encoder

The card names its weights and is written last, so an interruption leaves either the old model or the new.
"""

import os
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import torch
from pydantic import BaseModel, ConfigDict, Field
from safetensors.torch import load, save

from index.errors import ModelError
from recommender.research.anaphora.documents import Document, Links, Sentences, Setting, Task
from recommender.research.anaphora.network import Odds, SpanNetwork, WordEmbedder, candidates, decide
from rerank.models.folder import damaged, load_card

WINDOW = 512
"""Words. Nearly every procedure fits into one."""
OVERLAP = 256
"""Words that a window repeats, so that its first anaphors have their antecedents. Few links reach half as far."""
MAX_SENTENCE = 100
"""Words. A text without full stops is read in pieces of this length."""


@dataclass(frozen=True)
class Window:
    sentences: Sentences
    offset: int
    """The position of its first word in the document."""
    repeated: int
    """The number of its first words whose anaphors belong to an earlier window."""


def windows(sentences: Sentences) -> Iterator[Window]:
    pieces = tuple(each[at : at + MAX_SENTENCE] for each in sentences for at in range(0, len(each), MAX_SENTENCE))
    starts, done = [0, *accumulate(map(len, pieces))], 0
    while done < starts[-1]:
        first = bisect_left(starts, done - OVERLAP)
        last = bisect_right(starts, starts[first] + WINDOW) - 1
        yield Window(pieces[first:last], starts[first], done - starts[first])
        done = starts[last]


FORMAT_VERSION = 1
CARD_FILE = "spans.json"
OWN_FILES = re.compile(r"spans(\.json|\.draft|-[0-9a-f]{8}\.safetensors)")


class SpanCard(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    setting: Setting
    task: Task
    kinds: tuple[str, ...] = Field(min_length=1)
    encoder: str
    encoder_checksum: str
    width: int = Field(gt=0)
    lowercase: bool
    """Whether it learnt from text without capitals, and so must be given such."""
    threshold: float
    transferred: bool
    """Whether training started from another span model."""
    seed: int
    steps: int
    cut_short: bool
    """Whether the time limit shaped the training. If not, the same seed gives the same model."""
    documents: int
    links: int
    dev_f1: float
    """Overall relation F1 on dev, from 0 to 1. Dev chose the weights and the threshold, so it flatters."""
    checksum: str = ""


@dataclass(frozen=True)
class SpanModel:
    card: SpanCard
    network: SpanNetwork

    @staticmethod
    def load(folder: Path) -> "SpanModel":
        card = load_card(SpanCard, folder / CARD_FILE, FORMAT_VERSION, "study anaphora train")
        try:
            content = (folder / _weights_file(card.checksum)).read_bytes()
        except OSError as error:
            raise damaged(folder, f"{_weights_file(card.checksum)} cannot be read") from error
        if _checksum(content) != card.checksum:
            raise damaged(folder, f"{_weights_file(card.checksum)} is not as it was written")
        try:
            (network := SpanNetwork(card.width, card.kinds)).load_state_dict(load(content))
        except RuntimeError as error:
            raise damaged(folder, f"{CARD_FILE} does not describe its weights") from error
        return SpanModel(card, network.eval())

    def save(self, folder: Path) -> None:
        content = save({name: weight.cpu().clone() for name, weight in self.network.state_dict().items()})
        card = self.card.model_copy(update={"checksum": _checksum(content)})
        _write(weights := folder / _weights_file(card.checksum), content)
        _write(folder / CARD_FILE, card.model_dump_json(indent=2).encode())
        for file in folder.glob("*.safetensors"):
            if file != weights and OWN_FILES.fullmatch(file.name):
                file.unlink()

    def check(self, embedder: WordEmbedder) -> None:
        if embedder.checksum != self.card.encoder_checksum:
            raise ModelError(
                "The encoder {embedder} is not the one that the span model was trained with, which was {encoder}. "
                "Give that one as --encoder.",
                embedder=embedder.name,
                encoder=self.card.encoder,
            )

    @torch.no_grad()
    def weigh(self, document: Document, embedder: WordEmbedder) -> Odds:
        network, odds = self.network.to(embedder.device).eval(), Odds()
        for window in windows(cased(document.sentences, self.card.lowercase)):
            reading = network(embedder.embed(window.sentences), window.repeated)
            odds |= candidates(reading, network.types, window.offset)
        return odds

    def predict(self, document: Document, embedder: WordEmbedder) -> Links:
        return decide(self.weigh(document, embedder), self.card.threshold)


def cased(sentences: Sentences, lowercase: bool) -> Sentences:
    return tuple(tuple(map(str.lower, sentence)) for sentence in sentences) if lowercase else sentences


def _weights_file(checksum: str) -> str:
    return f"spans-{checksum}.safetensors"


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _write(path: Path, content: bytes) -> None:
    with (draft := path.with_name("spans.draft")).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
