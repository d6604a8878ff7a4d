"""Turns an entry that holds a problem and its fix into two records of one chain.

The fix begins at the first clause that reports a repair. Repair verbs find most of those, and the entries that they
divide then teach a classifier how this log words the clauses on either side, which finds the rest.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources

import numpy as np
import pandas as pd
from scipy import sparse

from recommender.enrich.cues import has_cue
from recommender.enrich.features import TextFeaturizer, sample
from recommender.logs.cells import as_text
from recommender.logs.columns import STAND_IN
from recommender.logs.log import GUESSED, INFORMATION, PROBLEM, SOLUTION, Log, keys
from recommender.logs.output import FIELDS, plan_output

logger = logging.getLogger(__name__)

SAMPLE = 4000
"""The most entries to learn from, and to score at a time."""
ROUNDS = 3
REPAIR_ODDS = 1.0
"""The log odds of a fix from which a repair verb is accepted. "Fixed ladder is loose" stays below."""
FIX_ODDS = 2.0
"""The log odds that an entry's end needs to count as a fix without such a verb."""
ACTION_ODDS = 2.0
"""How much less it needs if it opens with the grammar of something done: "Shimmed the pulley", "Tür abgetaut"."""
ARROW_ODDS = 2.0
"""What an arrow adds to the clause after it. People mostly write one between a fault and what they did about it."""
RARELY_JOINED = -1.5
"""The log odds of a joined entry, about one in five, below which a log counts as keeping the two apart."""

_BREAK = re.compile(
    r"""(?:(?:
        [-=]{1,3}>+ | >>+ | >(?!\s?=?\s?\d) | [→⇒»]      # arrows, but not "> 5 bar"
      | [–—] | -- | (?<=\s)[-=/]\s | -\s(?!und\b|oder\b)  # dashes, but not "Zu- und Ablauf"
      | [.,:](?!\d) | (?<!\d)[.,:] | [;!?|\n]            # punctuation, but not "2,5" or "14:30"
    )\s*)+""",
    re.VERBOSE,
)
_WORD = re.compile(r"[^\W\d]{3}")
_ARROWHEADS = (">", "→", "⇒", "»")
_ACTIONS = ("stopgap", "opens with a past verb", "done again", "weak participle", "weak participle ends a clause")
_JOINERS = " \t\n,;:-=>→⇒»–—/|"


