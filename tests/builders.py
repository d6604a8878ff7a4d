"""Small logs, slices and models whose right answers are known by construction."""

import numpy as np
import pandas as pd

from recommender.linking.labels import read_labels
from recommender.linking.slices import make_slices, with_vectors
from recommender.logs import read_log
from rerank.records import LEVEL, ROLES, Pairs, Records, Slice

FAULTS = ["leak", "noise", "heat", "smoke", "rust", "crack", "jam", "drift"]
FIXES = ["seal", "bearing", "fan", "fuse", "paint", "weld", "rod", "calibrate"]
"""Each goes with the fault at its place, and shares no spelling with it."""
FILLERS = ["today", "again", "shift", "please", "unit", "line", "early", "late", "north", "south"]
START = pd.Timestamp("2024-03-04 06:07:11")


def log_of(*rows):
    """A log from rows of id, hours after the start, type, text, and optionally a dict of further columns."""
    records = [
        {"record_id": name, "datetime": START + pd.Timedelta(hours=hours), "type": kind, "text": text, **dict(*more)}
        for name, hours, kind, text, *more in rows
    ]
    return pd.DataFrame(records).fillna("")


def planted_log(chains, seed=0, *, gap=6.0, places=30, solutions=1):
    """Problems every `gap` hours on average, each fixed at its funcloc some hours later. `chain_id` is the truth."""
    rng, rows = np.random.default_rng(seed), []
    for chain, opened in enumerate(np.cumsum(rng.exponential(gap, chains))):
        kind = rng.integers(len(FAULTS))
        more = {"chain_id": f"c{chain}", "funcloc": f"A{rng.integers(places)}-P" if places else ""}
        rows.append((f"p{chain}", opened, "problem", " ".join([FAULTS[kind], *rng.choice(FILLERS, 2)]), more))
        for step in range(solutions):
            text = " ".join([*rng.choice(FILLERS, 2), FIXES[kind]])
            rows.append((f"s{chain}-{step}", opened + rng.lognormal(1.5, 1.0), "solution", text, more))
    return log_of(*rows)


def paced_log(chains):
    """A long fix takes a day and a short one two hours. The linker weighs time and text apart, and so cannot see it."""
    log, rng = planted_log(chains, gap=5, places=0), np.random.default_rng(1)
    is_fix, is_long = log["type"] == "solution", rng.random(len(log)) < 0.5
    delays = pd.to_timedelta(np.where(is_long, 24, 2) * rng.lognormal(0, 0.05, len(log)), unit="h").round("s")
    texts = np.where(is_long, "seal " + " ".join(FILLERS), "fuse")
    return log.assign(
        datetime=log["datetime"].mask(is_fix, log["datetime"].shift() + delays), text=log["text"].mask(is_fix, texts)
    )


def records_of(hours, texts=None, funclocs=None, tick=1 / 60, contexts=None):
    count = len(hours)
    funclocs = np.array(funclocs if funclocs is not None else [""] * count, object)
    return Records(
        np.arange(count),
        np.array(hours, float),
        np.full(count, tick),
        np.array(texts if texts is not None else [""] * count, object),
        funclocs,
        np.array([funcloc.replace("-", LEVEL) for funcloc in funclocs], object),
        *np.full((2, count), "", object),
        np.full((count, len(ROLES)), 1 / len(ROLES)),
        np.zeros(count),
        np.zeros((count, 4), np.float32),
        pd.Series(contexts or [((), ())] * count, dtype=object).to_numpy(),
    )


def slice_of(solutions, problems):
    return Slice("site", solutions, problems)


def pairs_of(*pairs):
    return Pairs.of(*np.array(pairs).T)


def slices_of(log, encoder):
    """The slices of a log, as linking makes them."""
    read = read_log(log)
    return [with_vectors(part, encoder) for part in make_slices(read.records, read_labels(read))]


def write_tiny_encoder(folder):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FAULTS, *FIXES, *FILLERS]
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(words), hidden_size=64, num_hidden_layers=2, num_attention_heads=2, intermediate_size=128
    )
    BertModel(config).save_pretrained(folder)
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(folder)
    return folder
