"""An export as rows for the store: its records laid over the stored ones, and the decisions that are new."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from recommender.enrich.splitting import part_types
from recommender.errors import InputError
from recommender.linking.labels import NONE, read_labels
from recommender.logs.cells import as_text, blank
from recommender.logs.ids import own_numbers, referred_numbers
from recommender.logs.log import (
    ACCEPTED_REASON,
    DECIDED,
    EVIDENCE_FIELDS,
    INFERRED_COLUMN,
    INFORMATION,
    LINK_COLUMNS,
    NO_PROBLEM,
    PROBLEM,
    REJECTED_COLUMN,
    SOLUTION,
    STAND_IN,
    STATE_COLUMNS,
    TYPING_COLUMNS,
    Log,
    named_problems,
    own_chain_ids,
)
from recommender.logs.vocabulary import fold
from recommender.store.decisions import ACCEPTED, REJECTED, standing
from recommender.store.history import rows_of
from recommender.store.identity import as_moved, stored_as
from recommender.store.schema import PAIR, positions, problem_keys
from recommender.store.snapshot import Snapshot

OPTIONAL_FIELDS = ("funcloc", "shift_id", *EVIDENCE_FIELDS, "chain_id", "reference")
"""An export without such a column says nothing about it."""

_OURS = (*LINK_COLUMNS, *TYPING_COLUMNS, *STATE_COLUMNS, REJECTED_COLUMN, "skip_reason")
_OMISSIBLE_FIELDS = {"funcloc": ["funcloc", "funcloc_path"]} | {
    field: [field] for field in ("shift_id", *EVIDENCE_FIELDS)
}


def arriving(log: Log, omitted: Collection[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return an export's readable records without our inferred links, and what it says of links.

    The latter has a `row`, a `problem_id` and a `verdict`, which is `linked` for an inferred link. `replaces` is the
    decided role or state that the row was exported with.
    """
    records, named = log.records, named_problems(log.records)
    solution = records["type"].isin([SOLUTION, ""])
    accepted = (records["type"] != INFORMATION) & (records["link_status"] == ACCEPTED) & (named != "")
    # An accepted problem may be in the store and not in this export, so only the decision is to hold that link.
    as_guesses = records.assign(
        link_status=records["link_status"].mask(accepted & solution, "linked"),
        linked_to=records["linked_to"].mask(accepted, ""),
        candidate_id=records["candidate_id"].mask(accepted, ""),
    )
    labels = read_labels(replace(log, records=as_guesses, sources=()))
    said = pd.DataFrame({"row": records.index, "problem_id": named, "verdict": records["link_status"]})
    rejected = labels.rejected.rename(columns={"solution": "row", "id": "problem_id"}).assign(verdict=REJECTED)
    decided = labels.decisions.mask(accepted & (labels.decisions == "routine"), "")
    alone = [
        said.assign(verdict=decided)[decided != ""],
        said[(said["verdict"] == NO_PROBLEM) & (decided != "routine")],
    ]
    links = said[accepted | (solution & (said["verdict"] == "linked"))]
    said = pd.concat([links, rejected[said.columns], pd.concat(alone).assign(problem_id="")])
    shown = as_text(log.table[INFERRED_COLUMN]) if INFERRED_COLUMN in log.table else blank(log.table.index)
    said["replaces"] = (
        shown.str.removeprefix(DECIDED).where(shown.str.startswith(DECIDED), "").array[said["row"].to_numpy()]
    )

    blanked = [name for field in _omitted_fields(log, omitted) for name in _OMISSIBLE_FIELDS[field]]
    records = records.assign(type=records["type"].mask(records["type"] == "", part_types(records)))
    records = records.assign(chain_id=labels.chains, others=_others(log, omitted), **dict.fromkeys(blanked, ""))
    readable = records[records["skipped"] == ""]
    return readable, said[said["row"].isin(readable.index)]


def missing_fields(log: Log) -> list[str]:
    return [field for field in OPTIONAL_FIELDS if not all(field in source.columns for source in log.sources)]


def other_titles(log: Log) -> list[str]:
    """Return the titles of the columns that are stored as they are. Those of `EVIDENCE_FIELDS` are among them."""
    titles = {title for source in log.sources for title in source.other_columns}
    titles |= {source.columns.get(field, "") for source in log.sources for field in EVIDENCE_FIELDS}
    return [title for title in log.table.columns if title in titles and title not in _OURS]


def check_omissions(log: Log, titles: Collection[str]) -> None:
    """Raise if a title to omit is no column. A mistyped one would let through what was meant to stay out."""
    if unknown := [title for title in titles if not any(_is_among(own, [title]) for own in log.table.columns)]:
        raise InputError(
            "There is no column {unknown!r} to omit. Choose from {choices}.",
            unknown=unknown[0],
            choices=list(log.table.columns),
        )


def _is_among(title: str, omitted: Collection[str]) -> bool:
    """Return whether a title is omitted, also without the prefix that reading adds to one that an output has too."""
    return bool({fold(title), fold(title.removeprefix("input_").removeprefix(STAND_IN))} & set(map(fold, omitted)))


