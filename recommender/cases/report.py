"""What a morning meeting needs: what is new, fixed and unresolved, what keeps coming back, and on which equipment."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from index.postings import Strings
from recommender.cases.corpus import HELD_FROM_DAYS, INFERRED, PROBLEM, SOLUTION, Cases, Corpus
from recommender.errors import NotFoundError, choose_from
from recommender.kinds import ROLES, STATES
from recommender.logs.dates import DAY_SECONDS

NEW_FOR = timedelta(days=1)
WEEKS = 13

_PROBLEM = ["tenant_id", "funcloc", "record_id", "datetime", "text", "state", "reports", "to_review", "equipment"]
_LAST_STEP = ["last_step", "last_step_role", "last_step_time", "last_step_confidence"]


@dataclass(frozen=True)
class Report:
    """Each event counts once, however often it was reported. docs/report.md lists the tables' columns."""

    open: pd.DataFrame
    """The problems that are not fixed, by tenant, funcloc and time."""
    recurring: pd.DataFrame
    """The faults that happened more than once on the same equipment, the most frequent first."""
    new: pd.DataFrame
    """The problems that were first reported since `new_since`, in order of time."""
    fixed: pd.DataFrame
    """The problems whose fix was logged since then, in order of that time."""
    equipment: pd.DataFrame
    """Each equipment with a problem, the one with the most first."""
    weeks: pd.DataFrame
    """How many problems were reported and fixed in each of the last thirteen weeks."""
    new_since: datetime
    as_of: datetime
    """The time of the latest record. Ages are counted up to it."""


def build_report(
    corpus: Corpus,
    cases: Cases,
    wanted: np.ndarray,
    as_of: datetime,
    new_since: datetime | None,
    until: datetime | None,
) -> Report:
    """Report on the wanted records' problems. The news period ends at `until`, and states are those of `as_of`."""
    until = min(until or as_of, as_of)
    new_since = new_since or max(until, datetime.min + NEW_FOR) - NEW_FOR
    # Of an event's reports, an unresolved one stands for it.
    rows = np.flatnonzero(wanted & (corpus.kinds == PROBLEM))
    problems = _problems(corpus, cases, np.sort(cases.once(rows[np.argsort(~cases.unresolved[rows], kind="stable")])))
    problems["age_days"] = (as_of - problems["datetime"]).dt.days.clip(lower=0)
    unresolved = problems[problems["state"] != "fixed"].sort_values(["tenant_id", "funcloc", "datetime"])
    new = problems[problems["datetime"] >= new_since].sort_values("datetime", kind="stable")
    fixed = problems[problems["fixed"].between(new_since, until)].sort_values("fixed", kind="stable")
    return Report(
        open=unresolved[[*_PROBLEM, "occurrence", "age_days", *_LAST_STEP]].reset_index(drop=True),
        recurring=_recurring(problems),
        new=new[[*_PROBLEM, "occurrence", *_LAST_STEP]].reset_index(drop=True),
        fixed=fixed[[*_PROBLEM, "occurrence", "fix", "fixed", "fix_confidence", "hours_to_fix"]].reset_index(drop=True),
        equipment=_equipment(problems),
        weeks=_weeks(problems, until),
        new_since=new_since,
        as_of=as_of,
    )


def of_craft(corpus: Corpus, cases: Cases, visible: np.ndarray, craft: str) -> np.ndarray:
    """Return which records are in a case that a craft has reported or worked on."""
    crafts = as_column(corpus.crafts)
    theirs = visible & (crafts.str.casefold() == craft.strip().casefold()).to_numpy()
    if not theirs.any():
        remedy = choose_from(crafts[visible].value_counts().index)
        raise NotFoundError("There is no craft {craft!r}. {remedy}", craft=craft, remedy=remedy)
    return np.isin(cases.numbers, cases.numbers[theirs])


