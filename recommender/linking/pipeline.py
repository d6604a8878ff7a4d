"""Back-fills a log's missing links."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from index.cache import fingerprint
from index.devices import Device, using
from index.encoders import EmbeddingCache, Encoder
from index.progress import Progress, silent
from recommender import options
from recommender.enrich.preparation import prepare
from recommender.linking import rerankers, stages
from recommender.linking.backend import EngineName, choose_backend
from recommender.linking.checkpoint import Checkpoint, content_hash, open_checkpoint
from recommender.linking.conclusions import Inferred
from recommender.linking.events import find_suspects, problem_blocks
from recommender.linking.labels import read_labels
from recommender.linking.proposals import inferred_roles, no_proposals, propose
from recommender.linking.result import Linking
from recommender.linking.slices import make_slices
from recommender.logs import Profile, input_files, read_log
from recommender.logs.inputs import LogSource
from recommender.logs.log import INFORMATION
from recommender.logs.write import PathLike
from recommender.memory import release_unused


class Stopwatch:
    """Adds up the seconds spent in each stage, without those of the stages within it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        self.seconds.setdefault(stage, 0)
        start, booked = time.perf_counter(), sum(self.seconds.values())
        yield
        within = sum(self.seconds.values()) - booked
        self.seconds[stage] += time.perf_counter() - start - within


T = TypeVar("T")

LONG_RUN = 10_000
"""A run on more problems and solutions than this keeps its work on disk."""


def link(
    source: LogSource,
    *,
    model: PathLike | None = None,
    window: str | timedelta = options.WINDOW,
    threshold: float = options.THRESHOLD,
    rerank: options.Rerank = "auto",
    split: bool = False,
    merge_duplicates: bool = False,
    encoder: PathLike | Encoder = options.ENCODER,
    cross_encoder: PathLike = options.CROSS_ENCODER,
    profile: Profile | None = None,
    progress: Progress = silent,
    device: Device = "auto",
    engine: EngineName = "local",
    ray_address: str | None = None,
    deliver: Callable[[Linking], object] | None = None,
) -> Linking:
    """Link each open solution of a log to its problem, or to none. A long run goes on where it was interrupted.

    Args:
        source: A DataFrame, a file or several files.
        model: A folder that `train` has written.
        window: The longest delay between a problem and its solution.
        threshold: The confidence from which a candidate is linked.
        rerank: Whether a cross-encoder reads the doubtful pairs. Without a `model`, "auto" limits how many.
        split: Whether an entry that holds a problem and its fix becomes two records.
        merge_duplicates: Whether problems that report one event share a chain.
        encoder: The sentence encoder: a folder, a Hugging Face name, or an object with `encode(texts, progress)`.
        cross_encoder: One to use in the place of the shipped PR-CDLM: a folder or a Hugging Face name.
        profile: How to read the files, where that cannot be told from them.
        progress: Called with a stage's name, the units done and the units in all. It can end the run, and have
            its work deleted, by raising `concurrent.futures.CancelledError`.
        device: Where the models run. "auto" takes a GPU where that saves time.
        engine: Whether this process does the work, or the actors of a Ray cluster.
        ray_address: The cluster to join. Without one, Ray is started on this machine.
        deliver: Called with the result before a long run's checkpoint is deleted, so that a failed write loses no work.

    Raises:
        InputError: The log or an argument cannot be used.
        ModelError: A model cannot be found or loaded.
    """
    hours = options.window_hours(window)
    options.check_threshold(threshold)
    options.check_choice("rerank mode", rerank, options.Rerank)
    starting, timed = choose_backend(engine, ray_address, device, (encoder, cross_encoder, model)), Stopwatch()
    trained = None if model is None else Path(model)

    with using(device), ExitStack() as held:
        with timed("read"):
            log = read_log(source, profile)
        with timed("load"):
            reranker = rerankers.choose(rerank, anywhere(trained), os.fspath(anywhere(cross_encoder)))
            embedder, checkpoint = stages.as_encoder(encoder), Checkpoint()
            backend = held.enter_context(starting)
            if len(texts := log.records["text"][log.records["type"] != INFORMATION]) > LONG_RUN:
                weights = [fingerprint(os.fspath(each)) for each in (model, cross_encoder) if each]
                vector = embedder.encode([texts.max()], silent).tobytes()  # It tells any two encoders apart.
                checkpoint = held.enter_context(
                    open_checkpoint(content_hash(log), hours, rerank, split, vector, weights)
                )

        def embed(texts: list[str], progress: Progress) -> Sequence[np.ndarray | Path]:
            with timed("embed"):
                return stages.embed(texts, embedder, anywhere(encoder), backend, checkpoint, progress)

        cache = EmbeddingCache(embed)
        with timed("type"):
            log = prepare(log, cache, split=split, progress=progress)
            labels = read_labels(log)
        with timed("embed"):
            slices = make_slices(log.records, labels, reranker.context if reranker else "none")
            cache.fill([text for part in slices for text in (*part.solutions.texts, *part.problems.texts)], progress)
        proposals, predictions = no_proposals(), []
        if slices:
            with timed("fit"):
                linker = stages.fit(slices, hours, cache, checkpoint, progress)
            with timed("apply"):
                predictions = stages.predict(linker, slices, cache, backend, checkpoint, progress)
            release_unused()
            with timed("rerank"):
                if reranker:
                    predictions = stages.rerank(predictions, reranker, cache, backend, checkpoint, progress)
            with timed("explain"):
                proposals = propose(log.records, labels, predictions, linker.featurizer.lexicon)
        with timed("duplicates"):
            suspects = find_suspects(log.records, problem_blocks(log.records), cache, progress)
        release_unused()
        inferred = Inferred(proposals, inferred_roles(predictions), suspects)
        index = source.index if isinstance(source, pd.DataFrame) else None
        inputs = input_files(source, profile)
        linking = Linking(threshold, timed.seconds, log, labels, inferred, merge_duplicates, index, inputs)
        if deliver:
            with timed("write"):
                deliver(linking)
    return linking


def anywhere(model: T) -> T | Path:
    """Return a model's folder as an absolute path, which holds in a process with another working directory too."""
    return Path(model).resolve() if isinstance(model, str | os.PathLike) and Path(model).is_dir() else model
