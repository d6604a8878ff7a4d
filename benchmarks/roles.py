"""Measures the roles of solutions against model-labelled samples, beside a majority and a keyword baseline.

    python benchmarks/roles.py LOG_DIR... [--sample tuning]

roles.csv names each labelled solution by its log's folder and its id. The `test` sample was drawn from the test parts
and labelled after the classifier was fixed. The `tuning` sample comes from train and dev.
"""

import argparse
from pathlib import Path

import logs
import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, precision_recall_fscore_support

from recommender.enrich.classifier import shipped

ROLES = ("checked", "temporary", "repair", "confirmation")
"""Those of the labels. They count waiting as checked, and the logs hold no routine work."""

KEYWORDS = {
    "repair": r"replac|repair|clean|install|adjust|tausch|ersetz|erneuer|reparier|reinig|gewechselt|eingestellt",
    "temporary": r"tempor|isolat|bypass|shut|reduc|restart|reset|provisor|vorerst|überbrückt|umgestellt|abgesperrt",
    "checked": r"check|inspect|found|troubleshoot|prüf|gemessen|kontroll|defekt|bestell",
    "confirmation": r"\bok\b|good|normal|again|wieder|i\.o",
}
"""The first that matches wins. A text with none gets the majority's role."""


def labelled(folders: list[Path], sample: str) -> pd.DataFrame:
    labels = pd.read_csv(Path(__file__).with_suffix(".csv"), dtype=str)
    texts = pd.concat(logs.read(folder).assign(log=folder.name) for folder in folders)
    return labels[labels["sample"] == sample].merge(texts[["log", "record_id", "text"]], validate="1:1")


def guesses(solutions: pd.DataFrame) -> dict[str, np.ndarray]:
    texts, majority = solutions["text"], solutions["role"].mode()[0]
    matches = [texts.str.contains(pattern, case=False) for pattern in KEYWORDS.values()]
    checked, temporary, waiting, repair, confirmation, _ = shipped().roles(texts).T
    return {
        f"Baseline: always {majority}": np.full(len(texts), majority),
        "Baseline: each log's majority": solutions.groupby("log")["role"].transform(lambda own: own.mode()[0]),
        "Baseline: keywords": np.select(matches, list(KEYWORDS), majority),
        "Roles": np.array(ROLES)[np.c_[checked + waiting, temporary, repair, confirmation].argmax(axis=1)],
    }


def overall(solutions: pd.DataFrame, guessed: np.ndarray) -> dict[str, float]:
    right, macro = solutions["role"] == guessed, f1_score(solutions["role"], guessed, labels=ROLES, average="macro")
    by_log = {f"Accuracy, {log}": 100 * share for log, share in right.groupby(solutions["log"]).mean().items()}
    return {"Accuracy": 100 * right.mean(), "Macro-F1": 100 * macro} | by_log


def by_role(solutions: pd.DataFrame, guessed: np.ndarray) -> dict[str, dict[str, float]]:
    *figures, counts = precision_recall_fscore_support(solutions["role"], guessed, labels=ROLES, zero_division=0)
    rows = [f"{role} ({count:.0f})" for role, count in zip(ROLES, counts, strict=True)]
    titles = ("Precision", "Recall", "F1")
    return {title: dict(zip(rows, 100 * each, strict=True)) for title, each in zip(titles, figures, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="LOG_DIR")
    parser.add_argument("--sample", choices=("test", "tuning"), default="test")
    arguments = parser.parse_args()
    solutions = labelled(arguments.folders, arguments.sample)
    methods = guesses(solutions)
    print(logs.table({name: overall(solutions, each) for name, each in methods.items()}, f"{len(solutions)} solutions"))
    for name in ("Baseline: keywords", "Roles"):
        print(logs.table(by_role(solutions, methods[name]), name))


if __name__ == "__main__":
    main()
