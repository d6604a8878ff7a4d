"""The Back-fill tab: from a plant's files to their links."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

import recommender
from recommender import options
from recommender.logs.profile import load_profile
from recommender.store.results import Ingested, Run
from ui import charts
from ui.app import transfers
from ui.app.context import RequestContext
from ui.app.controls import Page
from ui.app.sessions import Draft, Job, Progress, Sessions
from ui.app.wiring import Handler, Updates, Wiring, panel

MAIN_FIELDS = ("datetime", "type", "text", "funcloc", "record_id", "chain_id", "tenant_id")
"""The others are folded away unless a file has them."""
READING = ("date_order", "tenant", "skip_bad_rows")
WINDOWS = ("72h", "7d", "14d", "30d", "90d", "365d")
BINS = 20


class BackfillTab:
    def __init__(self, wiring: Wiring, tab: gr.Tab, sessions: Sessions, models: Sequence[Path]) -> None:
        self.sessions, self.models = sessions, models
        self.setup, self.progress = panel("backfill-setup"), panel("backfill-progress")
        self.threshold = gr.Slider(0, 1, options.THRESHOLD, step=0.01, visible=False, buttons=[], elem_id="threshold")
        wiring.label(self.threshold, label="backfill.threshold")
        self.result = panel("backfill-result")

        inputs, outputs = [self.threshold], [self.setup, self.threshold, self.result]
        setting_up = {"read": self.read, "map": self.map, "set": self.set, "remove": self.remove, "run": self.run,
                      "back": self.back, "clear": self.clear, "add": self.add}  # fmt: skip
        show, actions = self._in_turn(self.show), {name: self._in_turn(each) for name, each in setting_up.items()}
        events = [
            wiring.on([tab.select], show, inputs, outputs),
            wiring.actions(self.setup, actions, inputs, outputs, patient=True),
        ]
        wiring.watch(events, self.progress, lambda context: self._draft(context).job, show, inputs, outputs)
        wiring.on([self.threshold.change], self.links, inputs, [self.result])
        wiring.actions(self.result, {"page": self.page, "complain": self.complain}, inputs, [self.result])

    def read(self, context: RequestContext, data: dict[str, str], threshold: float) -> Updates:
        """Preview the files again after an upload, which the browser has made by itself."""
        self._draft(context).preview = None
        return self.show(context, threshold, refusal=data["error"])

    def map(self, context: RequestContext, data: dict[str, str], threshold: float) -> Updates:
        draft = self._editable(context)
        for table in draft.preview.tables if draft.preview else ():
            if _without_folder(draft, table.name) == data["table"]:
                given = draft.columns.get(table.name, {})
                others = {field: title for field, title in given.items() if not title or title != data["value"]}
                draft.columns[table.name] = others | {data["field"]: data["value"]}
        draft.preview = None
        return self.show(context, threshold)

    def set(self, context: RequestContext, data: dict[str, Any], threshold: float) -> Updates:
        draft = self._editable(context)
        draft.settings[data["name"]] = data["value"]
        draft.preview = None if data["name"] in READING else draft.preview
        return self.show(context, threshold)

    def remove(self, context: RequestContext, data: dict[str, str], threshold: float) -> Updates:
        draft = self._editable(context)
        for file in [file for file in draft.files if file.name == data["name"]]:
            draft.files.remove(file)
            file.unlink()
        draft.preview, draft.columns = None, {}
        return self.show(context, threshold)

    def run(self, context: RequestContext, data: dict[str, Any], threshold: float) -> Updates:
        draft = self._editable(context)
        if not draft.files:
            return self.show(context, threshold, refusal=context.words("backfill.gone"))
        draft.settings |= data["form"]
        link = partial(
            recommender.link,
            list(draft.files),
            model=self._models(context).get(draft.settings.get("model", "")),
            window=draft.settings["window"],
            split=draft.settings["split"],
            profile=_profile(draft),
        )
        draft.linking = Job("linking", lambda progress: link(progress=progress))
        return self.show(context, threshold)

    def add(self, context: RequestContext, data: dict[str, str], threshold: float) -> Updates:
        draft = self._draft(context)

        def add(progress: Progress) -> tuple[Ingested, Run]:
            store, split = context.store, draft.settings.get("split", False)
            added = store.ingest(draft.files, split=split, profile=_profile(draft), progress=progress)
            return added, store.link(progress=progress)

        if draft.job and not draft.job.running:
            draft.adding = Job("adding", add)
        return self.show(context, threshold)

    def back(self, context: RequestContext, data: dict[str, str], threshold: float) -> Updates:
        self._editable(context)
        return self.show(context, threshold)

    def clear(self, context: RequestContext, data: dict[str, str], threshold: float) -> Updates:
        self.sessions.of(context.owner, context.page).clear()
        return self.show(context, threshold)

    def page(self, context: RequestContext, data: dict[str, str], threshold: float) -> Updates:
        return self.links(context, threshold, data["table"], data["page"])

    def complain(self, context: RequestContext, data: dict[str, str], threshold: float) -> Updates:
        """Show the error of a download that failed, by raising it."""
        raise recommender.InputError("{error}", error=data["error"])

    def show(self, context: RequestContext, threshold: float, refusal: str = "") -> Updates:
        draft = self._draft(context)
        if draft.files and not draft.preview:
            draft.preview = recommender.preview(draft.files, profile=_profile(draft))
        linked = bool(draft.linking and draft.linking.state == "done")
        setup = context.render(
            "backfill_done" if linked else "backfill_setup",
            draft=draft,
            refusal=refusal,
            local=partial(_without_folder, draft),
            models=list(self._models(context)),
            main_fields=MAIN_FIELDS,
            windows={window: options.window_hours(window) for window in WINDOWS},
            window=draft.settings.get("window", options.WINDOW),
            megabytes=transfers.MAX_MEGABYTES,
            most_files=transfers.MAX_FILES,
        )
        return {self.setup: setup, self.threshold: gr.update(visible=linked)} | self.links(context, threshold)

    def links(
        self, context: RequestContext, threshold: float | None, table: str = "linked", page: str = "0"
    ) -> Updates:
        """Render all that depends on the threshold, from figures that are worked out once."""
        draft = self._draft(context)
        if not (job := draft.linking) or job.state != "done":
            return {self.result: ""}
        linking, threshold = job.result, round(min(max(threshold or 0, 0), 1), 2)
        candidates, outlook = linking.candidates, linking.outlook.loc[threshold]
        below = len(candidates) - int(outlook["linked"])
        shown = candidates[below:] if table == "linked" else candidates[below - int(outlook["review"]) : below][::-1]
        counts, edges = np.histogram(candidates["confidence"], np.arange(BINS + 1) / BINS)
        result = context.render(
            "backfill_result",
            threshold=threshold,
            outlook=outlook,
            known=linking.counts["known"],
            histogram=charts.Bars.of(counts),
            edges=edges,
            stem=draft.files[0].stem,
            table=table,
            page=Page.of(shown, page),
        )
        return {self.result: result}

    def _in_turn(self, handler: Handler) -> Handler:
        def waiting(context: RequestContext, *values: Any) -> Updates:
            with self.sessions.of(context.owner, context.page).turn:
                return handler(context, *values)

        return waiting

    def _draft(self, context: RequestContext) -> Draft:
        return self.sessions.of(context.owner, context.page).draft

    def _editable(self, context: RequestContext) -> Draft:
        """Return the draft for a change, dropping the result that would be stale. Refuse while its job runs."""
        draft = self._draft(context)
        if draft.job and draft.job.running:
            raise recommender.InputError(context.words("backfill.busy"))
        draft.linking = draft.adding = None
        return draft

    def _models(self, context: RequestContext) -> dict[str, Path]:
        """Return the model folders by their names on the page. A user's choice is looked up here, never a path."""
        own = {context.words("backfill.own_model"): model} if (model := context.store.model) else {}
        distinct = len({model.name for model in self.models}) == len(self.models)
        return own | {model.name if distinct else str(model): model for model in self.models}


def _profile(draft: Draft) -> recommender.Profile:
    files = {name: {"columns": columns} for name, columns in draft.columns.items()}
    reading = {name: draft.settings[name] for name in READING if draft.settings.get(name)}
    return load_profile(None, {"files": files, **reading})


def _without_folder(draft: Draft, message: str) -> str:
    """Strip the upload folder from a message, since the reader gives paths and a user knows only the names."""
    return message.replace(f"{draft.folder}{os.sep}", "")
