"""The hashes that stay of forgotten records, because the logbook still has those.

A record's hash keeps an overlapping export from bringing it back. A link's hash keeps our guess a guess if it does come
back, since the logbook cannot tell that link from one that a person made.
"""

import hashlib

import pandas as pd

from recommender.logs.keys import keys
from recommender.store.identity import numbers
from recommender.store.schema import PAIR, among, positions, problem_keys

DIGITS = 32
"""Of one hash. A link's is that of its solution's key, followed by that of its problem's."""


def of(records: pd.DataFrame, links: pd.DataFrame) -> pd.DataFrame:
    """The rows of the table `forgotten` for some records, and for the links of theirs that were handed out."""
    digests = pd.concat([_digests(records), _hashed(links["key"]) + _hashed(problem_keys(links))], ignore_index=True)
    tenants = pd.concat([records["tenant_id"], links["tenant_id"]], ignore_index=True)
    return pd.DataFrame({"digest": digests, "tenant_digest": _hashed(tenants)}).drop_duplicates()


def without_tenant(forgotten: pd.DataFrame, tenant: str) -> pd.DataFrame:
    return forgotten[forgotten["tenant_digest"] != _hashed(pd.Series([tenant])).item()]


def barred(records: pd.DataFrame, forgotten: pd.DataFrame) -> pd.Series:
    """Which of these records were forgotten."""
    return pd.Series(among(_digests(records), forgotten["digest"]), records.index)


def returning_links(added: pd.Series, records: pd.DataFrame, forgotten: pd.DataFrame) -> pd.DataFrame:
    """The forgotten links that have both their `records` again, now that those with the keys `added` have come."""
    links = forgotten["digest"][forgotten["digest"].str.len() > DIGITS]
    ends = links.str[:DIGITS], links.str[DIGITS:]
    arrived = _hashed(added if len(links) else added[:0])
    if not (touched := among(ends[0], arrived) | among(ends[1], arrived)).any():
        return pd.DataFrame(columns=PAIR, dtype="str")
    present = _hashed(records["key"])
    solutions, problems = (positions(end[touched], present) for end in ends)
    whole = (solutions >= 0) & (problems >= 0)
    return records.iloc[solutions[whole]].assign(problem_id=records["record_id"].array[problems[whole]])[PAIR]


def _digests(records: pd.DataFrame) -> pd.Series:
    """The text is part of it, so a record may return once the logbook has corrected it."""
    times = records["datetime"].astype("int64").astype("str")
    names = numbers(records).pipe(lambda given: given.mask(given == "", times))
    return _hashed(keys(records["tenant_id"], names) + "\n" + records["text"])


def _hashed(texts: pd.Series) -> pd.Series:
    hashes = [hashlib.blake2b(text.encode(), digest_size=DIGITS // 2).hexdigest() for text in texts.tolist()]
    return pd.Series(hashes, texts.index, "str")
