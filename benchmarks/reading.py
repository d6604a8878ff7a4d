"""Time reading a large CSV, beside `pandas.read_csv` on the same file.

    python benchmarks/reading.py [--rows N]

pandas only cuts the cells and parses the dates in a format that it is told. `read_log` also finds the dialect,
header and columns, cleans and checks every field, and derives ids and funcloc paths.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from recommender.logs import read_log

WORDS = ("Pumpe", "Ventil", "undicht", "läuft heiß,", "Lager", "getauscht", "Dichtung", "geprüft", "P-101A", "Filter")


def make_log(rows: int) -> pd.DataFrame:
    """Ten years of records with distinct texts of about 80 characters."""
    rng = np.random.default_rng(0)
    numbers = pd.Series(np.arange(rows)).astype("str")
    texts = pd.Series([" ".join(words) for words in rng.choice(WORDS, (1000, 9))]).take(rng.integers(0, 1000, rows))
    return pd.DataFrame(
        {
            "record_id": "R" + numbers,
            "tenant_id": rng.choice(["north", "south", "east"], rows),
            "chain_id": "C" + pd.Series(np.arange(rows) // 2).astype("str"),
            "datetime": pd.Timestamp("2014-01-01") + pd.to_timedelta(rng.integers(0, 315_000_000, rows), unit="s"),
            "type": rng.choice(["problem", "solution", "information"], rows),
            "text": texts.reset_index(drop=True) + " " + numbers,
            "funcloc": rng.choice([f"C{area}-B{unit:02}" for area in range(50) for unit in range(100)], rows),
            "shift_id": rng.choice(["early", "late", "night"], rows),
        }
    )


def write_files(log: pd.DataFrame, folder: Path) -> dict[Path, Callable[[Path], object]]:
    """A native file and a German export without ids, each with the call that reads it in pandas."""
    native, german = folder / "native.csv", folder / "german.csv"
    log.to_csv(native, index=False)
    titles = {"tenant_id": "Werk", "datetime": "Datum", "type": "Typ", "text": "Kurztext", "funcloc": "Techn. Platz"}
    dialect, dates = {"sep": ";", "encoding": "cp1252"}, "%d.%m.%Y %H:%M:%S"
    log[list(titles)].rename(columns=titles).to_csv(german, index=False, date_format=dates, **dialect)
    return {
        native: partial(pd.read_csv, parse_dates=["datetime"], date_format="ISO8601"),
        german: partial(pd.read_csv, parse_dates=["Datum"], date_format=dates, **dialect),
    }


def timed(read: Callable[[Path], object], path: Path) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    read(path)
    return f"{time.perf_counter() - wall:5.1f} s ({time.process_time() - cpu:4.1f} s CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        for path, peer in write_files(make_log(rows), Path(folder)).items():
            size = f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB"
            print(f"{path.name:<11} {size}  read_log {timed(read_log, path)}  pandas {timed(peer, path)}")


if __name__ == "__main__":
    main()
