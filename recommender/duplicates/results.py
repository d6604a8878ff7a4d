"""The duplicates that were found in a log."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Duplicates:
    found: pd.DataFrame
    """By the row of each duplicate: the row of the `first` report, the `confidence` and the `reason`."""
    moves: pd.DataFrame
    """By the row of each problem that joins another's chain: that `problem`, the `confidence` and the `reason`."""

    def table(self, records: pd.DataFrame) -> pd.DataFrame:
        """In the log's order."""
        again = records[["tenant_id", "record_id", "datetime", "funcloc", "text"]].take(self.found.index.to_numpy())
        first = records.take(self.found["first"].to_numpy()).set_axis(again.index)
        again.insert(2, "duplicate_of", first["record_id"])
        told = again.assign(first_datetime=first["datetime"], first_text=first["text"])
        return told.join(self.found[["confidence", "reason"]]).reset_index(drop=True)
