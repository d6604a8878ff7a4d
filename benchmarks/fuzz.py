"""Fuzzes the parsers. The only outcomes allowed are a result, or an InputError that gives a cause and a remedy.

    pip install atheris
    python benchmarks/fuzz.py [PARSER...] [--effort 1] [--seed 1] [--keep DIR]

Mutated: libFuzzer changes valid files, guided by the coverage of our code.
Stretched: each fragment is repeated to 200,000 characters in a valid file, which exposes quadratic time.
Unescaped: fragments go into the cells of a table as they are, and no row may vanish without a warning.
"""

import argparse
import logging
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["recommender"]):
    from parsers import FRAGMENTS, SPOT, Parser, delimited, markup, parsers, sap_list

    from recommender import InputError, Profile
    from recommender.logs.inputs import open_files

STRETCHED = 200_000
SLOWEST = 3.0
"""CPU seconds for one input. A linear parser needs a small part of that, and a quadratic one many times as much."""
TABLES = 200

_REMEDY = re.compile(r"[.?] +[A-Z]|\n|, but |; use ")

Faults = dict[str, bytes]
"""The shortest input for each way to fail."""


class Slow(BaseException):
    """Raised into a parser that is out of time."""


def attempt(parse: Callable[[Path], object], content: bytes, folder: Path, faults: Faults) -> None:
    (path := folder / "input").write_bytes(content)
    fault, start = "", time.process_time()
    signal.setitimer(signal.ITIMER_PROF, SLOWEST)
    try:
        parse(path)
    except InputError as error:
        fault = "" if _REMEDY.search(str(error)) else f"no remedy in {str(error)[-60:]!r}"
    except BaseException as error:
        ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename]
        fault = f"{type(error).__name__} in {Path(ours[-1].filename).name}, line {ours[-1].lineno}"
    signal.setitimer(signal.ITIMER_PROF, 0)
    fault = "too slow" if time.process_time() - start > SLOWEST else fault
    if fault:
        faults[fault] = min(content, faults.get(fault, content), key=len)


def mutate(parser: Parser, runs: int, seed: int, folder: Path, results: Connection) -> None:
    """In a process of its own, since libFuzzer never returns."""
    (corpus := folder / "corpus").mkdir()
    for number, content in enumerate(parser.seeds):
        (corpus / str(number)).write_bytes(as_bytes(content))
    words = ("".join(f"\\x{byte:02x}" for byte in fragment.encode()) for fragment in FRAGMENTS)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in words))
    os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_CREAT), sys.stderr.fileno())
    faults: Faults = {}
    left = iter(range(runs - 1))

    def run(content: bytes) -> None:
        attempt(parser.parse, content, folder, faults)
        if next(left, None) is None:
            results.send(faults)
            os._exit(0)

    flags = [f"-seed={seed}", f"-dict={folder}/words", f"-artifact_prefix={folder}/", "-timeout=60"]
    atheris.Setup(["fuzz", str(corpus), *flags], run)
    atheris.Fuzz()


def mutated(parser: Parser, runs: int, seed: int) -> Faults:
    receiving, sending = multiprocessing.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as name:
        child = multiprocessing.get_context("fork").Process(
            target=mutate, args=(parser, runs, seed, Path(name), sending)
        )
        child.start()
        sending.close()
        try:
            return receiving.recv()
        except EOFError:
            return {"the process ended": (Path(name) / "input").read_bytes()}
        finally:
            child.join()


def stretched(parser: Parser, folder: Path) -> Faults:
    faults: Faults = {}
    valid = next(content for content in map(as_bytes, parser.seeds) if SPOT.encode() in content)
    for fragment in FRAGMENTS:
        long = SPOT + fragment * (STRETCHED // len(fragment)) + SPOT
        attempt(parser.parse, valid.replace(SPOT.encode(), long.encode()), folder, found := {})
        faults |= {f"{fault} with {fragment!r}": content for fault, content in found.items()}
    return faults


def unescaped(write: Callable[[list[list[str]]], str], tables: int, seed: int, folder: Path) -> Faults:
    chance, numbers = random.Random(seed), [f"R{number}" for number in range(5)]

    def check(path: Path) -> None:
        sheet = open_files(path, Profile())[0][0].sheet
        kept = set(sheet.table.to_numpy().ravel())
        assert kept.issuperset(numbers) or sheet.doubts or sheet.grid.doubts

    faults: Faults = {}
    for _ in range(tables):
        texts = ("".join(chance.choices([*FRAGMENTS, *[SPOT] * 10], k=chance.randint(1, 3))) for _ in numbers)
        rows = [[number, "01.03.2024", text, "A"] for number, text in zip(numbers, texts, strict=True)]
        attempt(check, write([["Meldung", "Datum", "Text", "Anlage"], *rows]).encode(), folder, faults)
    return faults


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def out_of_time(*_: object) -> None:
    raise Slow


def main() -> None:
    known, tables = parsers(), {"delimited": delimited, "SAP list": sap_list, "markup": markup}
    command = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    command.add_argument("names", nargs="*", metavar="PARSER", help=f"of: {'; '.join(known)}")
    command.add_argument("--effort", type=float, default=1, help="multiplies the number of random inputs")
    command.add_argument("--seed", type=int, default=1)
    command.add_argument("--keep", type=Path, metavar="DIR", help="where to save the inputs that fail")
    options, failed = command.parse_args(), False
    signal.signal(signal.SIGPROF, out_of_time)
    logging.disable()
    chosen = {name: known[name] for name in options.names or known}
    runs = {name: max(1, round(parser.runs * options.effort)) for name, parser in chosen.items()}
    # These come first: a process that has started Arrow's threads cannot be forked safely.
    found = {name: mutated(parser, runs[name], options.seed) for name, parser in chosen.items()}
    for name, parser in chosen.items():
        count = round(TABLES * options.effort) * (name in tables)
        with tempfile.TemporaryDirectory() as folder:
            faults = found[name] | stretched(parser, Path(folder))
            faults |= unescaped(tables[name], count, options.seed, Path(folder)) if count else {}
        tried = f"{runs[name]:>7,} mutated, {len(FRAGMENTS)} stretched, {count:>3} unescaped"
        print(f"{name:<15} {tried}: {len(faults)} faults")
        for number, (fault, content) in enumerate(faults.items()):
            print(f"    {number}: {fault}: {content[:100]!r}", flush=True)
            if options.keep:
                options.keep.mkdir(exist_ok=True)
                (options.keep / f"{name}-{number}").write_bytes(content)
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()
