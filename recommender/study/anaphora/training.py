"""Trains a span model on a corpus, into a folder."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from index.devices import Device, using
from index.progress import Progress, silent
from recommender import options
from recommender.errors import InputError
from recommender.folders import TRAINING_LOCK, held_for_training
from recommender.study.anaphora.corpus import has_part, read_corpus
from recommender.study.ecb import Part
from rerank.spans.documents import Document, Link
from rerank.spans.model import CARD_FILE, OWN_FILES, Card, SpanModel
from rerank.spans.network import MAX_WIDTH
from rerank.spans.recipe import Recipe
from rerank.spans.training import train_spans
from rerank.spans.vectors import Embedder

logger = logging.getLogger(__name__)

HELD_OUT = 6
"""Without a dev part, one document in so many becomes it."""


def train(
    corpus: Path,
    folder: Path,
    recipe: Recipe,
    *,
    dev: Path | None = None,
    start_from: Path | None = None,
    encoder: str | None = None,
    progress: Progress = silent,
    device: Device = "auto",
) -> Card:
    """An earlier span model in the folder is replaced at the end.

    Raises:
        InputError: The corpus, the folder or the recipe cannot be used.
        ModelError: The encoder or the model to start from cannot be found, or they do not suit each other.
    """
    options.check_limits(recipe.max_minutes, recipe.seed)
    if recipe.steps < 1:
        raise InputError(f"{recipe.steps} steps are too few. Give a positive number, such as {Recipe().steps}.")
    with using(device), _claimed(folder):
        taught, checked = read_parts(corpus, dev, recipe)
        start = SpanModel.load(start_from) if start_from else None
        name = encoder or (start.card.encoder if start else options.ENCODER)
        embedder = Embedder.load(str(Path(name).resolve()) if Path(name).is_dir() else name)
        model = train_spans(taught, checked, embedder, recipe, start, progress)
        model.save(folder)
    return model.card


def read_parts(corpus: Path, dev: Path | None, recipe: Recipe) -> tuple[list[Document], list[Document]]:
    """Train and dev, with the links that the recipe is about."""

    def read(path: Path, part: Part) -> list[Document]:
        documents = [document.seen_as(recipe.setting, recipe.task) for document in read_corpus(path, part)]
        _check_links(documents, path, recipe)
        return documents

    documents = read(corpus, "train")
    if dev or has_part(corpus, "dev"):
        return documents, read(dev or corpus, "dev")
    linked = [at for at, document in enumerate(documents) if any(map(_is_learnable, document.links))]
    if len(linked) < 2:
        raise InputError(f"{corpus} has one document with links, so none can be held out. Add more, or give --dev.")
    out = set(np.random.default_rng(0).permutation(linked)[::HELD_OUT].tolist())
    logger.info("There is no dev part, so %d of the %d documents are held out.", len(out), len(documents))
    return [each for at, each in enumerate(documents) if at not in out], [documents[at] for at in sorted(out)]


def _check_links(documents: list[Document], path: Path, recipe: Recipe) -> None:
    links = [link for document in documents for link in document.links]
    rule = f"an antecedent must end before its anaphor starts, and neither may exceed {MAX_WIDTH} words"
    if not links:
        raise InputError(f"{path} has no links for the task {recipe.task}. Annotate some, or choose another --task.")
    if (lost := sum(not _is_learnable(link) for link in links)) == len(links):
        raise InputError(f"No link of {path} can be learnt: {rule}. Write the anaphor first in each pair.")
    if lost:
        logger.warning("%s: %d of %d links cannot be learnt, since %s.", path, lost, len(links), rule)


def _is_learnable(link: Link) -> bool:
    widest = max(span.end - span.start + 1 for span in (link.anaphor, link.antecedent))
    return link.antecedent.end < link.anaphor.start and widest <= MAX_WIDTH


def _claimed(folder: Path) -> AbstractContextManager[None]:
    """Hold a folder that is new, empty or a span model's."""
    others = [path for path in folder.glob("*") if path.name != TRAINING_LOCK and not OWN_FILES.fullmatch(path.name)]
    if folder.is_file() or (others and not (folder / CARD_FILE).is_file()):
        raise InputError(f"{folder} exists and holds no span model. Give a new or empty folder.")
    return held_for_training(folder)
