"""Finds where an entry turns from its problem to its fix.

Each break in the text is a candidate, and so is leaving the entry whole. The entry classifier judges what stands before
and after a break. The log then tells how often it joins the two, and how it words each.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import logit

from recommender.enrich.classifier import KINDS, shipped
from recommender.enrich.cues import has_cue
from recommender.enrich.features import TextFeaturizer

WEIGHTS = {
    "work before": (-0.07, -0.05),
    "problem before": (0.38, 0.49),
    "information before": (0.03, 0.2),
    "work after": (0.07, 0.12),
    "problem after": (-0.26, -0.05),
    "information after": (-0.25, -0.31),
    "work next": (0.04, 0.05),
    "work earlier": (-0.03, 0.05),
    "repair next": (1.81, 1.97),
    "action next": (0.31, 0.35),
    "fault next": (0.17, 0.28),
    "not done next": (-0.32, -0.73),
    "repair earlier": (-0.97, -0.14),
    "fault earlier": (0.8, 0.91),
    "arrow": (1.28, 4.71),
    "dash or line": (0.59, 1.81),
    "arrow or dash earlier": (-2.67, -0.85),
    "sentence": (0.11, 0.04),
    "first": (-1.12, -0.11),
    "clauses": (-0.43, -0.0),
    "bias": (-1.12, 0.0),
    "own wording": (0.72, 0.38),
    "own wording next": (0.0, 0.17),
    "own wording last": (0.19, 0.24),
    "unusual length": (0.02, -0.01),
    "first in a terse log": (0.54, 1.11),
}
"""For each feature of a break, its log-odds of there being a cut at all, and of its being this break.

`python -m benchmarks.cuts` fits them."""
SAMPLE = 4000
"""The most entries to learn from at a time."""
MAX_CLAUSES = 25
ROUNDS, MIN_ENTRIES = 3, 20
"""A log teaches its own wording so many times over, if it has so many entries of several clauses."""
PSEUDO_ENTRIES, USUAL_SHARE = 10, 0.5
"""So many entries are imagined beside a log's own, with this share of them joined."""
LEAST_SHARES = (0.5, 0.68), (0.3, 0.95)
"""By the share of entries that end more like work than they begin, the least share that is presumed to be joined.

That shows a log of joined entries also where the classifier is unsure of each.
"""

_BREAK = re.compile(
    r"""(?:(?:
        [-=]{1,3}>+ | >>+ | >(?!\s?=?\s?\d) | [→⇒»]      # arrows, but not "> 5 bar"
      | [–—] | -- | (?<=\s)[-=/]\s | -\s(?!und\b|oder\b|u\.)  # dashes, but not "Zu- und Ablauf"
      | [.,:](?!\d) | (?<!\d)[.,:] | [;!?|\n]            # punctuation, but not "2,5" or "14:30"
    )\s*)+""",
    re.VERBOSE,
)
_ABBREVIATION = re.compile(
    r"(?i)(?:(?<![\w-])[a-z]|\b(?:bzw|ca|ggf|evtl|inkl|incl|lt|wg|vgl|nr|pos|div|elektr|mech|temp|techn|approx|vs"
    r"|dr|fa|hr|fr|mr|mrs|inc|no|max|zzgl|bzgl|gem))$"
)
_WORD = re.compile(r"[^\W\d]{3}")
_JOINERS = " \t\n,;:-=>→⇒»–—/|"
_ACTIONS = ("stopgap", "opens with a past verb", "done again", "weak participle", "weak participle ends a clause")


