"""Back-fills a log's missing links."""

import os
from datetime import timedelta
from pathlib import Path

import pandas as pd

from index.encoders import Encoder, Remembering, load_encoder
from index.progress import Progress, silent, tracked
from recommender import options
from recommender.entries import prepare
from recommender.linking import rerankers
from recommender.linking.labels import read_labels
from recommender.linking.proposals import no_proposals, propose
from recommender.linking.result import Linking
from recommender.linking.slices import make_slices
from recommender.linking.stopwatch import Stopwatch, TimedEncoder
from recommender.logs import Profile, input_files, read_log
from recommender.logs.inputs import LogSource
from recommender.logs.write import PathLike
from rerank.apply import apply
from rerank.fit import fit


def link(
    source: LogSource,
    *,
    model: PathLike | None = None,
    window: str | timedelta = options.WINDOW,
    threshold: float = options.THRESHOLD,
    rerank: options.Rerank = "auto",
    split: bool = False,
    encoder: PathLike | Encoder = options.ENCODER,
    cross_encoder: PathLike = options.CROSS_ENCODER,
    profile: Profile | None = None,
    progress: Progress = silent,
) -> Linking:
    """Link each open solution of a log to its problem, or to none.

    Args:
        source: A DataFrame, a file or several files.
        model: A folder that `train` has written.
        window: The longest delay between a problem and its solution.
        threshold: The confidence from which a candidate is linked.
        rerank: Whether a cross-encoder reads the open pairs. "auto" uses `model`, or a pretrained one if that helps.
        split: Whether an entry that holds a problem and its fix becomes two records.
        encoder: The sentence encoder: a folder, a Hugging Face name, or an object with `encode(texts, progress)`.
        cross_encoder: The pretrained cross-encoder: a folder or a Hugging Face name.
        profile: How to read the files, where that cannot be told from them.
        progress: Called with a stage's name, the units done and the units in all.

    Raises:
        InputError: The log or an argument cannot be used.
        ModelError: A model cannot be found or loaded.
    """
    hours = options.window_hours(window)
    options.check_threshold(threshold)
    options.check_choice("rerank mode", rerank, options.Rerank)
    timed = Stopwatch()

    with timed("read"):
        log = read_log(source, profile)
    with timed("load"):
        plan = rerankers.plan(rerank, None if model is None else Path(model), os.fspath(cross_encoder))
        sentence_encoder = TimedEncoder(_loaded(encoder), timed)
    with timed("type"):
        log = prepare(log, sentence_encoder, split=split, progress=progress)
        labels = read_labels(log)
    with timed("embed"):
        slices = make_slices(log.records, labels, sentence_encoder, plan.context, progress)

    proposals = no_proposals()
    if any(part.open.any() for part in slices):
        with timed("fit"):
            evidence = fit(slices, hours, progress=progress)
        with timed("apply"):
            judgements = [apply(evidence, part) for part in tracked(slices, "apply", progress)]
        with timed("rerank"):
            if reranker := plan.choose(judgements, progress):
                judgements = [reranker.rerank(judgement, progress) for judgement in judgements]
        with timed("explain"):
            proposals = propose(log.records, labels, judgements, evidence.space.lexicon)
    index = source.index if isinstance(source, pd.DataFrame) else None
    return Linking(threshold, timed.seconds, log, labels, proposals, index, input_files(source, profile))


def _loaded(encoder: PathLike | Encoder) -> Encoder:
    return load_encoder(os.fspath(encoder)) if isinstance(encoder, str | os.PathLike) else Remembering(encoder)
