"""The one name that a record or chain has in a log of several tenants."""

import pandas as pd


def keys(tenants: pd.Series, ids: pd.Series) -> pd.Series:
    """An id belongs to its tenant, so a record is named by both."""
    return tenants + "\n" + ids
