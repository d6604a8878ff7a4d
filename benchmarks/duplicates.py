"""How well duplicates are found, beside thresholds on the cosine: python benchmarks/duplicates.py LOG_DIR..."""

import argparse
import logging
from pathlib import Path

import logs
import numpy as np
import pandas as pd
from repeats import STYLES, with_repeats

import recommender
from index.encoders import Encoder, load_encoder

THRESHOLDS = np.arange(0.2, 1, 0.01)
WINDOWS = (24, 72)
"""Hours."""


def f1(log: pd.DataFrame, named: pd.Series, scored: tuple[str, ...]) -> float:
    """`named` gives, by record id, the first report of each problem that is said to be a duplicate."""
    own = log[log["part"].isin(scored)]
    found = own["record_id"].map(named)
    return 200 * (found == own["repeats"]).sum() / (found.notna().sum() + (own["repeats"] != "").sum())


def nearest(log: pd.DataFrame, encoder: Encoder, hours: int, *, nested: bool) -> pd.DataFrame:
    """For each problem, the earlier one of the highest cosine. `nested` leaves out those at other funclocs."""
    found = []
    for _, own in log[log["type"] == "problem"].sort_values("datetime").groupby("tenant_id"):
        vectors, times = encoder.encode(own["text"].tolist()), own["datetime"].to_numpy()
        allowed = np.tri(len(own), k=-1, dtype=bool) & (times[:, None] - times <= np.timedelta64(hours, "h"))
        if nested:
            places = own["funcloc"].to_numpy(str)
            below = np.strings.startswith(places[:, None], places)
            allowed &= below | below.T
        cosines, ids = np.where(allowed, vectors @ vectors.T, -1), own["record_id"].to_numpy()
        found.append(pd.DataFrame({"first": ids[cosines.argmax(axis=1)], "cosine": cosines.max(axis=1)}, ids))
    return pd.concat(found)


def by_cosine(log: pd.DataFrame, encoder: Encoder, scored: tuple[str, ...], *, nested: bool) -> float:
    """With the window and the threshold that are best on the scored part itself, which favours it."""
    tried = (nearest(log, encoder, hours, nested=nested) for hours in WINDOWS)
    return max(f1(log, best["first"][best["cosine"] >= least], scored) for best in tried for least in THRESHOLDS)


def measure(folder: Path, scored: tuple[str, ...], models: Path | None) -> dict[str, float]:
    encoder, whole, figures = load_encoder(), logs.read(folder), {}
    whole = whole if "test" in scored else whole[whole["part"] != "test"]

    def first_reports(log: pd.DataFrame, model: Path | None = None) -> pd.Series:
        given = logs.hidden(log, "test", backfill=False).drop(columns="repeats", errors="ignore")
        rerank = "auto" if model else "never"
        found = recommender.link(given, encoder=encoder, model=model, rerank=rerank, merge_duplicates=True).duplicates
        return found.set_index("record_id")["duplicate_of"]

    problems = whole["record_id"][(whole["type"] == "problem") & whole["part"].isin(scored)]
    figures["As published: problems called duplicates"] = 100 * problems.isin(first_reports(whole).index).mean()
    for style, returns in [(STYLES[0], False), (STYLES[0], True), (STYLES[1], True)]:
        log, name = with_repeats(whole, folder.name, style, returns=returns), style + ", with returns" * returns
        named = first_reports(log)
        figures[f"{name}: `duplicates`"] = f1(log, named, scored)
        figures[f"{name}: cosine"] = by_cosine(log, encoder, scored, nested=False)
        figures[f"{name}: cosine and funcloc"] = by_cosine(log, encoder, scored, nested=True)
        if returns:
            added = log[~log["record_id"].isin(whole["record_id"]) & log["part"].isin(scored)]
            back = added["record_id"][added["repeats"] == ""]
            figures[f"{name}: returns called duplicates"] = 100 * back.isin(named.index).mean()
        elif models:
            figures[f"{name}: `duplicates --model`"] = f1(
                log, first_reports(log, models / f"{folder.name}-{scored[-1]}"), scored
            )
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--part", nargs="+", choices=logs.PARTS, default=["test"])
    parser.add_argument("--models", type=Path, help="holds a model for each log, as training.py leaves it")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    print(logs.table({each.name: measure(each, tuple(given.part), given.models) for each in given.folders}, "F1"))
