"""Stresses the commands and the server, checks every outcome, and exits with 1 if one is wrong. It needs Linux.

    python -m benchmarks.stress full-disk read-only interrupt [--only ingest forget]
    python -m benchmarks.stress clients [--minutes 10]

The disks are small ones in memory, mounted with `unshare` where no other process sees them. No real disk is filled.
"""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.stress import clients, faults
from benchmarks.stress.plant import COMMANDS, Plant

FAULTS = {"full-disk": faults.full_disk, "read-only": faults.read_only, "interrupt": faults.interrupt}
UNSHARED = "--unshared"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="+", choices=[*FAULTS, "clients"])
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS), help="the commands to stress")
    parser.add_argument("--minutes", type=float, default=10, help="for which the clients search")
    parser.add_argument("--records", type=int, default=10_000, help="in the store that they search")
    parser.add_argument("--pause", type=float, default=0, help="the seconds between a client's searches")
    parser.add_argument(UNSHARED, action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    asked, failures = arguments(), 0
    if {"full-disk", "read-only"} & set(asked.scenarios) and not asked.unshared:
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", *sys.orig_argv, UNSHARED])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job's children would ignore it.
    with tempfile.TemporaryDirectory(prefix="recommender-stress-") as scratch:
        for failure in stress(asked, Path(scratch).resolve()):
            print(f"FAILED {failure}", flush=True)
            failures += 1
    return 1 if failures else 0


def stress(asked: argparse.Namespace, scratch: Path) -> Iterator[str]:
    """Prints the results, and gives what was wrong."""
    if scenarios := [name for name in asked.scenarios if name in FAULTS]:
        plant = Plant.built(scratch)
        for command, name in product(asked.only, scenarios):
            trials = dict(FAULTS[name](plant, command))
            right = sum(not fault for fault in trials.values())
            print(f"{name}, {command}: {right} of {len(trials)} right ({'; '.join(trials)})", flush=True)
            yield from (f"{trial}: {fault}" for trial, fault in trials.items() if fault)
    if "clients" in asked.scenarios:
        yield from clients.search_during_ingests(scratch, asked.records, 60 * asked.minutes, asked.pause)


if __name__ == "__main__":
    sys.exit(main())
