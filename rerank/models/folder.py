"""A trained model's folder.

model.json            the card: format version, blend, data, held-out scores and a checksum for each file
encoder/              the base, an ordinary Hugging Face folder. An adapter for SBERT has none
pr-cdlm.safetensors   the weights that were trained, in a file that is named after the architecture
"""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from index.checksums import sha256
from index.errors import ModelError
from index.models import SBERT
from rerank.models.architectures import DEFAULT, ArchitectureName, Context

T = TypeVar("T", bound=BaseModel)


def load_card(kind: type[T], file: Path, newest: int, command: str) -> T:
    """Read and validate a model's card. `newest` is the last readable format; `command` writes such folders."""
    folder = file.parent
    if not file.is_file():
        cause = f"has no {file.name}" if folder.is_dir() else "is no folder"
        raise ModelError(
            "The model {folder} {cause}. Give a folder that `recommender {command}` has written.",
            folder=folder,
            cause=cause,
            command=command,
        )
    try:
        content = json.loads(file.read_bytes())
        if content["format_version"] > newest:
            raise ModelError(
                "The model {folder} has format {format_version}, and this release reads up to {newest}. Upgrade "
                "solution-recommender, or train the model again with this release.",
                folder=folder,
                format_version=content["format_version"],
                newest=newest,
            )
        return kind.model_validate(content)
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise damaged(folder, f"{file.name} cannot be read") from error


def damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(
        "The model {folder} is damaged: {cause}. Copy it again, or train it again.", folder=folder, cause=cause
    )


FORMAT_VERSION = 2
CARD_FILE, ENCODER_FOLDER = "model.json", "encoder"
UNFINISHED_FOLDER = "unfinished"
UNFINISHED_MARK = f"{UNFINISHED_FOLDER}/.recommender"


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Weights(_Entry):
    """The `Blend`."""

    pr_cdlm: float
    """Of the network that reads pairs, whichever its architecture."""
    encoder: float
    """Of the cosine of the two texts."""
    text: float
    bias: float
    features: tuple[float, ...] = ()


class Data(_Entry):
    labels: Literal["known", "inferred"]
    problems: int
    solutions: int
    training_links: int
    held_out_links: int


class HeldOutF1(_Entry):
    """Link F1 on the held-out links, from 0 to 1."""

    f1_without: float
    f1_with: float


class Card(_Entry):
    """What a trained model is, what it learnt from and how it did."""

    format_version: int = FORMAT_VERSION
    architecture: ArchitectureName = DEFAULT
    base: str
    context: Context
    seed: int
    minutes: float
    cut_short: bool
    """Whether the time limit shaped the training. If not, the same seed gives the same model."""
    data: Data
    held_out: HeldOutF1
    weights: Weights
    checksums: dict[str, str] = Field(repr=False)

    @property
    def is_adapter(self) -> bool:
        """Whether it is PR-CDLM on frozen layers. In format 1, all layers were trained and read the pair."""
        return self.architecture == DEFAULT and self.format_version > 1


def network_file(architecture: str) -> str:
    return f"{architecture}.safetensors"


def checksums(folder: Path, architecture: str) -> dict[str, str]:
    files = [folder / network_file(architecture), *sorted(folder.glob(f"{ENCODER_FOLDER}/*"))]
    return {file.relative_to(folder).as_posix(): sha256(file) for file in files}


def is_model_folder(folder: Path) -> bool:
    """Return whether training wrote this folder, and so may write over it. Other tools have a model.json too."""
    with suppress(OSError, ValueError, TypeError):
        if {"format_version", "architecture", "checksums"} <= set(json.loads((folder / CARD_FILE).read_bytes())):
            return True
    return (folder / UNFINISHED_MARK).exists()


def read_card(folder: Path) -> Card:
    """Return a model folder's card, after checking its files against their checksums."""
    if not (folder / CARD_FILE).is_file() and (folder / UNFINISHED_MARK).exists():
        raise ModelError(
            "The training of {folder} is unfinished. Run the same `recommender train` to resume it.", folder=folder
        )
    card = load_card(Card, folder / CARD_FILE, FORMAT_VERSION, "train")
    needed = {network_file(card.architecture): ""}
    needed |= {} if card.is_adapter and card.base == SBERT else {f"{ENCODER_FOLDER}/config.json": ""}
    for name, expected in (needed | card.checksums).items():
        if not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
        if (_crc32 if card.format_version == 1 else sha256)(folder / name) != expected:
            raise damaged(folder, f"{name} is not as it was written")
    return card


def _crc32(file: Path) -> str:
    """Return a file's CRC-32, the checksum of format 1."""
    crc = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}"
