"""Lays an export over the stored records. An export is a part of the logbook, and knows nothing of the rest."""

import json

import numpy as np
import pandas as pd

from recommender.logs.chains import own_numbers, referred_numbers
from recommender.logs.keys import own_chain_ids
from recommender.logs.log import PROBLEM, SOLUTION
from recommender.store.arrivals import as_json
from recommender.store.identity import stored_as
from recommender.store.schema import problem_keys

_MADE_CHAIN = r"(?:chain-|entry-|$)"
"""A chain id that is blank or that the reader has made up, and so depends on what else the export holds."""


def completed(new: pd.DataFrame, stored: pd.DataFrame, missing: list[str], titles: list[str]) -> pd.DataFrame:
    """With what the store has and the export has no column for. `titles` are the other columns that it does have."""
    old = stored_as(new, stored)
    kept = ["source_record_id", *(set(missing) - {"chain_id"}), *["funcloc_path"] * ("funcloc" in missing)]
    untyped = (new["type"] == "") & (new["text"] == old["text"])
    new = new.assign(
        **{field: new[field].mask(new[field] == "", old[field].fillna("")) for field in kept},
        type=new["type"].mask(untyped, old["type"]),
        type_source=old["type_source"].where(untyped, "given"),
    )
    for row in new.index[old["others"].notna() & (old["others"] != new["others"])]:
        before = json.loads(old["others"][row])
        new.loc[row, "others"] = as_json(before | dict.fromkeys(titles, "") | json.loads(new["others"][row]))

    made = new["chain_id"].str.match(_MADE_CHAIN) & (("chain_id" in missing) | old["chain_id"].str.match(_MADE_CHAIN))
    of_problems = old["chain_id"].where(made & (new["type"] == PROBLEM))
    shared = of_problems.groupby([new["tenant_id"], new["chain_id"]]).transform("first")
    own = old["chain_id"] if {"chain_id", "reference"} <= set(missing) else of_problems
    return new.assign(chain_id=shared.mask(new["chain_id"] == "", own).fillna(new["chain_id"]))


def chained(records: pd.DataFrame, stored: pd.DataFrame, offered: pd.DataFrame) -> pd.Series:
    """The chain of every record, old and new, by key.

    `offered` are the links that we have ever handed out. One that returns from the logbook is no more known for that.
    """
    chains = records["chain_id"].copy()
    chains[chains == ""] = own_chain_ids(records[chains == ""])
    referred = _referred(records)
    chains.loc[referred.index] = chains[referred].array

    def shared(chains: pd.Series) -> np.ndarray:
        return np.asarray(chains.reindex(offered["key"]).array == chains.reindex(problem_keys(offered)).array)

    before = stored.set_index("key")["chain_id"]
    returned = offered["key"][shared(chains) & ~shared(before)].unique()
    before = before.reindex(returned)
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
    # Numbers may start again each year, so of two problems with one number the nearer is meant.
    times = records["datetime"]
    gaps = pd.Series(np.abs(times[solutions].to_numpy() - times[problems].to_numpy()), pairs.index)
    nearest = gaps == gaps.groupby([solutions, pairs["number"]]).transform("min")
    return problems[nearest].groupby(solutions).min()
