"""The wall time of `recommender link` beside retrieve-and-rerank with sentence-transformers, on a log without links.

    python benchmarks/wall_time.py LOG_DIR...

Run it twice on a new machine: the first run downloads and converts the models.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import baselines
import logs
import pandas as pd

COMMAND = Path(sys.executable).with_name("recommender")


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([COMMAND, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def measure(log: pd.DataFrame) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        given, linked = Path(scratch, "given.csv"), Path(scratch, "linked.csv")
        logs.hidden(log, "test", backfill=False).to_csv(given, index=False)
        ours = timed("link", given, "-o", linked)
        our_chains = pd.read_csv(linked)["chain_id"]
    start = time.perf_counter()
    their_chains = baselines.retrieve_and_rerank(log)
    theirs = time.perf_counter() - start
    return {
        "`recommender link`: seconds": ours,
        "`recommender link`: link F1": logs.f1(log, our_chains, "test"),
        "Retrieve and rerank: seconds": theirs,
        "Retrieve and rerank: link F1": logs.f1(log, their_chains, "test"),
        "`recommender --help`: seconds": timed("--help"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", metavar="LOG_DIR", type=Path, nargs="+")
    print(logs.table({folder.name: measure(logs.read(folder)) for folder in parser.parse_args().folders}, "Cold"))


if __name__ == "__main__":
    main()
