"""Link F1 without a trained model, beside two baselines, and what each source of candidates contributes.

    python benchmarks/quality.py LOG_DIR... [--part dev]

A log folder holds train.csv, dev.csv and test.csv in the native layout. Tune with `--part dev`.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import baselines
import logs
import pandas as pd

import recommender
from index.encoders import Encoder, load_encoder
from recommender import options
from recommender.linking.labels import read_labels
from recommender.linking.slices import make_slices, with_vectors
from recommender.logs import read_log
from rerank.linkage.linker import Linker
from rerank.records import Pairs

SURE = 0.9

Figures = dict[str, float]


def accuracy(log: pd.DataFrame, scored: str, encoder: Encoder) -> tuple[Figures, Figures]:
    """Link F1 in each setting, and how well the confidences hold in the first two."""
    f1 = {
        "Baseline: funcloc rule": logs.f1(log, baselines.rule(log), scored),
        "Baseline: nearest embedding": logs.f1(
            log, baselines.nearest_embedding(log, encoder.encode(log["text"].tolist())), scored
        ),
    }
    confidence = {}
    for setting in ("cold", "backfill", *logs.CONDITIONS):
        rough = logs.roughened(log, setting, scored)
        given = logs.hidden(rough, scored, backfill=setting in ("backfill", "same-entry"))
        linking = recommender.link(given, encoder=encoder)
        f1[setting] = logs.f1(rough, linking.frame["chain_id"], scored)
        if setting not in logs.CONDITIONS:
            true = logs.links(log, log["chain_id"], scored)
            sure = logs.links(log, linking.with_threshold(SURE).frame["chain_id"], scored)
            linked = linking.frame[(linking.frame["link_status"] == "linked") & (log["part"] == scored)]
            found = logs.links(log, linking.frame["chain_id"], scored)
            confidence[f"{setting}, all links: mean confidence"] = 100 * linked["confidence"].mean()
            confidence[f"{setting}, all links: right"] = 100 * len(found & true) / len(found)
            confidence[f"{setting}, from {SURE}: right"] = 100 * len(sure & true) / max(len(sure), 1)
            confidence[f"{setting}, from {SURE}: share of the true links"] = 100 * len(sure & true) / len(true)
    return f1, confidence


def candidates(log: pd.DataFrame, scored: str, encoder: Encoder) -> Figures:
    """The share of the true links that each source retrieves."""
    read = read_log(logs.hidden(log, scored, backfill=False))
    slices = [with_vectors(part, encoder) for part in make_slices(read.records, read_labels(read))]
    true = logs.links(log, log["chain_id"], scored)

    linker, found = Linker.fit(slices, options.window_hours(options.WINDOW)), defaultdict(set)
    for scored_pairs in linker.predict(slices):
        comparer, _ = linker.comparer(scored_pairs.part, scored_pairs.part.open)
        comparer.compare(linker.association, scored_pairs.steps, Pairs())
        for source, pairs in comparer.sources.items():
            found[source] |= true & set(zip(*scored_pairs.part.rows(pairs), strict=True))
    found["FAISS, in both spaces"] = found["embedding"] | found["association"]
    found["all together"] = set().union(*found.values())
    return {f"Recall: {source}": 100 * len(pairs) / len(true) for source, pairs in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", metavar="LOG_DIR", type=Path, nargs="+")
    parser.add_argument("--part", choices=("dev", "test"), default="test", help="the part that is scored")
    arguments = parser.parse_args()
    subjects = ("Link F1", "Confidence", "Candidates, cold", "Candidates, crowded")
    tables: dict[str, dict[str, Figures]] = {subject: {} for subject in subjects}
    for folder in arguments.folders:
        log, scored, encoder = logs.read(folder), arguments.part, load_encoder()
        crowded = logs.roughened(log, "crowded", scored)
        figures = (*accuracy(log, scored, encoder), *(candidates(some, scored, encoder) for some in (log, crowded)))
        for subject, column in zip(subjects, figures, strict=True):
            tables[subject][folder.name] = column
    for subject, columns in tables.items():
        print(logs.table(columns, subject))


if __name__ == "__main__":
    main()
