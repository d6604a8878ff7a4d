"""Link scores, coreference scores and precision against coverage, for a whole log and for each tenant."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recommender.evaluation.chains import ChainSource, read_chains
from recommender.evaluation.compare import compare
from recommender.logs import Profile
from recommender.logs.log import PROBLEM, SOLUTION
from rerank.metrics import ABSENT, Coreference, Score, coreference, ratio, without_singletons

THRESHOLDS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
SETTLED = ("known", "accepted")
"""The links that linking was given, and so can take no credit for."""


@dataclass(frozen=True)
class LinkScore(Score):
    """A link is a problem and a solution in one chain."""

    true: int
    predicted: int
    right: int


@dataclass(frozen=True)
class Coverage:
    """What would be linked if every proposal of at least this confidence were taken."""

    threshold: float
    proposals: int
    precision: float
    coverage: float
    """The share of the open solutions that have a problem and would get it."""


@dataclass(frozen=True)
class Scores:
    """Every score is a share from 0 to 1."""

    records: int
    """The problems and solutions of the gold file."""
    missing: int
    """Those that the predicted file lacks."""
    links: LinkScore
    open_links: LinkScore
    """The links of the solutions that are not marked as known or accepted."""
    with_singletons: Coreference
    without_singletons: Coreference
    by_confidence: tuple[Coverage, ...]

    def __repr__(self) -> str:
        """The scores that one compares first. In full they fill several screens."""
        links = f"links.f1={self.links.f1:.3f}, open_links.f1={self.open_links.f1:.3f}"
        chains = f"without_singletons.conll={self.without_singletons.conll:.3f}"
        return f"{type(self).__name__}(records={self.records}, {links}, {chains}, ...)"


@dataclass(frozen=True, repr=False)
class Evaluation(Scores):
    """The scores of the whole log, each a share from 0 to 1.

    Attributes:
        links: Precision, recall and F1 of the pairs of a problem and a solution in one chain.
        open_links: The same without the links that linking was given. Compare runs and models by this.
        with_singletons: MUC, B³, CEAF-e, LEA, BLANC and their CoNLL mean.
        without_singletons: The same without the chains of one record.
        by_confidence: Precision against coverage at each threshold. `pandas.DataFrame` makes a table of it.
        tenants: All these scores for each tenant.
    """

    tenants: dict[str, Scores]


def evaluate(gold: ChainSource, predicted: ChainSource, *, profile: Profile | None = None) -> Evaluation:
    """Score the chains of `predicted` against those of `gold`, which may cover only a part of the log.

    Args:
        gold: A file or a DataFrame with `record_id` and the true `chain_id`, and best with `type`.
        predicted: The same from linking: its output file, or `link(...).frame`.
        profile: How to read both, where that cannot be told from them.

    Raises:
        InputError: One of them cannot be used, or they have no record in common.
    """
    profile = profile or Profile()
    records = compare(read_chains(gold, "GOLD", profile), read_chains(predicted, "PREDICTED", profile))
    tenants = {str(tenant): _scores(own) for tenant, own in records.groupby("tenant_id") if tenant}
    return Evaluation(**vars(_scores(records)), tenants=tenants)


def _scores(records: pd.DataFrame) -> Scores:
    true, predicted = records["true"].to_numpy(), records["predicted"].to_numpy()
    solutions = _solutions(records)
    open_solutions = solutions[~solutions["link_status"].isin(SETTLED)]
    return Scores(
        records=int((true != ABSENT).sum()),
        missing=int((predicted == ABSENT).sum()),
        links=_link_score(solutions),
        open_links=_link_score(open_solutions),
        with_singletons=coreference(true, predicted),
        without_singletons=coreference(without_singletons(true), without_singletons(predicted)),
        by_confidence=_by_confidence(open_solutions),
    )


def _solutions(records: pd.DataFrame) -> pd.DataFrame:
    """The gold file's solutions, each with its number of true, predicted and right links."""

    def problems_sharing(*chains: str) -> pd.Series:
        count = (records["type"] == PROBLEM).groupby([records[chain] for chain in chains]).transform("sum")
        return count.where((records[list(chains)] != ABSENT).all(axis=1), 0)

    counted = records.assign(
        true_links=problems_sharing("true"),
        predicted_links=problems_sharing("predicted"),
        right_links=problems_sharing("true", "predicted"),
    )
    return counted[(counted["type"] == SOLUTION) & (counted["true"] != ABSENT)]


def _link_score(solutions: pd.DataFrame) -> LinkScore:
    true, predicted, right = (int(solutions[f"{kind}_links"].sum()) for kind in ("true", "predicted", "right"))
    return LinkScore(
        ratio(right, predicted), ratio(right, true), ratio(2 * right, true + predicted), true, predicted, right
    )


def _by_confidence(solutions: pd.DataFrame) -> tuple[Coverage, ...]:
    under_review = solutions["link_status"] == "review"
    confidence = solutions["confidence"].where(under_review | (solutions["predicted_links"] > 0))
    right = np.where(under_review, solutions["candidate"] == solutions["true"], solutions["right_links"] > 0)
    solvable = (solutions["true_links"] > 0).sum()
    return tuple(
        Coverage(threshold, len(taken), float(taken.mean()), ratio(taken.sum(), solvable))
        for threshold in THRESHOLDS
        if len(taken := right[confidence >= threshold])
    )
