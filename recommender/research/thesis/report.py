"""The study as one HTML page that needs nothing else."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from recommender.research.thesis.corpus import TEST
from recommender.research.thesis.grid import OURS, Setup, ThesisSettings, Variant

VARIANT_TITLES = {"with-overlap": "With funcloc overlap", "without-overlap": "Without funcloc overlap"}


@dataclass(frozen=True)
class Entrant:
    """One model's results on test."""

    title: str
    ours: bool
    chosen: dict[Any, Any]
    """The row of the linkage and threshold that dev chose."""
    linkages: dict[Any, dict]
    """The row of each linkage at its own tuned threshold."""
    ablations: dict[Any, dict]
    curve: list[list[float]]
    """Recall and precision at each threshold that links anything."""


def render(
    table: pd.DataFrame,
    sizes: dict[Variant, pd.DataFrame],
    settings: ThesisSettings,
    files: list[str],
    notes: list[str],
) -> str:
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"percent": lambda share: f"{100 * share:.1f}", "whole": lambda count: f"{count:,.0f}"}
    variants = [
        (VARIANT_TITLES[variant], counts.to_dict("index"), entrants(table[table["variant"] == variant]))
        for variant, counts in sizes.items()
    ]
    template = pages.from_string((resources.files(__package__) / "report.html").read_text(encoding="utf-8"))
    base = Path(settings.base).resolve().name if Path(settings.base).is_dir() else settings.base
    return template.render(variants=variants, settings=settings, base=base, files=files, notes=notes)


def entrants(table: pd.DataFrame) -> list[Entrant]:
    """Return the test results of each model of one variant, in the order of the grid."""
    found = []
    for _, rows in table[table["part"] == TEST].groupby(["architecture", "context"], sort=False):
        whole = rows[rows["ablation"] == "none"]
        chosen = whole[whole["chosen"]].to_dict("records")[0]
        swept = whole[(whole["linkage"] == chosen["linkage"]) & (whole["link_precision"] > 0)]
        entrant = Entrant(
            Setup(chosen["architecture"], context=chosen["context"]).title,
            chosen["architecture"] == OURS,
            chosen,
            linkages=whole[whole["tuned"]].set_index("linkage").to_dict("index"),
            ablations=rows[rows["chosen"] & (rows["ablation"] != "none")].set_index("ablation").to_dict("index"),
            curve=swept[["link_recall", "link_precision"]].to_numpy().tolist(),
        )
        found.append(entrant)
    return found
