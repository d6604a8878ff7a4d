"""Makes a shift log of any size, with its true chains in `chain_id`.

    python benchmarks/generator.py RECORDS OUT.parquet|OUT.csv [--sites 9] [--years 10] [--unlinked]

The proportions are those of Ebner's (2022) corpus. The phrases are model-written. Every text is distinct, so no cache
can flatter a timing. The links can be learnt, but F1 on such a log says nothing about real ones.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

RECORDS, PROBLEMS, SOLUTIONS = 324_000, 14_411, 22_932
INFORMATION = 1 - (PROBLEMS + SOLUTIONS) / RECORDS
SITES, YEARS = 9, 10.0
START = np.datetime64("2012-01-01T00:00:00", "s")

AREAS, UNITS, MACHINES = 6, 5, 20
"""A site's funcloc tree: areas, units in an area, machines in a unit."""
SOLVED, ORPHANS = 0.8, 0.15
"""The share of problems that have a solution, and of solutions that have no problem."""
MEDIAN_DELAY, DELAY_SPREAD = 6.0, 2.0
"""Log-normal, in hours. A ninth of the delays exceed three days, and a fiftieth two weeks."""
DEPTHS = (0.1, 0.1, 0.2, 0.6)
"""How often a funcloc is blank or names the area, the unit or the machine."""
MISPLACED, VAGUE, NAMES_TAG = 0.1, 0.3, 0.3
"""The share of solutions at a wrong funcloc, of those that say nothing of the fault, and of those that name the tag."""

KINDS = (("P", "pump"), ("K", "compressor"), ("R", "agitator"), ("F", "filter"), ("W", "cooler"), ("V", "valve"))
FAULTS = (
    (("is leaking at the seal", "drips onto the floor"), ("Replaced the gasket", "Tightened the gland")),
    (("is running hot", "smells burnt"), ("Topped up the oil", "Cleaned the cooling fins")),
    (("vibrates badly", "rattles at speed"), ("Aligned the coupling", "Fitted new bearings")),
    (("has tripped again", "will not start"), ("Reset the breaker", "Changed a blown fuse")),
    (("delivers too little", "shows no flow"), ("Flushed the strainer", "Cleared a blockage")),
    (("reads erratically", "has lost its signal"), ("Calibrated the sensor", "Rewired the transmitter")),
    (("is stuck half open", "moves very slowly"), ("Greased the spindle", "Swapped the actuator")),
    (("loses pressure", "is hissing loudly"), ("Renewed the air hose", "Sealed a cracked pipe")),
    (("has frozen up", "is covered in ice"), ("Thawed it with steam", "Repaired the trace heating")),
    (("squeals on starting", "keeps slipping"), ("Tensioned the belt", "Mounted a new pulley")),
    (("is badly corroded", "has rusted through"), ("Welded on a patch", "Renewed the coating")),
    (("raises false alarms", "ignores its setpoint"), ("Tuned the controller", "Restarted the control card")),
)
VAGUE_FIXES = ("Fitter has been round", "Repair is finished", "Did the usual service", "Contractor sorted it out")
ROUTINE = ("Took the daily sample", "Made the round", "Changed the batch", "Logged the readings", "Swept the floor")
CIRCUMSTANCES = ("since the restart", "under full load", "now and then", "after cleaning", "during transfer")
REQUESTS = ("please have a look", "workshop informed", "needs attention soon", "keep an eye on it", "rate reduced")
OUTCOMES = ("test run was fine", "back in service now", "seems to hold so far", "handed back to production")
REMARKS = ("nothing to report", "all within limits", "next one tomorrow", "shift leader informed")


