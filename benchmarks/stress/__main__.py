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
    asked, failures = arguments(), []
    if {"full-disk", "read-only"} & set(asked.scenarios) and not asked.unshared:
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", *sys.orig_argv, UNSHARED])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job's children would ignore it.
    with tempfile.TemporaryDirectory(prefix="recommender-stress-") as scratch:
        if chosen := [name for name in asked.scenarios if name in FAULTS]:
            plant = Plant.built(Path(scratch))
            for name, command in ((name, command) for command in asked.only for name in chosen):
                trials = list(FAULTS[name](plant, command))
                wrong = [f"{name}, {command}, {trial}: {fault}" for trial, fault in trials if fault]
                labels = "; ".join(trial for trial, _ in trials)
                print(f"{name}, {command}: {len(trials) - len(wrong)} of {len(trials)} right ({labels})", flush=True)
                failures += wrong
        if "clients" in asked.scenarios:
            failures += clients.search_during_ingests(Path(scratch), asked.records, 60 * asked.minutes, asked.pause)
    for failure in failures:
        print(f"FAILED {failure}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
