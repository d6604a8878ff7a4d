"""A log as the study sees it: split by time, in two variants, and with its true chains."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from index.encoders import Encoder
from index.progress import Progress, silent
from recommender.errors import InputError
from recommender.linking.labels import Labels, read_labels
from recommender.linking.slices import filled_shift_ids, make_slices, with_vectors
from recommender.logs.log import PROBLEM, SOLUTION, Log
from recommender.research.thesis.grid import Ablation
from rerank.models.architectures import Context
from rerank.records import Records, Slice

TRAIN, DEV, TEST = PARTS = ("train", "dev", "test")
BOUNDS = (0.8, 0.9)
MIN_LINKS = {TRAIN: 40, DEV: 5, TEST: 5}


@dataclass(frozen=True)
class StudyLog:
    records: pd.DataFrame
    labels: Labels
    parts: np.ndarray
    """The part of each record."""
    encoder: Encoder
    progress: Progress = silent

    @classmethod
    def of(cls, log: Log, encoder: Encoder, progress: Progress = silent) -> Self:
        labels = read_labels(log)
        return cls(log.records, labels, split(log.records, labels.groups), encoder, progress)

    def slices(self, context: Context = "none", ablation: Ablation = "none") -> list[Slice]:
        """Return each tenant's slice with all its known links. The rows are the same for any context and ablation."""
        slices = make_slices(self.records, self.labels, context)
        slices = [with_vectors(part, self.encoder, self.progress) for part in slices]
        return [
            replace(part, solutions=_ablated(part.solutions, ablation), problems=_ablated(part.problems, ablation))
            for part in slices
        ]

    @cached_property
    def mentions(self) -> pd.DataFrame:
        """By row, each problem's and solution's `part`, true `chain` and `shift`, and whether it is a `problem`."""
        entries = self.records[self.records["skipped"] == ""].sort_values(["tenant_id", "datetime", "record_id"])
        shifts = entries.groupby(["tenant_id", filled_shift_ids(entries)], dropna=False).ngroup()
        own = entries[entries["type"].isin([PROBLEM, SOLUTION])].sort_index()
        columns = {"part": self.parts[own.index], "chain": self.labels.groups[own.index], "shift": shifts[own.index]}
        return pd.DataFrame(columns | {"problem": own["type"] == PROBLEM}, own.index)

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """For each part, its `problems`, its `solutions`, and the `links`: solutions that have a problem."""
        problem, chain = self.mentions["problem"], self.mentions["chain"]
        kinds = {"problems": problem, "solutions": ~problem, "links": ~problem & chain.isin(chain[problem])}
        return pd.DataFrame(kinds).groupby(self.mentions["part"]).sum().reindex(list(PARTS), fill_value=0)

    @property
    def shortage(self) -> str:
        """What keeps this corpus from being studied, if anything."""
        links = self.sizes["links"]
        if all(links[part] >= least for part, least in MIN_LINKS.items()):
            return ""
        has, needed = (", ".join(f"{counts[part]} in {part}" for part in PARTS) for counts in (links, MIN_LINKS))
        return f"too few known links: {has}, where the least is {needed}"

    def check(self) -> None:
        if not self.sizes["links"].any():
            raise InputError(
                "The log has no known links, so there is nothing to learn from or to score against. "
                "Give a log in which solutions share a chain_id with their problems."
            )
        if self.shortage:
            raise InputError(
                "The log has {shortage}. Test is each tenant's latest tenth, so give a log that is linked from start "
                "to end.",
                shortage=self.shortage,
            )

    def without_overlap(self) -> Self:
        """Return the log without the links written as one entry at one funcloc, and the problems that had no other."""
        dropped = np.zeros(len(self.records), bool)
        for part in self.slices():
            solutions, problems = part.rows(known := part.known)
            same_place = part.solutions.funclocs[known.solutions] == part.problems.funclocs[known.problems]
            overlap = part.one_entry(known) & same_place
            dropped[np.r_[solutions[overlap], np.setdiff1d(problems[overlap], problems[~overlap])]] = True
        return replace(self, records=self.records.assign(skipped=self.records["skipped"].mask(dropped, "overlap")))


def split(records: pd.DataFrame, chains: np.ndarray) -> np.ndarray:
    """Return each record's part: of each tenant's problems and solutions, 80% train, then 10% dev and 10% test.

    A chain goes with its first record.
    """
    mentions = records.assign(chain=chains)[(records["skipped"] == "") & records["type"].isin([PROBLEM, SOLUTION])]
    mentions = mentions.sort_values(["tenant_id", "datetime", "record_id"])
    mentions["chain"] = pd.factorize(mentions["chain"])[0]
    tenants = mentions.sort_values("chain", kind="stable").groupby("tenant_id")["chain"]
    starts = (tenants.cumcount() / tenants.transform("size")).groupby(mentions["chain"]).transform("min")
    parts = np.full(len(records), "", object)
    parts[starts.index] = np.array(PARTS)[np.searchsorted(BOUNDS, starts, "right")]
    return parts


def _ablated(records: Records, ablation: Ablation) -> Records:
    if ablation == "time":
        return replace(records, hours=np.zeros(len(records)))
    blank = np.full(len(records), "", object)
    return replace(records, funclocs=blank, paths=blank) if ablation == "funcloc" else records