def divide(texts: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Map each text that holds both a problem and its fix to those two parts."""
    distinct = sample(pd.DataFrame({"text": pd.array(texts, dtype="str")}), len(texts))["text"].tolist()
    examples = _clauses(distinct[:SAMPLE])
    if not (examples["place"] > 0).any():
        return {}
    scorer = _CutScorer(examples)
    parts = {}
    for start in range(0, len(distinct), SAMPLE):
        clauses = _clauses(distinct[start : start + SAMPLE]) if start else examples
        for entry, cut in scorer.cuts(clauses).items():
            text = distinct[start + entry]
            parts[text] = text[:cut].rstrip(_JOINERS), text[cut:]
    return parts


def _clauses(texts: Sequence[str]) -> pd.DataFrame:
    """Return a row for each clause, a stretch between two breaks that holds a word, with its position and cues."""
    rows = []
    for entry, text in enumerate(texts):
        edges = [0, *(edge for match in _BREAK.finditer(text) for edge in match.span()), len(text)]
        stretches = zip([0, *edges[1:-1:2]], edges[::2], edges[1::2], strict=True)
        worded = [(last, start, end) for last, start, end in stretches if _WORD.search(text, start, end)]
        for place, (last, start, end) in enumerate(worded):
            rows.append((entry, place, start, text[start:end].strip(), text[last:start].rstrip().endswith(_ARROWHEADS)))
    clauses = pd.DataFrame(rows, columns=["entry", "place", "start", "text", "after_arrow"])
    wording = clauses["text"].tolist()
    done = ~has_cue(wording, "negation", "still to do")
    return clauses.assign(
        repair=done & has_cue(wording, "repair"),
        action=done & has_cue(wording, *_ACTIONS),
        fault=has_cue(wording, "fault", "negation"),
    )


class _CutScorer:
    """Gives each clause its log odds of belonging to a fix."""

    def __init__(self, clauses: pd.DataFrame) -> None:
        from sklearn.linear_model import LogisticRegression

        bundled = _examples()
        texts = [*bundled["text"], *clauses["text"]]
        self._features = TextFeaturizer.fit(texts, len(bundled), encoder=None)
        self._model = LogisticRegression(C=3, solver="liblinear", class_weight="balanced", random_state=0)
        self._prior = _prior(clauses)
        matrix, fixes = self._features.transform(texts, len(bundled)).both, clauses["repair"]
        for _ in range(ROUNDS):
            labels = np.concatenate([bundled["label"], _labels(clauses, fixes, self._prior)])
            self._model.fit(matrix[labels >= 0], labels[labels >= 0])
            fixes = _fixes(clauses, self._odds(clauses, matrix[len(bundled) :]), least=-self._prior)

    def cuts(self, clauses: pd.DataFrame) -> dict[int, int]:
        """Map each entry with a problem and then a fix to the character at which the fix starts."""
        if clauses.empty:
            return {}
        entry, odds = clauses["entry"], self._odds(clauses, self._features.transform(clauses["text"].tolist()).both)
        fixes = _fixes(clauses, odds, least=FIX_ODDS - self._prior)
        first = fixes & (fixes.groupby(entry).cumsum() == 1) & (clauses["place"] > 0)
        chosen = clauses[first & (odds.groupby(entry).cumsum() - odds < 0)]
        return dict(zip(chosen["entry"], chosen["start"], strict=True))

    def _odds(self, clauses: pd.DataFrame, matrix: sparse.csr_array) -> pd.Series:
        return ARROW_ODDS * (clauses["after_arrow"] & ~clauses["fault"]) + self._model.decision_function(matrix)


def _examples() -> pd.DataFrame:
    """Return model-written clauses, with the `label` 0 for a problem's and 1 for a fix's."""
    folder = resources.files("recommender.enrich") / "clauses"
    texts = ((folder / f"{name}.txt").read_text("utf-8").splitlines() for name in ("problem", "solution"))
    return pd.concat(pd.DataFrame({"text": each, "label": label}) for label, each in enumerate(texts))


def _prior(clauses: pd.DataFrame) -> float:
    """Return the log odds that an entry of several clauses holds both parts, as far as repair verbs tell."""
    first_repair = clauses["place"].where(clauses["repair"]).groupby(clauses["entry"]).min()
    several = clauses.groupby("entry").size() > 1
    return float(np.log(((first_repair > 0).sum() + 1) / ((first_repair.isna() & several).sum() + 1)))


def _labels(clauses: pd.DataFrame, fixes: pd.Series, prior: float) -> np.ndarray:
    """Label the clauses: 1 from an entry's first fix on, 0 in a problem before it or an opening fault, else -1."""
    entry = clauses["entry"]
    begun = fixes.groupby(entry).cumsum() > 0
    has_fault = (clauses["fault"] & ~begun).groupby(entry).transform("any")
    # A fault without a fix in sight may hide one in words that we lack, unless this log hardly ever joins the two.
    is_problem = has_fault & (fixes.groupby(entry).transform("any") | (prior < RARELY_JOINED))
    return np.select([begun, is_problem | (clauses["fault"] & (clauses["place"] == 0))], [1, 0], -1)


def _fixes(clauses: pd.DataFrame, odds: pd.Series, least: float) -> pd.Series:
    """Return which clauses report a repair, or in an entry without one, start the ending that is most like a fix."""
    entry = clauses["entry"]
    repairs = clauses["repair"] & (odds > REPAIR_ODDS)
    ending = odds[::-1].groupby(entry).cumsum()[::-1]
    likeliest = (
        (ending == ending.groupby(entry).transform("max"))
        & (ending + ACTION_ODDS * clauses["action"] > least)
        & (odds > 0)
    )
    return repairs | (likeliest & ~repairs.groupby(entry).transform("any"))


def split_entries(log: Log, chosen_rows: np.ndarray | None = None) -> Log:
    """Split each entry that holds a problem and its fix into two rows. Their types stay blank: see `part_types`."""
    candidates = log.records["text"][_may_split(log) & (True if chosen_rows is None else chosen_rows)]
    parts = divide(candidates.tolist())
    chosen = candidates[candidates.isin(parts.keys())]
    if chosen.empty:
        return log
    entries = log.records.loc[chosen.index]
    halves = [
        _part(entries, kind, [parts[text][side] for text in chosen]) for side, kind in enumerate((PROBLEM, SOLUTION))
    ]
    records = pd.concat([log.records.drop(chosen.index), *halves]).sort_index(kind="stable")
    table = log.table.loc[records.index].reset_index(drop=True)
    logger.info("Split %s of %s entries into a problem and its fix.", f"{len(chosen):,}", f"{len(log.records):,}")
    return _with_parts_written(replace(log, table=table, records=records.reset_index(drop=True)))


def part_types(records: pd.DataFrame) -> pd.Series:
    """Return the type of each record that is a part of a split entry, as its id tells, and blank for the others."""
    ending = records["record_id"].str.extract(f"-({PROBLEM}|{SOLUTION})$", expand=False)
    return ending.where(records["source_record_id"] != "").fillna("")


def _may_split(log: Log) -> pd.Series:
    """Return which entries may be split: none that a person linked or decided on, or an earlier run left whole."""
    records = log.records
    tenant, ids, chain = records["tenant_id"], records["record_id"], _own_chain(records)
    in_a_chain = (chain != "") & pd.concat([tenant, chain], axis=1).duplicated(keep=False)
    rulings = records[records["link_status"].isin(["accepted", "rejected"])]
    named = ("record_id", "linked_to", "candidate_id")
    ruled_on = pd.concat([keys(rulings["tenant_id"], rulings[name]) for name in named])
    own = keys(tenant, ids)
    id_taken = (own + f"-{PROBLEM}").isin(own) | (own + f"-{SOLUTION}").isin(own)
    seen = part_types(records) != ""
    if seen.any() and "type_source" in log.table:
        seen |= as_text(log.table["type_source"]) != ""
    is_work = (records["type"] != INFORMATION) & (records["skipped"] == "")
    return is_work & ~(in_a_chain | own.isin(ruled_on) | id_taken | seen)


def _own_chain(records: pd.DataFrame) -> pd.Series:
    """Return the chain ids without the inferred links of an earlier run."""
    return records["chain_id"].mask(records["link_status"].isin(GUESSED), records["original_chain_id"])


def _part(entries: pd.DataFrame, kind: str, texts: list[str]) -> pd.DataFrame:
    ids, chain, source = entries["record_id"], _own_chain(entries), entries["source_record_id"]
    return entries.assign(
        record_id=ids + f"-{kind}",
        source_record_id=source.mask(source == "", ids),
        chain_id=chain.mask(chain == "", "entry-" + ids),
        text=pd.array(texts, dtype="str"),
        **dict.fromkeys(("type", "original_chain_id", "link_status", "linked_to", "candidate_id", "decision"), ""),
    )


def _with_parts_written(log: Log) -> Log:
    """Write the parts' values to the table's native columns, adding those beside columns with the user's titles."""
    records = log.records
    types, table = part_types(records), log.table.copy(deep=False)
    is_part = np.asarray(types != "")
    written = records.assign(type=records["type"].mask(is_part, types))
    for field in ("record_id", "type", "text"):
        title = log.columns.get(field)
        if title in (field, STAND_IN + field):
            table[title] = as_text(table[title]).mask(is_part, written[field])
    if "source_record_id" in table:
        table["source_record_id"] = as_text(table["source_record_id"]).mask(is_part, records["source_record_id"])
    else:
        table["source_record_id"] = records["source_record_id"]
    columns, added = plan_output(table, written, {})
    others = {field: title for field, title in log.added.items() if field not in FIELDS}
    return replace(log, table=table, columns=columns, added=added | others)
