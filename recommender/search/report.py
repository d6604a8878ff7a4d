"""The problems that are still open, and those that recur."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from recommender.enrich.kinds import STATES
from recommender.search.corpus import PROBLEM, Chains, Corpus
from recommender.search.recurrence import came_back, repeats
from recommender.search.scope import Scope


@dataclass(frozen=True)
class Report:
    open: pd.DataFrame
    """A row per problem that is not fixed, by tenant, funcloc and time.

    Columns: tenant_id, funcloc, record_id, datetime, text, state, reports (how often it was logged), and
    to_review: whether a solution may be its fix.
    """
    recurring: pd.DataFrame
    """A row per fault that happened more than once on the same equipment, the most frequent first.

    Columns: tenant_id, funcloc, text (the latest), count, first, last, came_back (how often soon after a fix),
    open (how many are not fixed), record_ids.
    """


def report(scope: Scope, chains: Chains, wanted: np.ndarray) -> Report:
    problems = chains.once(np.flatnonzero(wanted & (scope.corpus.kinds == PROBLEM)))
    unresolved = chains.once(np.flatnonzero(wanted & chains.unresolved))
    still_open = _table(scope.corpus, unresolved).assign(
        state=pd.array(np.array(STATES)[chains.states[unresolved]], "str"),
        reports=np.bincount(chains.events)[chains.events[unresolved]],
        to_review=chains.to_review[unresolved],
    )
    return Report(
        still_open.sort_values(["tenant_id", "funcloc", "datetime"], ignore_index=True),
        _recurring(scope, chains, problems),
    )


def _recurring(scope: Scope, chains: Chains, problems: np.ndarray) -> pd.DataFrame:
    corpus = scope.corpus
    times = corpus.times[problems]
    later = repeats(scope, chains, problems, times, np.full_like(times, times.max(initial=np.datetime64(0, "s"))))
    again = later >= 0
    steps = sparse.coo_array((np.ones(again.sum()), (problems[again], later[again])), (len(corpus), len(corpus)))
    series = connected_components(steps, directed=False)[1][problems]
    several = np.bincount(series)[series] > 1
    problems, series = problems[several], series[several]

    solutions = np.flatnonzero(
        (chains.problems >= 0) & np.isin(chains.events[chains.problems], chains.events[problems])
    )
    returns = came_back(scope, chains, chains.problems[solutions], solutions)
    table = _table(corpus, problems).assign(came_back=np.isin(problems, returns), open=chains.unresolved[problems])
    tags = pd.Series(np.strings.upper(np.strings.decode(corpus.tags[problems])), dtype="str")
    table["funcloc"] = table["funcloc"].mask(table["funcloc"] == "", tags)
    recurring = table.groupby(series).agg(
        tenant_id=("tenant_id", "last"),
        funcloc=("funcloc", "last"),
        text=("text", "last"),
        count=("text", "size"),
        first=("datetime", "min"),
        last=("datetime", "max"),
        came_back=("came_back", "sum"),
        open=("open", "sum"),
        record_ids=("record_id", lambda ids: tuple(ids)),
    )
    return recurring.sort_values(["count", "last"], ascending=False, ignore_index=True)


def _table(corpus: Corpus, rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "tenant_id": pd.Series([corpus.tenant(row) for row in rows], dtype="str"),
            "funcloc": pd.Series([corpus.funclocs[row] for row in rows], dtype="str"),
            "record_id": pd.Series([corpus.ids[row] for row in rows], dtype="str"),
            "datetime": corpus.times[rows],
            "text": pd.Series([corpus.texts[row] for row in rows], dtype="str"),
        }
    )
