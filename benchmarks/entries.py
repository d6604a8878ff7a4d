"""Measures typing, the check of given types and splitting, each beside a plain baseline.

    python benchmarks/entries.py LOG_DIR... [--part dev] [--links]

A log folder is as logs.py describes. With `--part dev`, the test part is left out.
"""

import argparse
import random
import re
from importlib import resources
from pathlib import Path

import logs
import pandas as pd
from sklearn.metrics import f1_score

import recommender
from index.encoders import Encoder, load_encoder
from recommender.enrich.cuts import divide
from recommender.enrich.preparation import prepare
from recommender.logs import read_log

JOINERS = (". ", ", ", " - ", " -> ", " >> ")
SWAPPED = 0.02
KEYWORDS = r"(?i)replac|repair|clean|install|remov|adjust|reset|tausch|ersetz|erneuer|reparier|reinig|gewechselt"

Figures = dict[str, float]


def by_keyword(texts: pd.Series) -> pd.Series:
    return texts.str.contains(KEYWORDS).map({True: "solution", False: "problem"})


def typing(log: pd.DataFrame, scored: pd.Series, encoder: Encoder) -> Figures:
    def right(frame: pd.DataFrame) -> pd.Series:
        return prepare(read_log(frame.drop(columns="chain_id")), encoder).records["type"] == log["type"]

    untyped = log.drop(columns="type")
    return {
        "Types right, keyword baseline": (by_keyword(log["text"]) == log["type"]).mean(),
        "Types right, none given": right(untyped).mean(),
        "  without funclocs": right(untyped.drop(columns="funcloc")).mean(),
        "  without final full stops": right(untyped.assign(text=log["text"].str.rstrip(". "))).mean(),
        "Types right, train's given": right(log.assign(type=log["type"].where(log["part"] == "train", "")))[
            scored
        ].mean(),
    }


def checking(log: pd.DataFrame, encoder: Encoder) -> Figures:
    swapped = log.index.isin(log.sample(frac=SWAPPED, random_state=0).index)
    types = log["type"].mask(swapped, log["type"].map({"problem": "solution", "solution": "problem"}))
    table = prepare(read_log(log.assign(type=types)), encoder).table
    flagged = table.get("suggested_type", pd.Series("", index=log.index)) != ""
    return {"Swapped types flagged": flagged[swapped].mean(), "Other types flagged": flagged[~swapped].mean()}


def splitting(records: pd.DataFrame) -> Figures:
    """Each chain's problem is joined to its first solution. Joined and plain entries are split apart and together."""
    firsts = records.sort_values("datetime").pivot_table("text", ["tenant_id", "chain_id"], "type", "first")
    firsts = firsts[["problem", "solution"]].dropna()
    chance = random.Random(0)
    pairs = zip(firsts["problem"], firsts["solution"], strict=True)
    joined = {problem.rstrip(". ") + chance.choice(JOINERS) + solution: problem for problem, solution in pairs}
    plain = records["text"].tolist()

    def at_first_break(texts: list[str]) -> dict[str, tuple[str, ...]]:
        halves = {text: tuple(re.split(r"[.,] | - | -> | >> ", text, maxsplit=1)) for text in texts}
        return {text: parts for text, parts in halves.items() if len(parts) == 2}

    def measure(name: str, on_joined: dict, on_plain: dict) -> Figures:
        right = [words(on_joined.get(text, [""])[0]) == words(problem) for text, problem in joined.items()]
        return {
            f"Split at the right place, {name}": sum(right) / len(right),
            f"Plain entries split, {name}": sum(text in on_plain for text in plain) / len(plain),
        }

    together = divide([*joined, *plain])
    return (
        measure("first break baseline", at_first_break(list(joined)), at_first_break(plain))
        | measure("a log of each kind", divide(list(joined)), divide(plain))
        | measure("one log of both", together, together)
    )


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def linking(log: pd.DataFrame, scored: pd.Series) -> Figures:
    def link_f1(frame: pd.DataFrame) -> float:
        linked = recommender.link(frame).frame[["tenant_id", "record_id", "chain_id"]]
        return recommender.evaluate(log[scored], linked.assign(type=log["type"])).links.f1

    cold = log.drop(columns="chain_id")
    return {"Link F1, types given": link_f1(cold), "Link F1, types inferred": link_f1(cold.drop(columns="type"))}


def three_classes(encoder: Encoder) -> Figures:
    """On the bundled sample, which is model-written."""
    with (resources.files("recommender") / "data" / "sample.csv").open(encoding="utf-8") as file:
        log = pd.read_csv(file, dtype=str, keep_default_na=False)
    inferred = prepare(read_log(log.drop(columns=["type", "chain_id"])), encoder).records["type"]
    return {
        "Macro-F1, keyword baseline": f1_score(log["type"], by_keyword(log["text"]), average="macro"),
        "Macro-F1, none given": f1_score(log["type"], inferred, average="macro"),
        "Plain entries split": log["text"].isin(divide(log["text"].tolist()).keys()).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="LOG_DIR")
    parser.add_argument("--part", choices=("dev", "test"), default="test", help="the part to score")
    parser.add_argument("--links", action="store_true", help="also link each log with and without its types")
    options, encoder, figures = parser.parse_args(), load_encoder(), {}
    for folder in options.folders:
        log = logs.read(folder)
        log = log if options.part == "test" else log[log["part"] != "test"]
        scored = log["part"] == options.part
        figures[folder.name] = typing(log, scored, encoder) | checking(log, encoder) | splitting(log[scored])
        if options.links:
            figures[folder.name] |= linking(log, scored)
    for table in (figures, {"sample": three_classes(encoder)}):
        print((100 * pd.DataFrame(table)).round(1).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
