"""Input at and past each stated limit, in processes with capped memory. At a limit it works; past it, it is named.

    python benchmarks/limits.py [WORD...] [--large] [--cap GIB]

A WORD chooses the limits that have it in their name. Input at the limits of bytes and cells takes minutes and 11 GB,
and is only tried with `--large`. It needs Linux.
"""

import argparse
import gzip
import json
import logging
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import cache
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from parsers import markup, ods, xlsx

import recommender
from recommender import InputError
from recommender.logs import Profile, read_log, write_table

GIB, DAY = 2**30, "2024-03-01"
LONG = 30_000
"""Characters in each cell of the inputs that are large in bytes. Excel can hold that."""
LONG_CELLS = 2 * GIB // (LONG + 100)
SAMPLE = resources.files("recommender") / "data" / "sample.csv"


class Limit(NamedTuple):
    use: Callable[[int], object]
    at: int | None
    past: int
    named: str
    large: bool = False


def read(content: str | bytes, records: int) -> None:
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    assert len(read_log("input", Profile(skip_bad_rows=True)).records) == records


def file_bytes(size: int) -> None:
    row = f"{DAY},Leck,{'x' * LONG}\n"
    with Path("input").open("w") as file:
        file.write("datetime,text,note\n")
        file.writelines([row] * (size // len(row) - 1) * (size <= 2 * GIB))
        file.write(f"{DAY},Leck,".ljust(min(size - file.tell(), 3 * LONG), "x"))
        file.truncate(size)
    assert len(read_log("input").records) == size // len(row)


def table(rows: int, columns: int, title: str) -> None:
    """With its header, and with one title for nearly all columns, as SAP repeats them."""
    read(f"Datum,Text{f',{title}' * (columns - 2)}\n" + f"{DAY}{',x' * (columns - 1)}\n" * (rows - 1), rows - 1)


def sheet(cells: dict[str, int]) -> bytes:
    """A header, and cells that are the `DAY` (2) or a `LONG` text (3)."""
    shared = "".join(f"<si><t>{text}</t></si>" for text in ("Datum", "Text", DAY, "x" * LONG))
    places = ({"A1": 0, "B1": 1} | cells).items()
    rows = "".join(f'<row><c r="{place}" t="s"><v>{text}</v></c></row>' for place, text in places)
    return xlsx(f"<worksheet><sheetData>{rows}</sheetData></worksheet>", f"<sst>{shared}</sst>")


def filled_sheet(rows: int) -> None:
    cells = {f"{column}{row + 2}": text for row in range(rows) for column, text in (("A", 2), ("B", 2), ("C", 3))}
    read(sheet(cells), rows)


def filled_open_sheet(rows: int) -> None:
    cell = f'<table:table-cell office:value-type="string"><text:p>{"x" * LONG}</text:p></table:table-cell>'
    row = f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'
    read(ods(f'<table:table table:name="Log">{row}</table:table>'), rows)


def filled_parquet(rows: int) -> None:
    notes = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * LONG])
    pq.write_table(
        pa.table({"datetime": [DAY] * rows, "text": ["Leck"] * rows, "note": notes}), "input", store_schema=False
    )
    assert len(read_log("input").records) == rows


def spanning_page(rows: int) -> None:
    read(markup([["x" * LONG], *[[""]] * rows]).replace("<td>", f"<td rowspan={rows}>", 1), rows)


def linked_cell(length: int) -> None:
    """An untyped record whose text has many clauses and lines, and whose funcloc has many levels."""
    log = pd.read_csv(str(SAMPLE), dtype=str).head(40)
    log.loc[5, ["type", "text", "funcloc"]] = "", ("Pumpe laut,\n" * length)[:length], ("A-" * length)[:length]
    log.to_csv("input", index=False)
    assert len(recommender.link("input", split=True, rerank="never").frame) >= len(log)


@cache
def store() -> "recommender.Store":
    plant = recommender.Store.open("store", create=True)
    plant.ingest(str(SAMPLE))
    plant.link(rerank="never")
    return plant


def post(route: str, body: str) -> None:
    from fastapi.testclient import TestClient

    from ui.access import Authenticator
    from ui.http import create_api

    client = TestClient(create_api(Authenticator(store())), "http://localhost/api/v1")
    response = client.post(route, content=body, headers={"Content-Type": "application/json"})
    if response.is_client_error:
        raise InputError(response.json()["detail"])
    response.raise_for_status()


