"""Lays an export over the stored records. An export is a part of the logbook, and knows nothing of the rest."""

import json
from collections.abc import Collection

import pandas as pd

from recommender.linking.chains import own_chain_ids
from recommender.logs.chains import own_numbers, referred_numbers
from recommender.logs.ids import spelling
from recommender.logs.log import PROBLEM, SOLUTION
from recommender.store.arrivals import as_json
from recommender.store.schema import keys, problem_keys


def stored_spelling(tenants: pd.Series, known: Collection[str]) -> pd.Series:
    usual = {spelling(name): name for name in known}
    return tenants.map({name: usual.get(spelling(name), name) for name in tenants.unique()}).astype("str")


def identified(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """With a `key`. Lists that count on their own may arrive apart, and then one's 4711 must not replace another's."""
    new = new.assign(key=keys(new["tenant_id"], new["record_id"]))
    old = _stored_as(new, stored)
    different = (old[["type", "datetime", "text"]] != new[["type", "datetime", "text"]]).all(axis=1)
    clashing = old["type"].notna() & (new["type"] != "") & different
    ids = new["record_id"].mask(clashing, new["type"] + "-" + new["record_id"])

    # The reader names a record by the lists that it sees together, so the same one may have come by another id.
    same = ["tenant_id", "number", "type", "datetime"]
    unmatched = new[clashing | old["type"].isna()].assign(number=_source_ids).drop_duplicates(same, keep=False)
    absent = stored[stored["datetime"].isin(unmatched["datetime"]) & ~stored["key"].isin(new["key"][~clashing])]
    absent = absent.assign(number=_source_ids).drop_duplicates(same, keep=False)
    ids.update(unmatched[same].reset_index().merge(absent, on=same).set_index("index")["record_id"])

    numbers = _source_ids(new)
    return new.assign(record_id=ids, key=keys(new["tenant_id"], ids), source_record_id=numbers.mask(numbers == ids, ""))


def completed(new: pd.DataFrame, stored: pd.DataFrame, missing: list[str], titles: list[str]) -> pd.DataFrame:
    """With what the store has and the export has no column for. `titles` are the other columns that it does have."""
    old = _stored_as(new, stored)
    kept = [field for field in missing if field != "chain_id"] + ["funcloc_path"] * ("funcloc" in missing)
    untyped = (new["type"] == "") & (new["text"] == old["text"])
    new = new.assign(
        **{field: old[field].fillna(new[field]) for field in kept},
        type=new["type"].mask(untyped, old["type"]),
        type_source=old["type_source"].where(untyped, "given"),
        source_record_id=new["source_record_id"].mask(
            new["source_record_id"] == "", old["source_record_id"].fillna("")
        ),
    )
    for row in new.index[old["others"].notna() & (old["others"] != new["others"])]:
        before = json.loads(old["others"][row])
        new.loc[row, "others"] = as_json(before | dict.fromkeys(titles, "") | json.loads(new["others"][row]))
    if "chain_id" not in missing:
        return new
    # Its chains come from its shape, and are named after what it happens to hold. A stored problem's name stands.
    alone, of_problems = new["chain_id"] == "", old["chain_id"].where(new["type"] == PROBLEM)
    shared = of_problems.groupby([new["tenant_id"], new["chain_id"]]).transform("first")
    own = old["chain_id"] if "reference" in missing else of_problems
    return new.assign(chain_id=shared.mask(alone, own).fillna(new["chain_id"]))


def chained(records: pd.DataFrame, stored: pd.DataFrame, offered: pd.DataFrame) -> pd.Series:
    """The chain of every record, old and new, by key. `offered` are the links that we have ever handed out."""
    chains = records["chain_id"].copy()
    chains[chains == ""] = own_chain_ids(records[chains == ""])
    referred = _referred(records)
    chains.loc[referred.index] = chains[referred].array

    # A link of ours that returns from the logbook is still a guess.
    problems = problem_keys(offered)
    returned = offered["key"][chains.reindex(offered["key"]).array == chains.reindex(problems).array].unique()
    before = stored.set_index("key")["chain_id"].reindex(returned)
    own = pd.Series(own_chain_ids(records.loc[returned]), returned, "str")
    chains.loc[returned] = before.where(before != chains[returned]).fillna(own).array
    return chains


def _referred(records: pd.DataFrame) -> pd.Series:
    """The problem of each solution, where one of them names the other and they came in different exports."""
    naming = records[records["reference"] != ""]
    if naming.empty:
        return pd.Series([], dtype="str")
    sides = records.loc[records["type"].isin([PROBLEM, SOLUTION]), ["key", "tenant_id", "type"]]
    pairs = sides.join(referred_numbers(naming["reference"]), how="inner").merge(
        sides.assign(number=own_numbers(records)), on=["tenant_id", "number"], suffixes=("", "_named")
    )
    pairs = pairs[pairs["type"] != pairs["type_named"]]
    forward = pairs["type"] == SOLUTION
    solutions, problems = (
        pairs["key"].where(forward, pairs["key_named"]),
        pairs["key_named"].where(forward, pairs["key"]),
    )
    return problems.groupby(solutions).min()


def _stored_as(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """The stored row of each new one, empty where there is none."""
    return stored[stored["key"].isin(new["key"])].set_index("key").reindex(new["key"]).set_axis(new.index)


def _source_ids(records: pd.DataFrame) -> pd.Series:
    return records["source_record_id"].mask(records["source_record_id"] == "", records["record_id"])
