"""Connects Gradio's events to handlers that take a `Visit`, and its labels to the visitor's language."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import gradio as gr
from gradio.blocks import Block
from gradio.events import Dependency

from recommender import InputError, ModelError
from ui.access import Gate
from ui.app.jobs import TICK, Job
from ui.app.look import STATIC
from ui.app.visit import Visit, toast, words_for
from ui.words import LANGUAGES, words_of

logger = logging.getLogger(__name__)

B = TypeVar("B", bound=Block)

Updates = dict[Any, Any]
"""New values by component. The others stay as they are."""
Handler = Callable[..., Updates]
Trigger = Callable[..., Dependency]

PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}
"""No handler is an API, and none waits for another visitor's."""


def panel(name: str) -> gr.HTML:
    """A region that a template fills. Its elements with a `data-action` call the handlers of `Wiring.actions`."""
    script = (STATIC / "panel.js").read_text(encoding="utf-8")
    return gr.HTML(elem_id=name, elem_classes="panel", js_on_load=script, apply_default_css=False)


@dataclass(frozen=True)
class Wiring:
    blocks: gr.Blocks
    gate: Gate
    _labels: dict[Block, dict[str, str]] = field(default_factory=dict)

    def label(self, component: B, **keys: str) -> B:
        """Let these properties of a component be the phrases of these keys."""
        self._labels[component] = keys
        for name, key in keys.items():
            setattr(component, name, words_of(LANGUAGES[0])(key))
        return component

    def translate(self, visit: Visit) -> Updates:
        return {
            component: gr.update() | {name: visit.words(key) for name, key in keys.items()}
            for component, keys in self._labels.items()
        }

    @property
    def labelled(self) -> list[Block]:
        return list(self._labels)

    def on(
        self, triggers: Sequence[Trigger], handler: Handler, inputs: Sequence[Any], outputs: Sequence[Any]
    ) -> Dependency:
        """Call `handler(visit, *inputs)`. Of the events that come meanwhile, the last one follows."""

        def handle(request: gr.Request, *values: Any) -> Any:
            return self._answer(request, lambda visit: handler(visit, *values))

        listen = triggers[0] if len(triggers) == 1 else partial(gr.on, triggers)  # `gr.on` takes no `then`.
        return listen(handle, inputs, outputs, trigger_mode="always_last", **_options(outputs))

    def actions(
        self,
        source: gr.HTML,
        handlers: Mapping[str, Handler],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        patient: bool = False,
    ) -> Dependency:
        """Call `handlers[action](visit, data, *inputs)` with the element's `data-` attributes and its form's fields.

        A click that comes meanwhile is dropped, so that no answer is given to a question that nobody has seen.
        If `patient`, every one is sent, and the handlers must take turns.
        """

        def handle(request: gr.Request, event: gr.EventData, *values: Any) -> Any:
            return self._answer(request, lambda visit: handlers[event.action](visit, event.data, *values))

        return source.submit(
            handle, inputs, outputs, trigger_mode="multiple" if patient else "once", **_options(outputs)
        )

    def watch(
        self,
        events: Sequence[Dependency],
        bar: gr.HTML,
        find: Callable[[Visit], Job | None],
        show: Handler,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
    ) -> None:
        """After each of the events, follow the visitor's job in `bar` if one runs, and `show` its outcome."""
        ended = gr.State(0.0)

        async def follow(request: gr.Request) -> AsyncIterator[Updates]:
            visit = await asyncio.to_thread(Visit.of, self.gate, request)
            job = find(visit)
            while job and job.running:
                yield {bar: visit.render("progress", job=job)}
                await asyncio.sleep(TICK)
            yield {bar: ""} | ({ended: time.time()} if job and job.is_news_to(visit.page) else {})

        def cancel(visit: Visit, _: dict[str, str]) -> Updates:
            if job := find(visit):
                job.cancel()
            return {}

        for event in events:
            event.then(follow, None, [bar, ended], trigger_mode="always_last", **PRIVATE)
        self.on([ended.change], show, inputs, outputs)
        self.actions(bar, {"cancel": cancel}, [], [bar])

    def _answer(self, request: gr.Request, handler: Callable[[Visit], Updates]) -> Any:
        try:
            return handler(Visit.of(self.gate, request)) or gr.skip()
        except (InputError, ModelError) as error:
            message = str(error)
        except Exception:
            logger.exception("The app could not answer.")
            message = ""
        t = words_for(dict(request.cookies), dict(request.headers))
        toast(message or t("app.failed"), t("app.refused"))
        return gr.skip()


def _options(outputs: Sequence[Any]) -> dict[str, Any]:
    """Panels fade while they wait. The store checks the values, since a restart forgets the choices of a page."""
    panels = [output for output in outputs if isinstance(output, gr.HTML)]
    fading = {"show_progress": "minimal", "show_progress_on": panels} if panels else {}
    return PRIVATE | fading | {"preprocess": False}