def divide(texts: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Map each text that holds both a problem and its fix to those two parts."""
    distinct, parts = sorted(set(texts)), {}
    batches = len(distinct) // SAMPLE + 1
    for some in (distinct[start::batches] for start in range(batches)):
        for entry, cut in _cuts(some).items():
            parts[some[entry]] = some[entry][:cut].rstrip(_JOINERS), some[entry][cut:]
    return parts


def _cuts(texts: Sequence[str]) -> dict[int, int]:
    """Map each entry with a problem and then a fix to the character at which the fix starts."""
    clauses = find_clauses(texts)
    if not (clauses["place"] > 0).any():
        return {}
    chances = probabilities(clauses, features(texts, clauses))
    best = chances.groupby(clauses["entry"]).idxmax()[chances.groupby(clauses["entry"]).sum() > 0.5]
    return dict(zip(best.index, clauses["start"][best], strict=True))


def find_clauses(texts: Sequence[str]) -> pd.DataFrame:
    """Return a row for each stretch between two breaks that holds a word, with the `mark` before it."""
    rows = []
    for entry, text in enumerate(texts):
        breaks = [each.span() for each in _BREAK.finditer(text) if _divides(text, each)]
        starts, ends = [0, *(end for _, end in breaks)], [*(start for start, _ in breaks), len(text)]
        stretches = zip([0, *ends], starts, ends, strict=False)
        worded = [each for each in stretches if _WORD.search(text, *each[1:])][:MAX_CLAUSES]
        for place, (last, start, end) in enumerate(worded):
            rows.append((entry, place, start, text[start:end].strip(), text[last:start]))
    return pd.DataFrame(rows, columns=["entry", "place", "start", "text", "mark"])


def _divides(text: str, mark: re.Match[str]) -> bool:
    """Return whether a mark may end a clause. That of "u." or of a label such as "Spätschicht:" does not."""
    before, sign = text[max(mark.start() - 40, 0) : mark.start()], mark[0].strip()
    if sign == ":":
        own = _BREAK.split(before)[-1]
        return len(own.split()) > 3 or bool(has_cue([own], "fault", "negation")[0])
    return not (sign == "." and _ABBREVIATION.search(before))


def features(texts: Sequence[str], clauses: pd.DataFrame) -> pd.DataFrame:
    """Return what speaks for a cut before each clause, by the shipped classifier and the cues."""
    entry, marks, wording = clauses["entry"], clauses["mark"].astype("str"), clauses["text"].tolist()
    halves = [(texts[each][:start], texts[each][start:]) for each, start in zip(entry, clauses["start"], strict=True)]
    before, after, own = (_work_odds(each) for each in (*zip(*halves, strict=True), wording))
    done = ~has_cue(wording, "negation", "still to do")
    repair, fault = pd.Series(done & has_cue(wording, "repair")), pd.Series(has_cue(wording, "fault", "negation"))
    action = pd.Series(done & has_cue(wording, *_ACTIONS))

    def earlier(values: pd.Series) -> pd.Series:
        return values.astype(float).groupby(entry).cummax().groupby(entry).shift(fill_value=0.0)

    found = {
        "work before": before["work"].clip(lower=0),
        "problem before": (-before["work"]).clip(lower=0),
        "information before": before["information"],
        "work after": after["work"].clip(lower=0),
        "problem after": (-after["work"]).clip(lower=0),
        "information after": after["information"],
        "work next": own["work"],
        "work earlier": earlier(own["work"].clip(lower=0)),
        "repair next": repair,
        "action next": action & ~repair,
        "fault next": fault,
        "not done next": ~done,
        "repair earlier": earlier(repair),
        "fault earlier": earlier(fault),
        "arrow": marks.str.contains("[>→⇒»]"),
        "dash or line": marks.str.contains("[-–—/|\n]") & ~marks.str.contains(">"),
        "arrow or dash earlier": earlier(marks.str.contains("[->→⇒»–—]")),
        "sentence": marks.str.contains("[.!?]"),
        "first": clauses["place"] == 1,
        "clauses": np.log(entry.groupby(entry).transform("size")),
        "bias": 1,
    }
    return pd.DataFrame(found).astype(float).assign(**dict.fromkeys(_OWN, 0.0))


_OWN = ("own wording", "own wording next", "own wording last", "unusual length", "first in a terse log")


def _work_odds(texts: Sequence[str]) -> pd.DataFrame:
    """Return the log-odds that each text tells of `work` and not of a problem, and that it is `information`."""
    chances = np.exp(shipped().log_probabilities(texts))
    problem, information = (chances[:, KINDS.index(kind)] for kind in ("problem", "information"))
    work = np.log((1 - problem - information).clip(1e-4) / problem.clip(1e-4)).clip(-5, 5)
    return pd.DataFrame({"work": work, "information": logit(information.clip(0.02, 0.98)).clip(0)})


def probabilities(clauses: pd.DataFrame, found: pd.DataFrame) -> pd.Series:
    """Return for each clause the probability that the fix starts there."""
    chances = _adapted(clauses, found)
    for _ in range(ROUNDS * ((clauses["place"] == 1).sum() >= MIN_ENTRIES)):
        chances = _adapted(clauses, with_own_wording(clauses, found, chances))
    return chances


def _adapted(clauses: pd.DataFrame, found: pd.DataFrame) -> pd.Series:
    """Return the probabilities at the share of joined entries that this log turns out to have."""
    entry = clauses["entry"]
    work = found["work next"].groupby(entry)
    rising = (work.last() > work.first()).sum() / (work.ngroups + PSEUDO_ENTRIES)
    share = least = float(np.interp(rising, *LEAST_SHARES))
    log_odds = (found[list(WEIGHTS)] @ pd.DataFrame(WEIGHTS).T).clip(-30, 30)
    odds = log_odds.apply(np.exp).mul(clauses["place"] > 0, axis=0)
    whether, where = odds[0].groupby(entry).sum(), odds[1] / odds[1].groupby(entry).transform("sum").clip(1e-30)
    for _ in range(30):
        joined = share * whether / (share * whether + 1 - share)
        share = max((joined.sum() + PSEUDO_ENTRIES * USUAL_SHARE) / ((whether > 0).sum() + PSEUDO_ENTRIES), least)
    return where * entry.map(joined)


def with_own_wording(clauses: pd.DataFrame, found: pd.DataFrame, chances: pd.Series) -> pd.DataFrame:
    """Add what this log says of the wording of both parts, and of the length of its problems.

    Each entry is judged by a classifier that has not read it.
    """
    from sklearn.linear_model import LogisticRegression

    entry, texts = clauses["entry"], clauses["text"].tolist()
    in_fix, joined = chances.groupby(entry).cumsum(), chances.groupby(entry).transform("sum")
    weights, odds = np.r_[joined - in_fix, in_fix].clip(0) + 1e-6, pd.Series(0.0, clauses.index)
    matrix = TextFeaturizer.fit(texts).transform(texts).both
    for fold in range(3):
        others = np.flatnonzero(np.tile(entry % 3 != fold, 2))
        model = LogisticRegression(C=1, solver="liblinear", class_weight="balanced", random_state=0)
        model.fit(matrix[others % len(texts)], others >= len(texts), weights[others])
        odds[entry % 3 == fold] = model.decision_function(matrix[np.flatnonzero(entry % 3 == fold)])
    # The fix is the best ending, and the problem the best beginning.
    after = odds[::-1].groupby(entry).cumsum()[::-1]
    margin = np.minimum(after, after - odds.groupby(entry).transform("sum"))
    lengths = np.log(clauses["start"] + 5)
    usual = np.average(lengths, weights=chances + 1e-9)
    spread = np.average((lengths - usual) ** 2, weights=chances + 1e-9) + 0.1
    unusual = ((lengths - usual) ** 2 / spread).clip(upper=9) - 1
    # Where many joined entries have only one break, problems are mostly a single clause in the others too.
    terse = chances[entry.groupby(entry).transform("size") == 2].sum() / (chances.sum() + PSEUDO_ENTRIES)
    own = (
        margin.clip(-6, 6),
        odds,
        odds.groupby(entry).shift(fill_value=0),
        unusual,
        4 * terse * (clauses["place"] == 1),
    )
    return found.assign(**dict(zip(_OWN, own, strict=True)))
