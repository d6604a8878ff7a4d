"""Back-fills a log's missing links."""

import os
from collections.abc import Sequence
from datetime import timedelta

import pandas as pd

from index.encoders import load_encoder
from index.progress import Progress, silent, tracked
from recommender import options
from recommender.linking import rerankers
from recommender.linking.labels import read_labels
from recommender.linking.proposals import no_proposals, propose
from recommender.linking.result import Linking
from recommender.linking.slices import make_slices
from recommender.linking.stopwatch import Stopwatch
from recommender.logs import Profile, read_log
from rerank.apply import apply
from rerank.fit import fit
from rerank.scorers.pretrained import load_cross_encoder

PathLike = str | os.PathLike[str]
Source = pd.DataFrame | PathLike | Sequence[PathLike]


def link(
    source: Source,
    *,
    window: str | timedelta = options.WINDOW,
    threshold: float = options.THRESHOLD,
    rerank: options.Rerank = "auto",
    encoder: PathLike = options.ENCODER,
    cross_encoder: PathLike = options.CROSS_ENCODER,
    profile: Profile | None = None,
    progress: Progress = silent,
) -> Linking:
    """Link each open solution of a log to its problem, or to none.

    Args:
        source: A DataFrame, a file or several files.
        window: The longest delay between a problem and its solution.
        threshold: The confidence from which a candidate is linked.
        rerank: Whether a cross-encoder reads the open pairs. "auto" uses one where it adds something.
        encoder: The sentence encoder, by folder or Hugging Face name.
        cross_encoder: The pretrained cross-encoder, likewise.
        profile: How to read the files, where that cannot be told from them.
        progress: Called with a stage's name, the units done and the units in all.

    Raises:
        InputError: The log or an argument cannot be used.
        ModelError: A model cannot be found or loaded.
    """
    hours = options.window_hours(window)
    options.check_threshold(threshold)
    options.check_rerank(rerank)
    timed = Stopwatch()

    with timed("read"):
        log = read_log(source, profile)
        labels = read_labels(log)
    with timed("load"):
        sentence_encoder = load_encoder(os.fspath(encoder))
        scorer = load_cross_encoder(os.fspath(cross_encoder)) if rerank == "always" else None
    with timed("embed"):
        slices = make_slices(log.records, labels, sentence_encoder, progress)

    proposals = no_proposals()
    if any(part.open.any() for part in slices):
        with timed("fit"):
            model = fit(slices, hours, progress=progress)
        with timed("apply"):
            judgements = [apply(model, part) for part in tracked(slices, "apply", progress)]
        if rerank != "never":
            with timed("rerank"):
                reranker = (
                    rerankers.insisted(scorer, judgements, progress)
                    if scorer
                    else rerankers.if_useful(os.fspath(cross_encoder), judgements, progress)
                )
                judgements = [reranker.rerank(each, progress) for each in judgements] if reranker else judgements
        with timed("explain"):
            proposals = propose(log.records, labels, judgements, model.space.lexicon)
    return Linking(threshold, timed.seconds, log, labels, proposals, *_origin(source))


def _origin(source: Source) -> tuple[pd.Index | None, tuple[PathLike, ...]]:
    """A frame's index, or the files."""
    if isinstance(source, pd.DataFrame):
        return source.index, ()
    return None, (source,) if isinstance(source, str | os.PathLike) else tuple(source)
