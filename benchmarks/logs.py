"""Benchmark logs: reading them, hiding their links, making them rougher, and scoring against them.

A log folder holds train.csv, dev.csv and test.csv in the native layout, with the true chains in `chain_id`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

PARTS = ("train", "dev", "test")
CONDITIONS = ("dates", "early", "unmatched", "misplaced", "crowded", "same-entry")


def read(folder: Path) -> pd.DataFrame:
    parts = (pd.read_csv(folder / f"{part}.csv", dtype=str, keep_default_na=False).assign(part=part) for part in PARTS)
    log = pd.concat(parts, ignore_index=True)
    return log.assign(datetime=log["datetime"].to_numpy().astype("datetime64[s]"))


def hidden(log: pd.DataFrame, scored: str, *, backfill: bool) -> pd.DataFrame:
    """The log as linking gets it: without any chains, or with those of the parts before the scored one."""
    kept = PARTS[: PARTS.index(scored)] if backfill else ()
    return log.assign(chain_id=log["chain_id"].where(log["part"].isin(kept), "")).drop(columns="part")


def roughened(log: pd.DataFrame, condition: str, scored: str) -> pd.DataFrame:
    """The log with one of the flaws that plants' logs have. docs/benchmarks.md describes each."""
    rng, log = np.random.default_rng(0), log.copy()
    chains, names = pd.factorize(log["chain_id"])
    lot, solution = rng.random(len(names))[chains], log["type"] == "solution"
    problems = log[log["type"] == "problem"].drop_duplicates("chain_id").set_index("chain_id")
    problem = problems.reindex(log["chain_id"]).set_axis(log.index)
    answering = solution & problem["datetime"].notna()
    match condition:
        case "dates":
            log["datetime"] = log["datetime"].dt.normalize()
        case "early":
            lead = rng.integers(1, 1801, len(log)).astype("timedelta64[s]")
            log.loc[answering & (lot < 0.3), "datetime"] = problem["datetime"] - lead
        case "unmatched":
            complete = answering.groupby(chains).transform("any")
            log = log[~(complete & np.where(solution, lot > 2 / 3, lot < 1 / 3))]
        case "misplaced":
            others = rng.choice(log.loc[solution, "funcloc"], len(log))
            log["funcloc"] = log["funcloc"].mask(solution & (rng.random(len(log)) < 0.3), others)
        case "crowded":
            age = log.groupby(chains)["datetime"].transform("min") - log["datetime"].min()
            log["datetime"] -= age * 9 // 10
        case "same-entry":
            together = answering & (lot < 0.6) & log["part"].isin(PARTS[: PARTS.index(scored)])
            log.loc[together, ["datetime", "funcloc"]] = problem.loc[together, ["datetime", "funcloc"]]
    return log.reset_index(drop=True)


def links(log: pd.DataFrame, chains: pd.Series, scored: str) -> set[tuple[int, int]]:
    """The rows of each solution of the scored part and each problem in its chain."""
    members = log.assign(chain=chains, row=log.index)[["tenant_id", "chain", "row"]]
    solutions = members[(log["type"] == "solution") & (log["part"] == scored)]
    pairs = solutions.merge(members[log["type"] == "problem"], on=["tenant_id", "chain"])
    return set(zip(pairs["row_x"], pairs["row_y"], strict=True))


def f1(log: pd.DataFrame, chains: pd.Series, scored: str) -> float:
    true, found = links(log, log["chain_id"], scored), links(log, chains, scored)
    return 200 * len(true & found) / (len(true) + len(found))


def table(columns: dict[str, dict[str, float]], subject: str) -> str:
    """Markdown, with a column per log."""
    rows = next(iter(columns.values()))
    lines = [[subject, *columns], ["---", *["---:"] * len(columns)]]
    lines += [[row, *(f"{figures[row]:.1f}" for figures in columns.values())] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
