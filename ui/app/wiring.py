"""Connects Gradio's components to our handlers, languages and colours."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr
from gradio.blocks import Block
from gradio.events import Dependency

from recommender import InputError, ModelError
from ui.access import Authenticator
from ui.app.context import RequestContext, toast, words_for
from ui.app.sessions import TICK_SECONDS, Job
from ui.translation import LANGUAGES, translator_for

logger = logging.getLogger(__name__)

STATIC = Path(__file__).with_name("static")

_COLOURS = {
    "--page": ["body_background_fill"],
    "--paper": ["background_fill_primary", "input_background_fill", "button_secondary_background_fill"],
    "--wash": ["background_fill_secondary", "button_secondary_background_fill_hover"],
    "--ink": ["body_text_color", "button_secondary_text_color", "button_secondary_text_color_hover"],
    "--faint": ["body_text_color_subdued", "block_title_text_color", "input_placeholder_color"],
    "--line": ["border_color_primary"],
    "--edge": ["input_border_color", "button_secondary_border_color"],
    "--on-accent": ["button_primary_text_color", "button_primary_text_color_hover"],
    "--accent": [
        "button_primary_background_fill",
        "button_primary_background_fill_hover",
        "button_primary_border_color",
        "input_border_color_focus",
        "slider_color",
    ],
}


def theme() -> gr.themes.Base:
    """Return the app's theme. It uses the system's fonts, since Gradio's themes would fetch theirs."""
    colours = {
        name + mode: f"var({colour})" for colour, names in _COLOURS.items() for name in names for mode in ("", "_dark")
    }
    return gr.themes.Base(
        primary_hue="blue",
        neutral_hue="slate",
        radius_size="md",
        font=["system-ui", "Segoe UI", "Roboto", "Helvetica", "Arial", "sans-serif"],
        font_mono=["ui-monospace", "Consolas", "monospace"],
    ).set(
        **colours,
        block_background_fill="transparent",
        block_background_fill_dark="transparent",
        block_border_width="0px",
        block_padding="0px",
        block_title_text_size="13px",
        input_border_width="1px",
        button_border_width="1px",
        button_large_text_size="14px",
        layout_gap="12px",
        form_gap_width="12px",
    )


B = TypeVar("B", bound=Block)

Updates = dict[Any, Any]
"""New values by component. The others stay as they are."""
Handler = Callable[..., Updates]
Trigger = Callable[..., Dependency]

PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}
"""No handler is an API, and none waits for another user's."""


def panel(name: str) -> gr.HTML:
    """Return a region that a template fills. Its `data-action` elements call the handlers of `Wiring.actions`."""
    script = (STATIC / "panel.js").read_text(encoding="utf-8")
    return gr.HTML(elem_id=name, elem_classes="panel", js_on_load=script, apply_default_css=False)


@dataclass(frozen=True)
class Wiring:
    blocks: gr.Blocks
    authenticator: Authenticator
    _labels: dict[Block, dict[str, str]] = field(default_factory=dict)

    def label(self, component: B, **keys: str) -> B:
        """Set a component's properties to the phrases of these keys, and register them for translation."""
        self._labels[component] = keys
        for name, key in keys.items():
            setattr(component, name, translator_for(LANGUAGES[0])(key))
        return component

    def translate(self, context: RequestContext) -> Updates:
        return {
            component: gr.update() | {name: context.words(key) for name, key in keys.items()}
            for component, keys in self._labels.items()
        }

    @property
    def labelled(self) -> list[Block]:
        return list(self._labels)

    def on(
        self, triggers: Sequence[Trigger], handler: Handler, inputs: Sequence[Any], outputs: Sequence[Any]
    ) -> Dependency:
        """Call `handler(context, *inputs)` on each trigger. Of the events that come meanwhile, the last one follows."""

        def handle(request: gr.Request, *values: Any) -> Any:
            return self._answer(request, lambda context: handler(context, *values))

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
        """Call `handlers[action](context, data, *inputs)` with the element's `data-` attributes and its form's fields.

        A click that comes meanwhile is dropped, so that no answer is given to a question that nobody has seen.
        If `patient`, every one is sent, and the handlers must take turns.
        """

        def handle(request: gr.Request, event: gr.EventData, *values: Any) -> Any:
            return self._answer(request, lambda context: handlers[event.action](context, event.data, *values))

        return source.submit(
            handle, inputs, outputs, trigger_mode="multiple" if patient else "once", **_options(outputs)
        )

    def watch(
        self,
        events: Sequence[Dependency],
        bar: gr.HTML,
        find: Callable[[RequestContext], Job | None],
        show: Handler,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
    ) -> None:
        """Follow the user's running job in `bar` after each of the events, and `show` its outcome."""
        ended = gr.State(0.0)

        async def follow(request: gr.Request) -> AsyncIterator[Updates]:
            context = await asyncio.to_thread(RequestContext.of, self.authenticator, request)
            job = find(context)
            while job and job.running:
                yield {bar: context.render("progress", job=job)}
                await asyncio.sleep(TICK_SECONDS)
            yield {bar: ""} | ({ended: time.time()} if job and job.is_news_to(context.page) else {})

        def cancel(context: RequestContext, _: dict[str, str]) -> Updates:
            if job := find(context):
                job.cancel()
            return {}

        for event in events:
            event.then(follow, None, [bar, ended], trigger_mode="always_last", **PRIVATE)
        self.on([ended.change], show, inputs, outputs)
        self.actions(bar, {"cancel": cancel}, [], [bar])

    def _answer(self, request: gr.Request, handler: Callable[[RequestContext], Updates]) -> Any:
        try:
            return handler(RequestContext.of(self.authenticator, request)) or gr.skip()
        except (InputError, ModelError) as error:
            message: str = error.message
        except Exception:
            logger.exception("The app could not answer.")
            message = ""
        t = words_for(dict(request.cookies), dict(request.headers))
        toast(t.say(message) or t("app.failed"), t("app.refused"))
        return gr.skip()


def _options(outputs: Sequence[Any]) -> dict[str, Any]:
    """Return a listener's options: panels fade while they wait, and Gradio does not check the values.

    The store checks them, since a restart forgets the choices of a page.
    """
    panels = [output for output in outputs if isinstance(output, gr.HTML)]
    fading = {"show_progress": "minimal", "show_progress_on": panels} if panels else {}
    return PRIVATE | fading | {"preprocess": False}
