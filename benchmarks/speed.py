"""The wall time, peak memory and link F1 of `recommender link`, and the share of each stage.

    python -m benchmarks.speed LOG_DIR... [--models DIR] [--no-plain]
    python -m benchmarks.speed --records 324000 3000000 [--format parquet] [--engine ray]
    python -m benchmarks.speed --records 8000 16000 32000 --flood

A real log is linked without any known links, beside `plain`: sentence-transformers, FAISS and a pretrained
cross-encoder. DIR holds a trained model for each log, as benchmarks/training.py leaves it. Each figure is from a
process of its own, start-up included, with the models converted and nothing else in the cache.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks import generator, logs
from index.cache import CACHE_VARIABLE, cache_root

LINK = (Path(sys.executable).with_name("recommender"), "link")
PLAIN = (sys.executable, Path(__file__).with_name("baselines.py"))
SAMPLE = Path(__file__).parents[1] / "recommender" / "data" / "sample.csv"

# A child's peak memory starts from its parent's, so a small process stands between. Ray's workers are not counted.
METER = """
import pathlib, re, subprocess, sys, time
start, peak, child = time.perf_counter(), 0, subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
while child.poll() is None:
    found = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path(f"/proc/{child.pid}/status").read_text())
    peak = 1024 * int(found[1]) if found else peak
    time.sleep(0.02)
print(time.perf_counter() - start, peak)
sys.exit(child.returncode)
"""

Figures = dict[str, float]


def metered(command: Sequence[object], **environment: str) -> tuple[float, float, str]:
    """A command's seconds, its peak memory in bytes, and what it said. It needs Linux."""
    words = [sys.executable, "-c", METER, *map(str, command)]
    done = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak, done.stderr


def run(name: str, command: Sequence[object], log: pd.DataFrame, output: Path) -> Figures:
    """The figures of a command that writes `output`."""
    output.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as cache:
        for export in cache_root().glob("*-" + "[0-9a-f]" * 16):
            Path(cache, export.name).symlink_to(export.resolve())
        seconds, peak, said = metered(command, **{CACHE_VARIABLE: cache})
    is_parquet = output.suffix == ".parquet"
    linked = pd.read_parquet(output, columns=["chain_id"]) if is_parquet else pd.read_csv(output, usecols=["chain_id"])
    figures = {"seconds": seconds, "peak memory, GB": peak / 1e9, "link F1": logs.f1(log, linked["chain_id"], "test")}
    if summary := re.search(r"^Seconds: (.*)\.$", said, re.MULTILINE):
        stages = {stage: float(spent) for stage, spent in map(str.split, summary[1].split(", "))}
        stages["start-up and exit"] = seconds - sum(stages.values())
        stages = stages if stages["start-up and exit"] > 0 else {}  # Those of partitions on Ray overlap.
        figures |= {f"{stage}, % of the time": 100 * spent / seconds for stage, spent in stages.items()}
    return {f"{name}: {figure}": value for figure, value in figures.items()}


def convert(scratch: Path, *options: object) -> None:
    """Models are downloaded and converted on their first use."""
    command = [*LINK, SAMPLE, "-o", scratch / "sample.csv", "--rerank", "always", *options]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def real(folder: Path, given: argparse.Namespace, scratch: Path) -> Figures:
    log, source, output = logs.read(folder), scratch / "given.csv", scratch / "linked.csv"
    logs.hidden(log, "test", backfill=False).to_csv(source, index=False)
    ours = {"`link --rerank never`": ["--rerank", "never"], "`link`": []}
    if given.models:
        ours["`link --model`"] = ["--model", given.models / f"{folder.name}-test"]
        convert(scratch, *ours["`link --model`"])
    figures: Figures = {}
    for name, options in ours.items():
        figures |= run(name, [*LINK, source, "-o", output, *options, *_placement(given)], log, output)
    if not given.no_plain:
        figures |= run("`plain`", [*given.plain, source, output], log, output)
        for name in ours:
            figures[f"{name}: times as fast as `plain`"] = figures["`plain`: seconds"] / figures[f"{name}: seconds"]
    return figures


def generated(records: int, given: argparse.Namespace, scratch: Path) -> Figures:
    shape = (
        {"information": 0, "sites": 1, "years": 1 / 365.25}
        if given.flood
        else {"sites": given.sites, "years": given.years, "information": given.information}
    )
    log = generator.generate(records, **shape)
    source, output = scratch / f"given.{given.format}", scratch / f"linked.{given.format}"
    generator.write(log.assign(chain_id=""), source)
    log = log[["tenant_id", "chain_id", "type"]].assign(part="test")
    return run("`link`", [*LINK, source, "-o", output, *_placement(given)], log, output)


def _placement(given: argparse.Namespace) -> list[str]:
    return ["--device", given.device, "--engine", given.engine]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", metavar="LOG_DIR", type=Path, nargs="*")
    parser.add_argument("--models", metavar="DIR", type=Path, help="holds a model in LOG-test for each log")
    parser.add_argument("--plain", type=shlex.split, default=PLAIN, help="another peer, which takes IN.csv OUT.csv")
    parser.add_argument("--no-plain", action="store_true", help="leave out the peer, which takes minutes")
    parser.add_argument("--records", metavar="N", type=int, nargs="+", default=[], help="sizes of generated logs")
    parser.add_argument("--sites", type=int, default=generator.SITES)
    parser.add_argument("--years", type=float, default=generator.YEARS)
    parser.add_argument("--information", type=float, default=generator.INFORMATION, help="its share of the records")
    parser.add_argument("--flood", action="store_true", help="only problems and solutions, on one site and day")
    parser.add_argument("--format", choices=("csv", "parquet"), default="csv", help="of the generated logs")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--engine", default="local", help="with ray, the memory is the driver's")
    given = parser.parse_args()
    if not given.folders and not given.records:
        parser.error("give a LOG_DIR or --records")
    with tempfile.TemporaryDirectory() as name:
        convert(scratch := Path(name))
        for columns in (
            {folder.name: real(folder, given, scratch) for folder in given.folders},
            {f"{records:,} records": generated(records, given, scratch) for records in given.records},
        ):
            if columns:
                print(logs.table(pd.DataFrame(columns).fillna(0).to_dict(), "Cold"), flush=True)


if __name__ == "__main__":
    main()
