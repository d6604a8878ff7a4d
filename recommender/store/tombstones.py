"""The hashes that stay of forgotten records, because the logbook still has those.

A record's hash keeps an overlapping export from bringing it back. A link's hash keeps our guess a guess if it does come
back, since the logbook cannot tell that link from one that a person made.
"""

import hashlib

import numpy as np
import pandas as pd

from recommender.logs.keys import keys
from recommender.store.identity import numbers
from recommender.store.schema import PAIR, among, positions, problem_keys

DIGITS = 32
"""Of one hash. A link's is that of its solution's key, followed by that of its problem's."""


def of_records(records: pd.DataFrame) -> pd.DataFrame:
    """Return their rows of the table `forgotten`."""
    return pd.DataFrame({"digest": _digests(records), "tenant_digest": hashed(records["tenant_id"])}).drop_duplicates()


def of_links(links: pd.DataFrame) -> pd.DataFrame:
    digests = hashed(links["key"]) + hashed(problem_keys(links))
    return pd.DataFrame({"digest": digests, "tenant_digest": hashed(links["tenant_id"])}).drop_duplicates()


def without_tenant(forgotten: pd.DataFrame, tenant: str) -> pd.DataFrame:
    """Return the rows that stay when a tenant may come back whole. Those of its links do."""
    others = forgotten["tenant_digest"] != hashed(pd.Series([tenant])).item()
    return forgotten[others | (forgotten["digest"].str.len() > DIGITS)]


def barred(records: pd.DataFrame, forgotten: pd.DataFrame) -> pd.Series:
    """Which of these records were forgotten, also if that was before their tenant was named."""
    found = [among(_digests(some), forgotten["digest"]) for some in (records, records.assign(tenant_id=""))]
    return pd.Series(found[0] | found[1], records.index)


def fingerprints(records: pd.DataFrame) -> list[str]:
    """Return hashes by which these records are known in a backup, where their time or their text may be another."""
    return [digest for some in _fingerprints(records) for digest in some]


def erased(records: pd.DataFrame, erasures: list[str]) -> np.ndarray:
    """Which of these records have one of the fingerprints."""
    return np.logical_or.reduce([among(some, erasures) for some in _fingerprints(records)])


def _fingerprints(records: pd.DataFrame) -> list[pd.Series]:
    times = records["datetime"].astype("int64").astype("str")
    return [_digests(records), hashed(records["key"] + "\n" + times)]


def returning_links(added: pd.Series, records: pd.DataFrame, forgotten: pd.DataFrame) -> pd.DataFrame:
    """The forgotten links that have both their `records` again, now that those with the keys `added` have come."""
    links = forgotten["digest"][forgotten["digest"].str.len() > DIGITS]
    ends = links.str[:DIGITS], links.str[DIGITS:]
    arrived = hashed(added if len(links) else added[:0])
    if not (touched := among(ends[0], arrived) | among(ends[1], arrived)).any():
        return pd.DataFrame(columns=PAIR, dtype="str")
    present = hashed(records["key"])
    solutions, problems = (positions(end[touched], present) for end in ends)
    whole = (solutions >= 0) & (problems >= 0)
    return records.iloc[solutions[whole]].assign(problem_id=records["record_id"].array[problems[whole]])[PAIR]


def _digests(records: pd.DataFrame) -> pd.Series:
    """The text is part of it, so a record may return once the logbook has corrected it."""
    times = records["datetime"].astype("int64").astype("str")
    names = numbers(records).pipe(lambda given: given.mask(given == "", times))
    return hashed(keys(records["tenant_id"], names) + "\n" + records["text"])


def hashed(texts: pd.Series) -> pd.Series:
    hashes = [hashlib.blake2b(text.encode(), digest_size=DIGITS // 2).hexdigest() for text in texts.tolist()]
    return pd.Series(hashes, texts.index, "str")