def _problems(corpus: Corpus, cases: Cases, rows: np.ndarray) -> pd.DataFrame:
    texts, inferred = as_column(corpus.texts), cases.links == INFERRED
    last = cases.members[cases.starts[cases.numbers[rows] + 1] - 1]
    last = np.where(corpus.kinds[last] == SOLUTION, last, -1)
    fixes = np.where(cases.unresolved[rows], -1, cases.fixes[rows])
    placed = cases.placed_by[rows]
    firsts = cases.events[rows]
    table = pd.DataFrame(
        {
            "tenant_id": as_column(corpus.tenant_names).array.take(corpus.tenants[rows]),
            "funcloc": as_column(corpus.funclocs).array.take(rows),
            "record_id": as_column(corpus.ids).array.take(rows),
            "datetime": corpus.times[rows],
            "text": texts.array.take(rows),
            "state": pd.array(np.array(STATES)[cases.states[rows]], "str"),
            "reports": np.bincount(cases.events, minlength=1)[firsts],
            "to_review": cases.to_review[rows],
            "equipment": as_column(corpus.equipment_names).array.take(placed),
            "place": corpus.equipment.terms[placed],
            "fault": cases.faults[firsts],
            "occurrence": pd.Series(cases.faults).groupby(cases.faults).cumcount().to_numpy()[firsts] + 1,
            "came_back": np.isin(firsts, _soon_back(corpus, cases)),
            "last_step": texts.reindex(last, fill_value="").array,
            "last_step_role": pd.array(np.where(last >= 0, np.array(ROLES)[cases.roles[last]], ""), "str"),
            "last_step_time": pd.Series(corpus.times[last]).where(last >= 0),
            "last_step_confidence": np.where((last >= 0) & inferred[last], cases.confidences[last], np.nan),
            "fix_confidence": np.where((fixes >= 0) & inferred[fixes], cases.confidences[fixes], np.nan),
            "fix": texts.reindex(fixes, fill_value="").array,
            "fixed": pd.Series(corpus.times[fixes]).where(fixes >= 0),
        }
    )
    return table.assign(
        hours_to_fix=((table["fixed"] - table["datetime"]).dt.total_seconds() / 3600).clip(lower=0).round(1)
    )


def _soon_back(corpus: Corpus, cases: Cases) -> np.ndarray:
    """Return the rows of the problems that followed a fix of their fault within a month."""
    ended = np.flatnonzero((cases.relapses >= 0) & (cases.endings == np.arange(len(corpus))))
    days = (corpus.times[cases.relapses[ended]] - corpus.times[ended]) // np.timedelta64(1, "D")
    return cases.relapses[ended[days <= HELD_FROM_DAYS]]


def _recurring(problems: pd.DataFrame) -> pd.DataFrame:
    several = problems[problems["fault"].duplicated(keep=False)]
    several = several.assign(
        open=several["state"] != "fixed",
        funcloc=several["funcloc"].mask(several["funcloc"] == "", several["equipment"]),
        fix=several["fix"].where(several["fix"] != ""),
    )
    faults = several.groupby("fault").agg(
        tenant_id=("tenant_id", "last"),
        funcloc=("funcloc", "last"),
        text=("text", "last"),
        count=("text", "size"),
        first=("datetime", "min"),
        last=("datetime", "max"),
        came_back=("came_back", "sum"),
        open=("open", "sum"),
        record_ids=("record_id", lambda ids: tuple(ids)),
        last_fix=("fix", "last"),
    )
    faults["equipment"] = several.sort_values("place").groupby("fault")["equipment"].last()
    faults = faults.assign(last_fix=faults["last_fix"].fillna(""), days_between=_days_between(faults, "count"))
    return faults.sort_values(["count", "last"], ascending=False, ignore_index=True)


def _equipment(problems: pd.DataFrame) -> pd.DataFrame:
    placed = problems[problems["equipment"] != ""]
    placed = placed.assign(open=placed["state"] != "fixed", repeats=placed["occurrence"] > 1)
    table = placed.groupby(["tenant_id", "place"], as_index=False).agg(
        equipment=("equipment", "last"),
        problems=("text", "size"),
        open=("open", "sum"),
        repeats=("repeats", "sum"),
        first=("datetime", "min"),
        last=("datetime", "max"),
        hours_to_fix=("hours_to_fix", "median"),
    )
    table = table.drop(columns="place").assign(days_between=_days_between(table, "problems"))
    return table.sort_values(["problems", "repeats", "open", "last"], ascending=False, ignore_index=True)


def _days_between(table: pd.DataFrame, count: str) -> pd.Series:
    days = (table["last"] - table["first"]).dt.total_seconds() / DAY_SECONDS
    return (days / (table[count] - 1).where(table[count] > 1)).round(1)


def _weeks(problems: pd.DataFrame, until: datetime) -> pd.DataFrame:
    monday = np.datetime64(until.date() - timedelta(days=until.weekday()), "s")
    edges = monday + np.arange(1 - WEEKS, 2) * np.timedelta64(7, "D")
    counts = {
        name: np.diff(np.searchsorted(np.sort(problems[column].dropna().to_numpy("datetime64[s]")), edges))
        for name, column in (("reported", "datetime"), ("fixed", "fixed"))
    }
    return pd.DataFrame({"week": edges[:-1], **counts})


def as_column(strings: Strings) -> pd.Series:
    return pd.Series(strings.arrow(), dtype="str")
