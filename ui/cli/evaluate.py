"""`recommender evaluate`: score a linked log against true chains."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from ui.cli.console import out
from ui.cli.flags import JsonScores
from ui.cli.reading import with_profile

if TYPE_CHECKING:
    from recommender import Profile
    from recommender.evaluation import Evaluation

METRICS = {"muc": "MUC", "b_cubed": "B³", "ceaf_e": "CEAF-e", "lea": "LEA", "blanc": "BLANC"}


@with_profile
def evaluate(
    gold: Annotated[Path, typer.Argument(metavar="GOLD", help="The true chains, of the whole log or a part of it.")],
    predicted: Annotated[Path, typer.Argument(metavar="PREDICTED", help="The linked log.")],
    profile: "Profile",
    as_json: JsonScores = False,
) -> None:
    """Score a linked log against true chains."""
    import recommender

    result = recommender.evaluate(gold, predicted, profile=profile)
    if as_json:
        typer.echo(json.dumps(asdict(result), indent=2))
        return
    out.print(f"{result.records:,} records scored. Scores are in percent.")
    for table in (_links(result), _coreference(result), _tenants(result), _coverage(result)):
        if table.row_count:
            out.print()
            out.print(table)


def _links(result: "Evaluation") -> Table:
    table = _table("Links", "Precision", "Recall", "F1", "True", "Predicted", "Right")
    rows = {"All": result.links}
    if result.open_links != result.links:
        rows["Not known before"] = result.open_links
    for name, score in rows.items():
        counts = (f"{count:,}" for count in (score.true, score.predicted, score.right))
        table.add_row(name, *_percent(score.precision, score.recall, score.f1), *counts)
    return table


def _coreference(result: "Evaluation") -> Table:
    table = _table("Chains", "With singletons: P", "R", "F1", "Without: P", "R", "F1")
    both = (result.with_singletons, result.without_singletons)
    for field, name in METRICS.items():
        scores = (getattr(scores, field) for scores in both)
        table.add_row(name, *(cell for each in scores for cell in _percent(each.precision, each.recall, each.f1)))
    table.add_row("CoNLL", *(cell for scores in both for cell in ("", "", *_percent(scores.conll))))
    return table


def _tenants(result: "Evaluation") -> Table:
    table = _table("Tenant", "Records", "Link F1", "Not known before", "CoNLL", "No singletons")
    if len(result.tenants) > 1:
        for name, own in result.tenants.items():
            shares = (own.links.f1, own.open_links.f1, own.with_singletons.conll, own.without_singletons.conll)
            table.add_row(name, f"{own.records:,}", *_percent(*shares))
    return table


def _coverage(result: "Evaluation") -> Table:
    table = _table("Confidence from", "Proposals", "Precision", "Coverage")
    for point in result.by_confidence:
        table.add_row(f"{point.threshold:.2f}", f"{point.proposals:,}", *_percent(point.precision, point.coverage))
    return table


def _table(subject: str, *figures: str) -> Table:
    return Table(subject, *(Column(title, justify="right") for title in figures), box=None, pad_edge=False)


def _percent(*shares: float) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]
