"""What a trained model adds to link F1 when the history is linked.

    python benchmarks/training.py LOG_DIR... --models DIR [--max-minutes N] [--crowded] [--cold] [--part dev]

Each log's model is kept in a folder of its name under DIR, and is trained only if it is not there.
"""

import argparse
from pathlib import Path

import logs
import pandas as pd

import recommender
from recommender import options
from rerank.models.folder import CARD_FILE, read_card


def measure(log: pd.DataFrame, scored: str, folder: Path, max_minutes: float, *, backfill: bool) -> dict[str, float]:
    given = logs.hidden(log, scored, backfill=backfill)
    if not (folder / CARD_FILE).exists():
        recommender.train(given, folder, max_minutes=max_minutes)
    card = read_card(folder)

    def f1(**arguments: object) -> float:
        return logs.f1(log, recommender.link(given, **arguments).frame["chain_id"], scored)

    figures = {"`--rerank never`": f1(rerank="never"), "Default": f1(), "`--model`": f1(model=folder)}
    return figures | {
        "Held out, without": 100 * card.held_out.f1_without,
        "Held out, with": 100 * card.held_out.f1_with,
        "Minutes of training": card.minutes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", metavar="LOG_DIR", type=Path, nargs="+")
    parser.add_argument("--models", metavar="DIR", type=Path, required=True)
    parser.add_argument("--max-minutes", metavar="N", type=float, default=options.MAX_MINUTES)
    parser.add_argument("--crowded", action="store_true", help="let chains start ten times as often")
    parser.add_argument("--cold", action="store_true", help="train without known links")
    parser.add_argument("--part", choices=("dev", "test"), default="test", help="the part that is scored")
    arguments = parser.parse_args()
    columns = {}
    for folder in arguments.folders:
        log, name = logs.read(folder), folder.name
        if arguments.crowded:
            log, name = logs.roughened(log, "crowded", arguments.part), f"{name}-crowded"
        model = arguments.models / f"{name}{'-cold' * arguments.cold}-{arguments.part}"
        columns[name] = measure(log, arguments.part, model, arguments.max_minutes, backfill=not arguments.cold)
    print(logs.table(columns, "Link F1"))


if __name__ == "__main__":
    main()
