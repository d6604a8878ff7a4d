"""The hashes that stay of forgotten records, because the logbook still has those.

A record's hash keeps an overlapping export from bringing it back. A link's hash keeps our guess a guess if it does come
back, since the logbook cannot tell that link from one that a person made.
"""

import hashlib

import numpy as np
import pandas as pd

from recommender.logs.keys import keys
from recommender.store.identity import entry_ids, numbers
from recommender.store.schema import PAIR, among, positions, problem_keys

DIGITS = 32
"""Of one hash. A link's is that of its solution's key, followed by that of its problem's."""


def of_records(records: pd.DataFrame, *, dated: bool = False) -> pd.DataFrame:
    """Return their rows of the table `forgotten`.

    Args:
        dated: Whether they go for their age, so that a later record with the same number and text may come.
    """
    parts = _split_parts(records)
    digests = pd.concat([_digests(records, dated), _split_digests(parts)])
    tenants = hashed(pd.concat([records["tenant_id"], parts["tenant_id"]]))
    return pd.DataFrame({"digest": digests.array, "tenant_digest": tenants.array}).drop_duplicates()


def of_links(links: pd.DataFrame) -> pd.DataFrame:
    digests = hashed(links["key"]) + hashed(problem_keys(links))
    return pd.DataFrame({"digest": digests, "tenant_digest": hashed(links["tenant_id"])}).drop_duplicates()


def without_tenant(forgotten: pd.DataFrame, tenant: str) -> pd.DataFrame:
    """Return the rows that stay when a tenant may come back whole. Those of its links do."""
    others = forgotten["tenant_digest"] != hashed(pd.Series([tenant])).item()
    return forgotten[others | (forgotten["digest"].str.len() > DIGITS)]


def barred(records: pd.DataFrame, forgotten: pd.DataFrame) -> pd.Series:
    """Which of these records were forgotten, also if that was before their tenant was named."""
    digests = (_digests(some, dated) for some in (records, records.assign(tenant_id="")) for dated in (False, True))
    return pd.Series(np.any([among(each, forgotten["digest"]) for each in digests], axis=0), records.index)


def were_split(entries: pd.DataFrame, forgotten: pd.DataFrame) -> np.ndarray:
    """Which of these entries were forgotten in their parts, and so are recognised only when they are split."""
    return among(_split_digests(entries), forgotten["digest"])


def fingerprints(records: pd.DataFrame, present: pd.Series) -> list[str]:
    """Return hashes by which these records are known in a backup.

    There they may have another time or text, no tenant yet, or be one entry.

    Args:
        present: The keys of all records in the store. What has one of them is a record in its own right.
    """
    entries = (parts := _split_parts(records)).assign(record_id=entry_ids(parts))
    earlier = pd.concat([entries, *(some.assign(tenant_id="") for some in (records, entries))])
    earlier = earlier.assign(key=keys(earlier["tenant_id"], earlier["record_id"]))
    forms = pd.concat([records, earlier[~among(earlier["key"], present)]], ignore_index=True)
    return [digest for some in _fingerprints(forms) for digest in some]


def erased(records: pd.DataFrame, erasures: list[str]) -> np.ndarray:
    """Which of these records have one of the fingerprints."""
    return np.logical_or.reduce([among(some, erasures) for some in _fingerprints(records)])


def _fingerprints(records: pd.DataFrame) -> list[pd.Series]:
    return [hashed(records["key"] + "\n" + part) for part in (records["text"], _times(records))]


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


def _digests(records: pd.DataFrame, dated: bool) -> pd.Series:
    """The text is part of it, so a record may return once the logbook has corrected it."""
    given, times = numbers(records), _times(records)
    names = (given + " " + times if dated else given).mask(given == "", times)
    return hashed(keys(records["tenant_id"], names) + "\n" + records["text"])


def _split_parts(records: pd.DataFrame) -> pd.DataFrame:
    return records[(entry_ids(records) != records["record_id"]) & ~records["record_id"].str.endswith("-action")]


def _split_digests(records: pd.DataFrame) -> pd.Series:
    return hashed("split\n" + numbers(records) + "\n" + _times(records))


def _times(records: pd.DataFrame) -> pd.Series:
    return records["datetime"].astype("int64").astype("str")


def hashed(texts: pd.Series) -> pd.Series:
    hashes = [hashlib.blake2b(text.encode(), digest_size=DIGITS // 2).hexdigest() for text in texts.tolist()]
    return pd.Series(hashes, texts.index, "str")
