"""Trains the adapter of PR-CDLM that ships, on the linker's own candidates in the model-written books.

    python -m data.fit_reranker

It takes about three minutes on two cores.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import save

from data import books
from index.encoders import load_encoder, load_token_encoder
from index.models import SBERT
from index.progress import silent
from recommender import options
from recommender.linking.labels import read_labels
from recommender.linking.slices import make_slices, with_vectors
from recommender.logs import read_log
from rerank.linkage.linker import Linker
from rerank.models.pr_cdlm import ADAPTER_FILE, new_adapter
from rerank.models.shortlist import RECORD_TOKENS
from rerank.training.listwise import Labelled, Lists, Listwise
from rerank.training.loop import optimise

CROWDING = 0.7
"""The share by which the time between a book's chains shrinks."""


def labelled(book: pd.DataFrame) -> Iterator[Labelled]:
    """Yield the predictions for a book as it is, without funclocs, and crowded without names either."""
    chains = book["chain_id"].where(book["chain_id"] != "", book["record_id"]).to_numpy(object)
    plain, times = book[books.VISIBLE], pd.to_datetime(book["datetime"])
    crowded = plain.assign(datetime=times - CROWDING * (times.groupby(chains).transform("min") - times.min()))
    for variant in (plain, plain.drop(columns="funcloc"), crowded.drop(columns=["funcloc", "author", "craft"])):
        log = read_log(variant, quiet=True)
        slices = [with_vectors(part, load_encoder()) for part in make_slices(log.records, read_labels(log))]
        for scored in Linker.fit(slices, options.window_hours(options.WINDOW)).predict(slices):
            solutions, problems = scored.part.rows(scored.pairs)
            yield Labelled(scored, chains[solutions] == chains[problems], np.ones(len(scored.part.solutions)))


def fit(lists: Lists) -> dict[str, np.ndarray]:
    objective = Listwise(new_adapter(lists.reading.states.shape[1], np.random.default_rng(0)), lists)
    with tempfile.TemporaryDirectory() as scratch:
        optimise(objective, np.inf, 0, Path(scratch, "adapter.step"), silent)
    return objective.adapter


if __name__ == "__main__":
    predictions = [each for book in books.training_books() for each in labelled(book)]
    if doubtful := Lists.of_doubtful(load_token_encoder(SBERT, RECORD_TOKENS), predictions):
        ADAPTER_FILE.write_bytes(save(fit(doubtful)))
