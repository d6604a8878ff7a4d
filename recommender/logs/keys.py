"""The one name that a record or chain has in a log of several tenants."""

import hashlib

import numpy as np
import pandas as pd


def keys(tenants: pd.Series, ids: pd.Series) -> pd.Series:
    """An id belongs to its tenant, so a record is named by both."""
    return tenants + "\n" + ids


def own_chain_ids(records: pd.DataFrame) -> np.ndarray:
    """A chain id that depends on the record's tenant and id alone, so it is the same in every run."""
    named = keys(records["tenant_id"], records["record_id"]).tolist()
    return np.array(["chain-" + hashlib.blake2b(key.encode(), digest_size=8).hexdigest() for key in named], object)
