"""Benchmark logs in which some problems are reported again, and some faults come back after their fix."""

from pathlib import Path

import numpy as np
import pandas as pd

REWORDINGS = Path(__file__).with_name("rewordings.csv")
"""Model-written second reports, for a random tenth of the problems among those that stay open for an hour."""
STYLES = ("reworded", "garbled")
MINUTE = np.timedelta64(60, "s")


def with_repeats(log: pd.DataFrame, name: str, style: str, *, returns: bool) -> pd.DataFrame:
    """The log with further problems. `repeats` names the first report of each that is the same event."""
    rng, problems = np.random.default_rng(0), log[log["type"] == "problem"]
    fixes = log[log["type"] == "solution"].groupby("chain_id")["datetime"]
    rewordings = pd.read_csv(REWORDINGS).query("log == @name").set_index("record_id")["text"]
    again = problems[problems["record_id"].isin(rewordings.index)]
    open_for = ((again["chain_id"].map(fixes.min()) - again["datetime"]) / MINUTE).fillna(np.inf)
    added = [_later(again, again["datetime"], rng.uniform(10, open_for.clip(upper=24 * 60)), rng)]
    added[0] = added[0].assign(repeats=again["record_id"])
    if style == "reworded":
        added[0]["text"] = again["record_id"].map(rewordings)
    if returns:
        solved = problems[problems["chain_id"].isin(fixes.max().index) & ~problems.index.isin(again.index)]
        back = solved.sample(len(problems) // 20, random_state=0)
        back = _later(back, back["chain_id"].map(fixes.max()), rng.uniform(60, 48 * 60, len(back)), rng)
        added.append(back.assign(chain_id=back["record_id"]))
    return pd.concat([log, *added], ignore_index=True).fillna({"repeats": ""})


def _later(problems: pd.DataFrame, after: pd.Series, minutes: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Garbled copies. Their funcloc is the same, the parent or blank, as often as a solution's is in these logs."""
    lot, funclocs = rng.random(len(problems)), problems["funcloc"]
    return problems.assign(
        record_id=problems["record_id"] + "x",
        datetime=after + minutes.astype(int) * MINUTE,
        funcloc=np.select([lot < 0.5, lot < 0.8], [funclocs, funclocs.str.replace(r"-[^-]*$", "", regex=True)], ""),
        text=[_garbled(text, rng) for text in problems["text"]],
    )


def _garbled(text: str, rng: np.random.Generator) -> str:
    """The first 30 words, starting somewhere in the middle. A third are left out, and one in five loses a letter."""
    words = text.split()[:30]
    kept = np.sort(rng.permutation(len(words))[len(words) // 3 :])
    words = [words[at] for at in np.roll(kept, rng.integers(len(kept)))]
    slips = [rng.integers(len(word)) if rng.random() < 0.2 else len(word) for word in words]
    return " ".join(word[:at] + word[at + 1 :] for word, at in zip(words, slips, strict=True)) or text
