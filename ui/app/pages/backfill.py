"""The page that leads from a plant's files to their links, and into the store."""

from collections.abc import Callable
from functools import partial, wraps
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import recommender
from recommender import InputError, options
from recommender.linking.result import worded
from recommender.store.results import Ingested, Run
from ui.app import drafts
from ui.app.context import Action, Plot, RequestContext, View
from ui.app.drafts import Draft, parse_threshold
from ui.app.jobs import Job, Progress
from ui.translation import Translator

MAIN_FIELDS = ("datetime", "type", "text", "funcloc", "record_id", "chain_id", "tenant_id")
"""The others are folded away unless a file has them."""
WINDOWS = ("72h", "7d", "14d", "30d", "90d", "365d")
ENCODINGS = ("utf-8", "cp1252", "utf-16", "cp850", "mac-roman", "cp1250", "cp1251")
BINS = 10
COLOURS = ("#3b7dc8", "#a9b4c2")


def show(context: RequestContext) -> View:
    with context.session.turn:
        draft = context.session.draft
        if draft.linking and draft.linking.result:
            return _result(context, draft, draft.linking)
        draft.read()
        page = context.render(
            "backfill_setup",
            draft=draft,
            models={name: context.words("backfill.own_model") if name == "*" else name for name in _models(context)},
            main_fields=MAIN_FIELDS,
            encodings=dict(zip(ENCODINGS, ENCODINGS, strict=True)),
            windows={window: context.words.duration(options.window_hours(window)) for window in WINDOWS},
            window=draft.settings.get("window", options.WINDOW),
            megabytes=drafts.MAX_MEGABYTES,
            most_files=drafts.MAX_FILES,
        )
        return View(page)


def _result(context: RequestContext, draft: Draft, run: Job) -> View:
    """Render all that depends on the threshold, from figures that are worked out once."""
    t, linking, threshold = context.words, run.result, draft.threshold
    candidates, outlook = (
        draft.worded.setdefault(t.language, worded(linking, t)).candidates,
        linking.outlook.loc[threshold],
    )
    below, table = len(candidates) - int(outlook["linked"]), context.params.get("table", "linked")
    shown = candidates[below - int(outlook["review"]) : below][::-1] if table == "review" else candidates[below:]
    values = {"draft": draft, "run": run.id, "outlook": outlook}
    return View(
        context.render("backfill_result", **values, known=linking.counts["known"]),
        _histogram(t, candidates["confidence"], threshold),
        context.render(
            "backfill_links", **values, table="review" if table == "review" else "linked", rows=context.paged(shown)
        ),
    )


def _histogram(t: Translator, confidences: pd.Series, threshold: float) -> Plot:
    edges = np.arange(BINS + 1) / BINS
    labels = [f"{100 * low:.0f}–{100 * high:.0f}" for low, high in pairwise(edges)]
    sides = {t("backfill.linked"): confidences >= threshold, t("backfill.below"): confidences < threshold}
    bars = [
        (label, count, side)
        for side, chosen in sides.items()
        for label, count in zip(labels, np.histogram(confidences[chosen], edges)[0], strict=True)
    ]
    table = pd.DataFrame(bars, columns=[t("backfill.confidence_axis"), t("timeline.solutions"), " "])
    options = {"sort": labels, "color_map": dict(zip(sides, COLOURS, strict=True)), "x_label_angle": -45}
    return Plot("bars", t("backfill.histogram"), table, options)


def job(context: RequestContext) -> Job | None:
    return context.session.draft.job


def _on_draft(change: Callable[[RequestContext, Draft, dict[str, Any]], None]) -> Action:
    """Let an action wait for its turn on the draft, since a user can click faster than a file is read."""

    @wraps(change)
    def action(context: RequestContext, data: dict[str, Any]) -> None:
        with context.session.turn:
            change(context, context.session.draft, data)

    return action


@_on_draft
def uploaded(context: RequestContext, draft: Draft, data: dict[str, Any]) -> None:
    """Show what went wrong with an upload or a download, which the browser has made by itself."""
    if data["error"]:
        raise InputError("{error}", error=data["error"])


@_on_draft
def set_option(context: RequestContext, draft: Draft, data: dict[str, Any]) -> None:
    draft.set(data["name"], data["value"], table=data.get("table"), field=data.get("field"))


@_on_draft
def remove(context: RequestContext, draft: Draft, data: dict[str, Any]) -> None:
    draft.remove(data["name"])


@_on_draft
def back(context: RequestContext, draft: Draft, data: dict[str, Any]) -> None:
    draft.reopen()


@_on_draft
def clear(context: RequestContext, draft: Draft, data: dict[str, Any]) -> None:
    context.session.clear()


@_on_draft
def run(context: RequestContext, draft: Draft, data: dict[str, Any]) -> None:
    if draft.job and draft.job.running:
        return
    draft.reopen()
    draft.read()
    if not draft.usable:
        raise InputError("These files have been deleted. Drop them in again.")
    link = partial(
        recommender.link,
        draft.usable,
        model=_models(context).get(draft.settings.get("model", "")),
        window=draft.settings.get("window", options.WINDOW),
        split=draft.settings.get("split", False),
        profile=draft.profile(draft.usable),
    )
    draft.linking = Job("linking", lambda progress: link(progress=progress))
    context.sessions.make_room()


@_on_draft
def set_threshold(context: RequestContext, draft: Draft, data: dict[str, Any]) -> None:
    draft.threshold = parse_threshold(data["value"])


@_on_draft
def add(context: RequestContext, draft: Draft, data: dict[str, Any]) -> None:
    """Count what the files would add to the store and change there. Once that is `confirmed`, add and link them."""
    draft.result(data["run"])
    store, split = context.store, draft.settings.get("split", False)
    ingest = partial(store.ingest, draft.usable, split=split, profile=draft.profile(draft.usable))

    def work(progress: Progress) -> tuple[Ingested, Run | None]:
        if "confirmed" in data:
            return ingest(progress=progress), store.link(progress=progress)
        return ingest(dry_run=True, progress=progress), None

    if not (draft.adding and draft.adding.running):
        draft.adding = None if "declined" in data else Job("adding", work)


def _models(context: RequestContext) -> dict[str, Path]:
    """Return the model folders by their names on the page. A user's choice is looked up here, never a path."""
    own = {"*": model} if (model := context.store.model) else {}
    distinct = len({model.name for model in context.models}) == len(context.models)
    return own | {model.name if distinct else str(model): model for model in context.models}


ACTIONS: dict[str, Action] = {
    each.__name__: each for each in (uploaded, set_option, remove, back, clear, run, set_threshold, add)
}