def generate(
    records: int = RECORDS, seed: int = 0, *, information: float = INFORMATION, sites: int = SITES, years: float = YEARS
) -> pd.DataFrame:
    """A log in the native layout, sorted by time. `information` is the share of records of that type."""
    rng = np.random.default_rng(seed)
    mentions = round(records * (1 - information))
    problems = round(mentions * PROBLEMS / (PROBLEMS + SOLUTIONS))
    types = np.repeat([0, 1, 2], [problems, mentions - problems, records - mentions])
    chains = _chains(rng, types)

    span = round(years * 365.25 * 86_400)
    delays = np.clip(3600 * rng.lognormal(np.log(MEDIAN_DELAY), DELAY_SPREAD, records), 60, span / 10).astype(int)
    seconds = rng.integers(span, size=records)[chains] + delays * (chains != np.arange(records))
    order = np.argsort(seconds, kind="stable")
    types, seconds, chains = types[order], seconds[order], np.argsort(order)[chains[order]]

    site = _skewed(rng, sites, records)[chains]
    machine = rng.permutation(AREAS * UNITS * MACHINES)[_skewed(rng, AREAS * UNITS * MACHINES, records)]
    placed = np.where((types == 1) & (rng.random(records) < MISPLACED), machine, machine[chains])
    depth = rng.choice(len(DEPTHS), records, p=DEPTHS)
    funclocs = [funcloc for number in range(sites) for funcloc in _funclocs(f"S{number + 1}")]
    numbers = pc.utf8_lpad(pa.array(np.arange(1, records + 1)).cast(pa.large_string()), 8, "0")
    columns = {
        "record_id": _joined("LOG", numbers),
        "tenant_id": _picked([f"site-{number + 1}" for number in range(sites)], site),
        "chain_id": _joined("C", numbers.take(chains)),
        "datetime": START + seconds,
        "type": _picked(("problem", "solution", "information"), types),
        "text": _texts(rng, types, machine[chains], _skewed(rng, len(FAULTS), records)[chains]),
        "funcloc": _picked(funclocs, (site * AREAS * UNITS * MACHINES + placed) * len(DEPTHS) + depth),
        "shift_id": _joined("shift-", pa.array(seconds // (8 * 3600)).cast(pa.large_string())),
    }
    return pa.table(columns).to_pandas()


def _chains(rng: np.random.Generator, types: np.ndarray) -> np.ndarray:
    """For each record, the position of the first of its chain."""
    chains, solved = np.arange(len(types)), round(SOLVED * (types == 0).sum())
    answering = np.flatnonzero(types == 1)[round(ORPHANS * (types == 1).sum()) :]
    if solved:
        chains[answering] = np.r_[:solved, rng.integers(solved, size=len(answering))][: len(answering)]
    return chains


def _texts(rng: np.random.Generator, types: np.ndarray, machines: np.ndarray, faults: np.ndarray) -> pa.Array:
    """A head, the machine, a tail, and a number that makes the text distinct."""

    def drawn(phrases: Sequence[str]) -> pa.Array:
        return _picked(phrases, rng.integers(len(phrases), size=len(types)))

    def of_fault(side: int) -> pa.Array:
        return _picked(
            [each for fault in FAULTS for each in fault[side]], 2 * faults + rng.integers(2, size=len(types))
        )

    everything = range(AREAS * UNITS * MACHINES)
    names = [f"{KINDS[each % len(KINDS)][1]}{tag}" for each in everything for tag in ("", f" {_tag(each)}")]
    name = _picked(names, 2 * machines + ((types != 1) | (rng.random(len(types)) < NAMES_TAG)))
    fix = pc.if_else(rng.random(len(types)) < VAGUE, drawn(VAGUE_FIXES), of_fault(1))
    texts = pc.choose(
        types,
        _joined("The ", name, " ", of_fault(0), " ", drawn(CIRCUMSTANCES), ", ", drawn(REQUESTS)),
        _joined(fix, " on the ", name, ", ", drawn(OUTCOMES)),
        _joined(drawn(ROUTINE), " at the ", name, ", ", drawn(REMARKS)),
    )
    return _joined(texts, ", job slip ", pa.array(100_000 + rng.permutation(len(types))).cast(pa.large_string()))


def _tag(machine: int) -> str:
    return f"{KINDS[machine % len(KINDS)][0]}{100 + machine}"


def _funclocs(site: str) -> list[str]:
    """For each machine, its funcloc at each of the `DEPTHS`."""
    funclocs = []
    for machine in range(AREAS * UNITS * MACHINES):
        area = f"{site}-{10 * (1 + machine // (UNITS * MACHINES))}"
        unit = f"{area}-U{1 + machine // MACHINES % UNITS}"
        funclocs += ["", area, unit, f"{unit}-{_tag(machine)}"]
    return funclocs


def _skewed(rng: np.random.Generator, choices: int, count: int) -> np.ndarray:
    """Some sites, machines and faults are much busier than others."""
    weights = 1 / (np.arange(choices) + 1 + choices / 10)
    return rng.choice(choices, count, p=weights / weights.sum())


def _picked(phrases: Sequence[str], positions: np.ndarray) -> pa.Array:
    return pa.array(phrases, pa.large_string()).take(positions)


def _joined(*parts: str | pa.Array) -> pa.Array:
    typed = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*typed)


def write(log: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".parquet":
        log.to_parquet(path, index=False)
    else:
        log.to_csv(path, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("records", metavar="RECORDS", type=int)
    parser.add_argument("output", metavar="OUT", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--information", type=float, default=INFORMATION, help="the share of information records")
    parser.add_argument("--sites", type=int, default=SITES)
    parser.add_argument("--years", type=float, default=YEARS)
    parser.add_argument("--unlinked", action="store_true", help="leave chain_id blank")
    given = parser.parse_args()
    log = generate(given.records, given.seed, information=given.information, sites=given.sites, years=given.years)
    write(log.assign(chain_id="") if given.unlinked else log, given.output)


if __name__ == "__main__":
    main()
