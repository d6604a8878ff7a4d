"""What a linking's candidates are, and what each threshold would make of them."""

import numpy as np
import pandas as pd

from recommender.linking.chains import REVIEW_FROM

THRESHOLDS = np.arange(101) / 100

_SHOWN = ["record_id", "datetime", "text", "funcloc"]


def side_by_side(records: pd.DataFrame, proposals: pd.DataFrame) -> pd.DataFrame:
    problems = records[_SHOWN].loc[proposals["problem"]].add_prefix("problem_").set_axis(proposals.index)
    pairs = records[["tenant_id", *_SHOWN]].loc[proposals.index].join([problems, proposals[["confidence", "reason"]]])
    return pairs.sort_values(["confidence", "datetime"], ignore_index=True)


def by_threshold(confidences: pd.Series, open_solutions: int) -> pd.DataFrame:
    """A confidence is the probability that its link is right, so their mean is the precision to expect."""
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
