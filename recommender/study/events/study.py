"""Reads the corpus, and runs and marks each model."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import get_args

import pandas as pd

from index.devices import Device, on_gpu, using
from index.models import locate
from index.progress import Progress, silent
from recommender.errors import InputError
from recommender.study import ecb
from recommender.study.events.cases import Part
from recommender.study.events.lineup import MODELS, Settings
from recommender.study.events.marking import THRESHOLDS, Marker, Row
from recommender.study.events.runs import Bench, Run
from rerank.scorers.networks import load_transformer, sequencer_of

logger = logging.getLogger(__name__)


def study_events(folder: Path, settings: Settings, progress: Progress = silent, device: Device = "auto") -> list[Row]:
    """A row for the two baselines, and for each model of the settings.

    Raises:
        InputError: The corpus is malformed, or has nothing to learn from.
        ModelError: The base cannot be found, or does not suit.
    """
    train, dev, test = (_read(folder, name) for name in get_args(ecb.Part))
    lemma = Run(dev.same_lemma, test.same_lemma)
    marker = Marker(dev, test, test.graph(lemma.test).cut(1))
    rows = [
        marker.mark("no-links", "No links", Run(0 * lemma.dev, 0 * lemma.test), ["single"], [1]),
        marker.mark("same-lemma", "Same lemma", lemma, ["single"], [1]),
    ]
    with using(device):
        transformer, tokenizer = load_transformer(locate(settings.base))
        transformer.to("cuda" if on_gpu() else "cpu")
        bench = Bench((train.cases, dev.cases, test.cases), transformer, sequencer_of(tokenizer), settings, progress)
        chosen = [(name, model) for name, model in MODELS.items() if name in settings.models]
        for number, (name, model) in enumerate(chosen, 1):
            logger.info("Run %d of %d: %s.", number, len(chosen), model.title)
            rows.append(marker.mark(name, model.title, bench.run(model), model.linkages, THRESHOLDS))
    return rows


def as_table(rows: list[Row]) -> pd.DataFrame:
    return pd.json_normalize(list(map(asdict, rows)), sep="_").drop(columns="effort").round(4)


def _read(folder: Path, name: ecb.Part) -> Part:
    documents = ecb.read_ecb(folder, name)
    chains = [(len({mention.chain for mention in each.events}), len(each.events)) for each in documents]
    if not (any(distinct < mentions for distinct, mentions in chains) and any(distinct > 1 for distinct, _ in chains)):
        raise InputError(
            f"The {name} part of {folder} has too few events. It needs a document in which two mentions corefer, "
            "and one in which two do not."
        )
    return Part.of(documents)