def records(count: int) -> str:
    record = {"datetime": DAY, "type": "information", "text": "Leck"}
    return json.dumps({"records": [record | {"record_id": str(number)} for number in range(count)]})


FILES = {
    "bytes of a file": Limit(file_bytes, 2 * GIB, 2 * GIB + 1, "2 GiB", large=True),
    "unpacked gzip": Limit(lambda gib: read(gzip.compress(b"x" * 2**24) * 64 * gib, 0), None, 100, "2 GiB"),
    "unpacked xlsx": Limit(filled_sheet, LONG_CELLS, LONG_CELLS + 1000, "2 GiB", large=True),
    "unpacked ods": Limit(filled_open_sheet, None, 10**6, "2 GiB"),
    "unpacked Parquet": Limit(filled_parquet, LONG_CELLS, 10**6, "2 GiB", large=True),
    "unpacked HTML": Limit(spanning_page, None, 10**5, "2 GiB"),
    "columns": Limit(lambda columns: table(4, columns, "Text"), 2000, 2001, "2,000"),
    "cells of a CSV": Limit(lambda rows: table(rows, 100, "Wert"), 10**6, 10**6 + 1, "100,000,000", large=True),
    "cells up to a stray one": Limit(
        lambda row: read(sheet({f"CV{row}": 2}), 1), 10**6, 10**6 + 1, "100,000,000", True
    ),
    "characters in a linked cell": Limit(linked_cell, 10**6, 10**6 + 1, "1,000,000"),
    "Excel output, records": Limit(
        lambda rows: write_table(pd.DataFrame({"n": range(rows)}), "out.xlsx"), 2**20 - 1, 2**20, "1,048,575", True
    ),
    "Excel output, characters": Limit(
        lambda length: write_table(pd.DataFrame({"text": ["x" * length]}), "out.xlsx"), 32_767, 32_768, "32,767"
    ),
}
STORE = {
    "store: query": Limit(
        lambda length: store().search(("Pumpe " * length)[: length - 1] + "x"), 10**4, 10**4 + 1, "10,000"
    ),
    "store: results": Limit(lambda k: store().search("Pumpe", k=k), 100, 101, "100"),
    "store: audit": Limit(lambda size: store().draw_audit(size), 10**4, 10**4 + 1, "10,000"),
    "store: glossary": Limit(
        lambda count: store().set_glossary({f"A{n}": "Pumpe" for n in range(count)}), 10**4, 10**4 + 1, "10,000"
    ),
    "store: request bytes": Limit(
        lambda size: post("/search", '{"text": "Leck"}'.ljust(size)), 2**20, 2**20 + 1, "1 MiB"
    ),
    "store: request records": Limit(lambda count: post("/records", records(count)), 5000, 5001, "5000"),
}


def outcome(limit: Limit, size: int) -> str:
    try:
        limit.use(size)
    except InputError as error:
        return "refused by name" if limit.named in str(error) else f"refused: {error}"
    return "works"


def check(limits: dict[str, Limit], large: bool, cap: float) -> None:
    """The peak includes making the input, and all that the process has done before."""
    resource.setrlimit(resource.RLIMIT_AS, (int(cap * GIB),) * 2)
    logging.disable()
    passed = True
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, limit in limits.items():
            at = [("at", limit.at, "works")] if limit.at and (large or not limit.large) else []
            for side, size, expected in [("past", limit.past, "refused by name"), *at]:
                start, found = time.process_time(), outcome(limit, size)
                seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
                print(f"{name:<28}{side:<5}{seconds:6.1f} s CPU {peak:5.1f} GB  {found}", flush=True)
                passed &= found == expected
    sys.exit(not passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD", default=[""])
    parser.add_argument("--large", action="store_true", help="also try input at the limits of bytes and cells")
    parser.add_argument("--cap", type=float, metavar="GIB", help="of address space: 6, or with --large 20")
    options, failed = parser.parse_args(), []
    cap = options.cap or (20 if options.large else 6)
    for group in [*({name: limit} for name, limit in FILES.items()), STORE]:
        if chosen := {name: limit for name, limit in group.items() if any(word in name for word in options.words)}:
            child = multiprocessing.get_context("fork").Process(target=check, args=(chosen, options.large, cap))
            child.start()
            child.join()
            failed += chosen if child.exitcode else []
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