def _omitted_fields(log: Log, omitted: Collection[str]) -> set[str]:
    fields = {
        field: title for source in log.sources for field, title in source.columns.items() if _is_among(title, omitted)
    }
    for field in fields.keys() - _OMISSIBLE_FIELDS.keys():
        raise InputError(
            "The column {title!r} holds the {field}, which a store needs. Omit other columns.",
            title=fields[field],
            field=field,
        )
    return set(fields)


def _others(log: Log, omitted: Collection[str]) -> pd.Series:
    titles = [title for title in other_titles(log) if not _is_among(title, omitted)]
    if not titles:
        return pd.Series("{}", log.table.index, "str")
    rows = zip(*(as_text(log.table[title]).tolist() for title in titles), strict=True)
    return pd.Series([as_json(dict(zip(titles, row, strict=True))) for row in rows], log.table.index, "str")


def as_json(cells: dict[str, str]) -> str:
    return json.dumps({title: cell for title, cell in cells.items() if cell}, ensure_ascii=False)


class ImportedDecisions(NamedTuple):
    verdicts: pd.DataFrame
    guesses: pd.DataFrame
    """Links that were inferred elsewhere, such as by `link` on a file, or before a record was forgotten."""
    offered: pd.DataFrame
    """Every link that may have reached the logbook from us, now or before."""


def import_decisions(
    said: pd.DataFrame, records: pd.DataFrame, returning: pd.DataFrame, snapshot: Snapshot, moves: pd.DataFrame
) -> ImportedDecisions:
    """Return the decisions and inferred links of an export that are new to the store.

    A decision is imported once, so an old file cannot overrule a later decision. `returning` are inferred links too,
    and `moves` the stored records that are about to gain a tenant.
    """
    tenants = [*records["tenant_id"].unique(), *[""] * bool(len(moves))]
    decided, handed_out = (
        as_moved(rows, moves)
        for rows in (snapshot.tables.read("decisions"), snapshot.tables.read("changes", PAIR, tenant_id=tenants))
    )
    guesses = _without(pd.concat([said[said["verdict"] == "linked"], returning], ignore_index=True), handed_out, PAIR)
    stands, verdicts = standing(decided), said[said["verdict"] != "linked"]
    # An edit of the decision that stands is news, even if it goes back to an earlier one.
    stale = _without(verdicts, stands.rename(columns={"verdict": "replaces"}), [*PAIR, "replaces"])
    verdicts = pd.concat([_without(stale, decided, [*PAIR, "verdict"]), _without(verdicts, stale, [*PAIR, "verdict"])])
    verdicts = _without(verdicts, stands, [*PAIR, "verdict"])
    if len(verdicts) and len(decided):  # A solution that only went along with an accepted one is exported as accepted.
        history = snapshot.history().rename(columns={"linked_to": "problem_id"})
        along = history[history["reason"] == ACCEPTED_REASON].assign(verdict=ACCEPTED)
        verdicts = _without(verdicts, along, [*PAIR, "verdict"])
    offered = pd.concat([handed_out, guesses, decided[decided["verdict"] == ACCEPTED]])[PAIR]
    return ImportedDecisions(_of_problems(verdicts, records), guesses, offered)


def _of_problems(verdicts: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    unknown = (rows_of(records, problem_keys(verdicts), PROBLEM) == NONE) & (verdicts["problem_id"] != "")
    for row in verdicts[unknown & (verdicts["verdict"] == ACCEPTED)].itertuples():
        raise InputError(
            "Record {record_id!r} is accepted, but {problem_id!r} is no problem of its tenant. Put the problem's "
            "record_id in linked_to, or clear link_status.",
            record_id=row.record_id,
            problem_id=row.problem_id,
        )
    return verdicts[~unknown]


def _without(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    if rows.empty:
        return rows
    return rows[~pd.MultiIndex.from_frame(rows[columns]).isin(pd.MultiIndex.from_frame(others[columns]))]


_MADE_CHAIN = r"(?:chain-|entry-|$)"
"""A chain id that is blank or that the reader has made up, and so depends on what else the export holds."""


def completed(new: pd.DataFrame, stored: pd.DataFrame, missing: list[str], titles: list[str]) -> pd.DataFrame:
    """Return `new` with what the store has and the export has no column for. `titles` are its other columns."""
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
    """Return the chain of every record, old and new, by key.

    `offered` are the links that we have ever handed out. One that returns from the logbook is no more known for that.
    """
    chains = records["chain_id"].copy()
    chains[chains == ""] = own_chain_ids(records[chains == ""])
    referred = _referred(records)
    chains.loc[referred.index] = chains[referred].array

    def shared(chains: pd.Series, links: pd.DataFrame) -> np.ndarray:
        ends = (positions(each, chains.index) for each in (links["key"], problem_keys(links)))
        ours, theirs = (chains.array.take(rows, allow_fill=True) for rows in ends)
        return np.asarray(ours == theirs)

    before, joined = stored.set_index("key")["chain_id"], offered[shared(chains, offered)]
    returned = joined["key"][~shared(before, joined)].unique()
    before = before.reindex(returned)
    own = pd.Series(own_chain_ids(records.loc[returned]), returned, "str")
    chains.loc[returned] = before.where(before != chains[returned]).fillna(own).array
    return chains


def _referred(records: pd.DataFrame) -> pd.Series:
    """Return the problem of each solution, where one of them names the other and they came in different exports."""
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
