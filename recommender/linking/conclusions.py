"""Combines what linking has inferred with what people have decided. Files and stores both come through here."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from recommender.cases.states import also_closed, case_numbers, find_states, role_probabilities
from recommender.kinds import ROLES, STATES
from recommender.linking.chains import REVIEW_FROM, form_chains
from recommender.linking.duplicates import Suspects
from recommender.linking.events import Duplicates, Events, describe, find_events
from recommender.linking.labels import NONE, Labels
from recommender.linking.proposals import ROUTINE_FROM
from recommender.logs.log import (
    ALSO_CLOSES_COLUMN,
    DECIDED,
    INFERRED_COLUMN,
    NO_PROBLEM_REASON,
    PROBLEM,
    ROLE_COLUMN,
    STATE_COLUMN,
)
from recommender.reasons import clause

ROUTINE_REASON = clause("routine work")

_WORK = [role for role in ROLES if role != "routine"]


@dataclass(frozen=True)
class Inferred:
    """What linking has inferred. Records are named by their rows."""

    proposals: pd.DataFrame
    """The `problem`, `confidence` and `reason` of each solution that has a candidate."""
    roles: pd.DataFrame
    """The probability of each of `ROLES`, for the solutions that linking has seen."""
    suspects: Suspects


@dataclass(frozen=True)
class Conclusions:
    """A log at one threshold."""

    records: pd.DataFrame
    labels: Labels
    inferred: Inferred
    threshold: float
    merge_duplicates: bool = False

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per record: the link columns, `role`, `also_closes`, `state`, `inferred` and `to_review`."""
        records, decisions = self.records, self.labels.decisions
        links, closed = self._links, self._closed
        ids = records["record_id"].take(closed["problem"].to_numpy()).groupby(closed["solution"].to_numpy())
        lists = ids.agg(lambda some: json.dumps(sorted(some), ensure_ascii=False)).astype("str")

        roles = self._role_names(
            links["link_status"].isin(["known", "linked"]) | records.index.isin(closed["solution"])
        )
        routine = (roles == "routine") & (links["link_status"] == "unlinked") & (records["skipped"] == "")
        routine &= links["reason"] != NO_PROBLEM_REASON
        found, decided = self._states(), decisions.where(decisions.isin(STATES) & (records["type"] == PROBLEM))
        decided = decided.fillna(decided.groupby(self.events.firsts).transform("last"))
        states = decided.fillna(found["state"]).fillna("")
        columns = {
            ROLE_COLUMN: roles,
            ALSO_CLOSES_COLUMN: lists.reindex(records.index, fill_value=""),
            STATE_COLUMN: states,
            INFERRED_COLUMN: (roles + states).mask(
                (decisions != "") & (decisions == roles + states), DECIDED + decisions
            ),
            "to_review": found["to_review"].reindex(records.index, fill_value=False) & decided.isna(),
        }
        return links.assign(reason=links["reason"].mask(routine, ROUTINE_REASON), **columns)

    @cached_property
    def events(self) -> Events:
        return find_events(self.inferred.suspects, self.records, self.labels, self._own_steps)

    @cached_property
    def duplicates(self) -> Duplicates:
        return describe(self.events, self.records, self.labels)

    @cached_property
    def cases(self) -> np.ndarray:
        """For each record, a number that the problems of one chain or event share."""
        return case_numbers(self.labels.groups, self.events.firsts)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Each step of each `case`, as `find_states` takes them. A solution has repaired what it says it closes."""
        further = self._closed[~self.labels.no_problem[self._closed["solution"]]].join(self._work_roles, on="solution")
        further.loc[further["said"], _WORK] = np.eye(len(_WORK))[_WORK.index("repair")]
        steps = pd.concat([self._own_steps, further.drop(columns="said").assign(confidence=1.0)], ignore_index=True)
        times = self.records["datetime"].take(steps["solution"].to_numpy()).array
        return steps.assign(
            case=self.cases[steps["problem"]], datetime=times, linked=steps["confidence"] >= self.threshold
        )

    @cached_property
    def _links(self) -> pd.DataFrame:
        moves = self.duplicates.moves if self.merge_duplicates else None
        return form_chains(self.records, self.labels, self.inferred.proposals, self.threshold, moves)

    @cached_property
    def _closed(self) -> pd.DataFrame:
        return also_closed(self.records.assign(**self._links))

    @cached_property
    def _roles(self) -> pd.DataFrame:
        return role_probabilities(self.records, self.inferred.roles, self.labels.decisions)

    @cached_property
    def _work_roles(self) -> pd.DataFrame:
        """Each solution's role, given that it is a step of some problem."""
        roles = self._roles[_WORK] + 1e-9
        return roles.div(roles.sum(axis=1), axis=0)

    @cached_property
    def _own_steps(self) -> pd.DataFrame:
        """Each `solution` with its known or likeliest `problem`, the `confidence`, and its probable roles."""
        known = pd.DataFrame({"problem": self.labels.known[self._roles.index], "confidence": 1.0}, self._roles.index)
        proposals = self.inferred.proposals[["problem", "confidence"]]
        proposals = proposals[proposals["confidence"] >= min(REVIEW_FROM, self.threshold)]
        steps = pd.concat([known[known["problem"] != NONE], proposals[self.labels.known[proposals.index] == NONE]])
        return steps.join(self._work_roles).rename_axis("solution").reset_index()

    def _role_names(self, linked: pd.Series) -> pd.Series:
        roles, worded = self._roles, (self.records["text"] != "") | (self.labels.decisions != "")
        names = pd.Series(np.array(_WORK)[roles[_WORK].to_numpy().argmax(axis=1)], roles.index, "str")
        routine = (roles["routine"] >= ROUTINE_FROM) & (~linked[roles.index] | self.labels.no_problem[roles.index])
        return names.mask(routine, "routine").reindex(self.records.index, fill_value="").where(worded, "")

    def _states(self) -> pd.DataFrame:
        records = self.records
        problems = records[["datetime"]].assign(case=self.cases, again=self.events.firsts != records.index)
        return find_states(problems[(records["type"] == PROBLEM) & (records["skipped"] == "")], self.steps)
