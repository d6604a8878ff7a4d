"""What `link` returns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from index.messages import ENGLISH, Wording
from recommender.linking.chains import REVIEW_FROM, form_chains
from recommender.linking.conclusions import Conclusions, Inferred
from recommender.linking.labels import NONE, Labels
from recommender.logs import Log, Output, changes, check_output, with_links, write_table
from recommender.logs.delivery import write_log
from recommender.logs.output import with_conclusions, with_problems
from recommender.logs.write import is_among
from recommender.options import check_threshold
from recommender.reasons import in_words

THRESHOLDS = np.arange(101) / 100

_SHOWN = ["record_id", "datetime", "text", "funcloc"]


def side_by_side(records: pd.DataFrame, proposals: pd.DataFrame) -> pd.DataFrame:
    problems = records[_SHOWN].loc[proposals["problem"]].add_prefix("problem_").set_axis(proposals.index)
    pairs = records[["tenant_id", *_SHOWN]].loc[proposals.index].join([problems, proposals[["confidence", "reason"]]])
    return pairs.sort_values(["confidence", "datetime"], ignore_index=True)


def threshold_table(confidences: pd.Series, open_solutions: int) -> pd.DataFrame:
    """Return the counts, the expected precision and the coverage at each of `THRESHOLDS`.

    A confidence is the probability that its link is right, so their mean is the precision to expect.
    """
    rising = np.sort(confidences.to_numpy(float))
    linked = len(rising) - np.searchsorted(rising, THRESHOLDS)
    review = np.maximum((rising >= REVIEW_FROM).sum() - linked, 0)
    right = np.append(0, np.cumsum(rising[::-1]))[linked]
    table = {
        "linked": linked,
        "review": review,
        "unlinked": open_solutions - linked - review,
        "precision": right / np.where(linked, linked, np.nan),
        "coverage": linked / max(open_solutions, 1),
    }
    return pd.DataFrame(table, pd.Index(THRESHOLDS, name="threshold"))


STATUSES = ("known", "linked", "review", "unlinked")


@dataclass(frozen=True, eq=False, repr=False)
class Linking:
    """A linked log."""

    threshold: float
    seconds: Mapping[str, float]
    """The time that each stage took."""
    _log: Log
    _labels: Labels
    _inferred: Inferred
    _merged: bool
    _index: pd.Index | None
    _inputs: tuple[str | os.PathLike[str], ...]
    _wording: Wording = ENGLISH

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.counts.items())
        return f"<Linking at threshold {self.threshold}: {counts}>"

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every row and column of the input, in order, with the link columns, roles and states."""
        frame = with_conclusions(with_links(self._log, in_words(self._links, self._wording)), self._links)
        frame = with_problems(frame, self._log.records)
        if self._index is None or len(self._index) != len(frame):
            return frame
        # pandas cannot sort or group by a name that both a column and the index have.
        return frame.set_axis(self._index.set_names([None if name in frame else name for name in self._index.names]))

    @property
    def changes(self) -> pd.DataFrame:
        """Only the new links, by the ids that the logbook knows. Merged duplicates are not among them."""
        links = form_chains(self._log.records, self._labels, self._inferred.proposals, self.threshold)
        return in_words(changes(self._log, links), self._wording)

    @property
    def counts(self) -> dict[str, int]:
        """How many solutions have each status."""
        return {status: int((self._links["link_status"] == status).sum()) for status in STATUSES}

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """Each open solution beside its best candidate, whatever the threshold, the least sure first."""
        proposals = self._inferred.proposals
        proposals = proposals[self._labels.known[proposals.index] == NONE]
        return in_words(side_by_side(self._log.records, proposals), self._wording)

    @cached_property
    def outlook(self) -> pd.DataFrame:
        """For each threshold in steps of 0.01, the counts, the expected `precision` and the `coverage`.

        Coverage is the share of the open solutions that are linked.
        """
        counts = self.counts
        return threshold_table(self.candidates["confidence"], sum(counts.values()) - counts["known"])

    @property
    def duplicates(self) -> pd.DataFrame:
        """Each problem that reports an event again, beside the first report."""
        return in_words(self._conclusions.duplicates.table(self._log.records), self._wording)

    def weakest(self, count: int = 10) -> pd.DataFrame:
        """Return the rows of `frame` with the `count` inferred links that are least sure."""
        linked = self._links[self._links["link_status"] == "linked"]
        return self.frame.iloc[linked["confidence"].nsmallest(count).index]

    def with_threshold(self, threshold: float) -> Self:
        """Return the same linking at another threshold. Nothing is scored again."""
        check_threshold(threshold)
        return replace(self, threshold=threshold)

    def write(self, path: str | os.PathLike[str], *, only_changes: bool = False, overwrite: bool = False) -> None:
        """Write the linked log as CSV, Excel or Parquet, by the extension. A workbook comes back with its own sheets.

        Args:
            only_changes: Write `changes` in place of `frame`.
            overwrite: Whether an input, or a file of another kind, may be replaced.
        """
        check_output(path, Output.LINKS if only_changes else Output.LOG, self._inputs, overwrite)
        if only_changes:
            write_table(self.changes, path, self._log.dialect)
        else:
            write_log(self._log, self.frame, Path(path), self._wording, is_input=is_among(Path(path), self._inputs))

    def write_duplicates(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `duplicates` as CSV, Excel or Parquet. `overwrite` is as for `write`."""
        check_output(path, Output.DUPLICATES, self._inputs, overwrite)
        write_table(self.duplicates, path, self._log.dialect)

    @cached_property
    def _conclusions(self) -> Conclusions:
        return Conclusions(self._log.records, self._labels, self._inferred, self.threshold, self._merged)

    @property
    def _links(self) -> pd.DataFrame:
        return self._conclusions.table


def worded(linking: Linking, wording: Wording) -> Linking:
    """Return a linking whose tables and files are in another language."""
    return replace(linking, _wording=wording)


def log_of(linking: Linking) -> Log:
    return linking._log
