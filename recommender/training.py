"""Trains a plant's own reranker."""

import logging
import os
import time
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path

from index.devices import Device, using
from index.encoders import load_encoder
from index.models import locate
from index.progress import Progress, silent
from recommender import options
from recommender.enrich.preparation import prepare
from recommender.errors import InputError
from recommender.folders import TRAINING_LOCK, held_for_training
from recommender.linking.labels import read_labels
from recommender.linking.slices import make_slices, with_vectors
from recommender.logs import Profile, read_log
from recommender.logs.inputs import LogSource
from recommender.logs.write import PathLike
from rerank.models.architectures import ARCHITECTURES
from rerank.models.folder import Card, is_model_folder
from rerank.models.scorers import load_reranker
from rerank.training.data import TrainingData, split_links
from rerank.training.trainer import Recipe, train_model

logger = logging.getLogger(__name__)

MIN_HELD_OUT = 5


def train(
    source: LogSource,
    output: PathLike,
    *,
    architecture: options.ArchitectureName = "pr-cdlm",
    base: PathLike = options.SBERT,
    context: options.Context = "none",
    max_minutes: float = options.MAX_MINUTES,
    seed: int = 0,
    window: str | timedelta = options.WINDOW,
    encoder: PathLike = options.ENCODER,
    split: bool = False,
    profile: Profile | None = None,
    progress: Progress = silent,
    device: Device = "auto",
) -> Card:
    """Train a model for `link(..., model=output)` on a log's links, and return its card.

    Args:
        source: A DataFrame, a file or several files.
        output: The model's folder. An interrupted run in it is resumed, and an earlier model replaced at the end.
        architecture: The kind of model. All but "pr-cdlm" are published ones, to compare it with.
        base: The Hugging Face encoder to start from, by folder or name.
        context: Which neighbouring entries of its shift each record is read with.
        max_minutes: The limit for the whole run.
        seed: The same seed gives the same model, unless the limit cuts the run short.
        window, encoder, split, profile, progress, device: As for `link`.

    Raises:
        InputError: The log has too few links, or it or an argument cannot be used.
        ModelError: A model cannot be found, or does not suit.
    """
    started, hours, folder = time.monotonic(), options.window_hours(window), Path(output)
    options.check_choice("architecture", architecture, options.ArchitectureName)
    options.check_choice("context", context, options.Context)
    options.check_limits(max_minutes, seed)
    if context not in (kind := ARCHITECTURES[architecture]).contexts:
        raise InputError(
            "{title} cannot read the context {context!r}. Choose {choices:or}.",
            title=kind.title,
            context=context,
            choices=list(kind.contexts),
        )

    with using(device), _claimed(folder):
        log = read_log(source, profile)
        locate(os.fspath(base))
        sentence_encoder = load_encoder(os.fspath(encoder))
        log = prepare(log, sentence_encoder, split=split, progress=progress)
        slices = make_slices(log.records, read_labels(log), context)
        slices = [with_vectors(part, sentence_encoder, progress) for part in slices]
        training_data = split_links(slices, hours, progress) if slices else TrainingData([], "known")
        _check_size(training_data)
        recipe = Recipe(
            os.fspath(base), context, seed, options.THRESHOLD, started, 60 * max_minutes, architecture, hours
        )
        card = train_model(training_data, recipe, folder, progress)
    with using(device):
        load_reranker(folder, card)  # Converts it now, so that the first `link` need not.
    return card


def _check_size(training_data: TrainingData) -> None:
    training, held_out = training_data.sizes
    if training + held_out < options.MIN_TRAINING_LINKS:
        raise InputError(
            "Too few links to train on: the log has {links} that are known or sure, and {least} are needed. Give "
            "a longer log, or accept more links. `recommender link` works without a model.",
            links=training + held_out,
            least=options.MIN_TRAINING_LINKS,
        )
    if held_out < MIN_HELD_OUT:
        raise InputError(
            "Too few links to measure a model on: of {links}, {held_out} can be held out, and {least} are needed. "
            "Links whose problem and solution have the same time, or lie beyond {argument.window}, cannot. Add "
            "records that were written apart, or name the action's time: {profile.columns:action_datetime=TITLE}.",
            links=training + held_out,
            held_out=held_out,
            least=MIN_HELD_OUT,
        )
    if training_data.labels == "inferred":
        logger.info("The log has no or few known links, so training learns from the confident links of a cold run.")
    logger.info("Training on %s links, with %s held out.", f"{training:,}", f"{held_out:,}")


def _claimed(folder: Path) -> AbstractContextManager[None]:
    """Return the training lock of a folder, which must be new, empty or a model's."""
    if folder.is_file() or (
        not is_model_folder(folder) and any(path.name != TRAINING_LOCK for path in folder.glob("*"))
    ):
        raise InputError("{folder} exists and holds no model. Give a new or empty folder.", folder=folder)
    return held_for_training(folder)
