"""Picks each open solution's best problem from the scored pairs, and gives the reason."""

import math

import numpy as np
import pandas as pd

from index.lexical import Lexicon, long_numbers, tags, written_words
from recommender.kinds import ROLES
from recommender.linking.labels import Labels, latest_problems
from recommender.reasons import CLAUSE, clause, reason
from rerank.linkage.funclocs import Relation
from rerank.linkage.scored import ScoredPairs
from rerank.records import DAY_HOURS, ROUTINE

NOTABLE = math.log(2)
"""Text is said to speak for or against a link when it doubles or halves the odds."""
RARE = 3.0
"""A shared word is mentioned if it stands in at most one text in e³, about twenty, or in a small log in three."""
MIN_WORD, MIN_TAG = 4, 3

PLACES = {
    Relation.SAME: clause("same location"),
    Relation.ABOVE: clause("location contains the problem's"),
    Relation.BELOW: clause("location within the problem's"),
    Relation.SIBLING: clause("neighbouring location"),
    Relation.SAME_TOP: clause("same area"),
    Relation.APART: clause("different location"),
}


def explain(scored: ScoredPairs, at: int, problem_id: str, lexicon: Lexicon) -> str:
    """Return the reason for the pair at position `at`, such as "same location; 3 h later; both mention P-101A"."""
    part, evidence, pair = scored.part, scored.evidence, scored.pairs[slice(at, at + 1)]
    solution, problem = part.solutions.texts[pair.solutions[0]], part.problems.texts[pair.problems[0]]
    parts = [
        clause("cites {id}", id=problem_id) if evidence.citation[at] > 0 else "",
        PLACES.get(Relation(scored.candidates.relations[at]), ""),
        delay_clause(part.delays(pair)[0], dated=part.ticks(pair)[0] == DAY_HOURS),
        _text(solution, problem, evidence.text[at], evidence.chain[at], lexicon),
        _reranker(evidence.reranker[at]) if evidence.reranker[at] else "",
    ]
    return reason(parts)


def delay_clause(hours: float, *, dated: bool) -> str:
    later, hours = hours > 0, abs(hours)
    if dated or hours >= 2 * DAY_HOURS:
        if (days := int(hours / DAY_HOURS + 0.499)) > 1:
            return clause("{n:.0f} days later", n=days) if later else clause("{n:.0f} days earlier", n=days)
        return clause("same day") if not days else clause("1 day later") if later else clause("1 day earlier")
    if (minutes := round(hours * 60)) >= 60:
        return clause("{n:.0f} h later", n=round(hours)) if later else clause("{n:.0f} h earlier", n=round(hours))
    if not minutes:
        return clause("same time")
    return clause("{n:.0f} min later", n=minutes) if later else clause("{n:.0f} min earlier", n=minutes)


def both_mention(word: str) -> str:
    return clause("both mention {word}", word=word)


def _text(solution: str, problem: str, log_ratio: float, chain: float, lexicon: Lexicon) -> str:
    if numbers := [number for number in long_numbers(problem) if number in long_numbers(solution)]:
        return both_mention(numbers[0])
    if tag := shared_tag(solution, problem):
        return both_mention(tag)
    if chain > NOTABLE and log_ratio + chain > NOTABLE:
        return clause("it follows on from an earlier step")
    if log_ratio < -NOTABLE:
        return clause("the texts have little in common")
    if shared := _shared_rare_word(solution, problem, lexicon):
        return both_mention(shared)
    return clause("the texts fit together") if log_ratio > NOTABLE else ""


def shared_tag(solution: str, problem: str) -> str:
    """Return the longest tag that both texts have, as the problem writes it, or a blank.

    A word before a number, as in "at 100", passes for a tag only in capitals.
    """
    ours, theirs = tags(solution), tags(problem)
    shared = [tag for tag, written in theirs.items() if tag in ours and (" " not in written or written.isupper())]
    longest = max(shared, key=len, default="")
    return theirs[longest] if len(longest) >= MIN_TAG else ""


def _shared_rare_word(solution: str, problem: str, lexicon: Lexicon) -> str:
    ours, theirs = written_words(solution), written_words(problem)
    rarity = lexicon.words.of_terms([word for word in theirs if word in ours and len(word) >= MIN_WORD])
    rarest = max(rarity, key=lambda word: (rarity[word], len(word)), default="")
    return theirs[rarest] if rarest and rarity[rarest] >= min(RARE, math.log(lexicon.words.texts / 3)) else ""


def _reranker(log_ratio: float) -> str:
    if round(log_ratio, 1) == 0:
        return clause("reranker leaves the odds as they are")
    factor = math.exp(abs(log_ratio))
    factor = round(factor, 1 if factor < 10 else 0)
    if log_ratio > 0:
        return clause("reranker raises the odds {factor:g}-fold", factor=factor)
    return clause("reranker lowers the odds {factor:g}-fold", factor=factor)


MAX_CONFIDENCE = 0.999
"""Only a known link is certain."""
CONSIDERED = 5
ROUTINE_FROM = 0.5
"""The probability from which a solution is routine work, and so has no candidate at any threshold."""


def propose(
    records: pd.DataFrame,
    labels: Labels,
    predictions: list[ScoredPairs],
    lexicon: Lexicon,
    wanted: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return the `problem`, `confidence` and `reason` for each solution that has a candidate, indexed by its row.

    Problems of one chain pool their probability. Solutions of one group follow the one that is surest.
    `wanted` marks the records to propose for, if not all.
    """
    wanted = np.ones(len(records), bool) if wanted is None else wanted
    leaders = _leaders(records, labels, predictions, lexicon, wanted)
    rows = np.concatenate([each.part.solutions.rows for each in predictions])
    chosen = pd.DataFrame({"row": rows, "group": labels.groups[rows]}).merge(leaders).set_index("row")
    leader_ids = records["record_id"].take(chosen["leader"].to_numpy()).set_axis(chosen.index)
    following = (clause("in one chain with {id}: ", id="") + leader_ids + CLAUSE).where(
        chosen["leader"] != chosen.index, ""
    )
    problems = latest_problems(records, labels.groups, chosen.index, chosen["chain"].to_numpy())
    return pd.DataFrame(
        {"problem": problems, "confidence": chosen["confidence"], "reason": following + chosen["reason"]}
    )


def no_proposals() -> pd.DataFrame:
    return pd.DataFrame({"problem": np.zeros(0, int), "confidence": np.zeros(0), "reason": pd.array([], dtype="str")})


def inferred_roles(predictions: list[ScoredPairs]) -> pd.DataFrame:
    """Return the probability of each of `ROLES` for each solution, indexed by its row."""
    rows = np.concatenate([np.zeros(0, int), *(each.part.solutions.rows for each in predictions)])
    roles = np.concatenate([np.zeros((0, len(ROLES))), *(each.roles for each in predictions)])
    return pd.DataFrame(roles, rows, list(ROLES))


def _leaders(
    records: pd.DataFrame, labels: Labels, predictions: list[ScoredPairs], lexicon: Lexicon, wanted: np.ndarray
) -> pd.DataFrame:
    """Return for each `group` of solutions the surest, its `leader`, and the `chain` that it would join."""

    def considered(owner: int, scored: ScoredPairs) -> tuple[np.ndarray, ...]:
        eligible = wanted[scored.part.solutions.rows] & (scored.roles[:, ROUTINE] < ROUTINE_FROM)
        at = np.flatnonzero(~scored.known & (scored.ranks < CONSIDERED) & eligible[scored.pairs.solutions])
        return np.full(len(at), owner), at, *scored.part.rows(scored.pairs[at]), scored.probabilities[at]

    columns = zip(*(considered(*each) for each in enumerate(predictions)), strict=True)
    owners, at, solutions, problems, probabilities = map(np.concatenate, columns)
    pairs = pd.DataFrame({"leader": solutions, "probability": probabilities})
    pairs = pairs.assign(group=labels.groups[solutions], chain=labels.groups[problems])
    pooled = pairs.groupby(["leader", "chain"])["probability"].transform("sum")
    best = _surest(pairs.assign(confidence=pooled.round(3).clip(0, MAX_CONFIDENCE)))
    chosen = zip(
        owners[best.index], at[best.index], records["record_id"].take(problems[best.index]).tolist(), strict=True
    )
    reasons = [explain(predictions[owner], pair, named, lexicon) for owner, pair, named in chosen]
    return best.assign(reason=pd.array(reasons, dtype="str"))


def _surest(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return the row with the highest confidence in each group. Of equals, the first."""
    return pairs.iloc[np.lexsort((-pairs["probability"], -pairs["confidence"]))].drop_duplicates("group")
