"""The app's Gradio components, and the one event that fills them.

It needs neither Gradio's queue nor its state. Both hold a connection open, and a browser allows a server only six.
"""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI
from starlette.middleware import Middleware

from recommender import InputError, ModelError
from ui.access import Authenticator
from ui.app import filters, transfers
from ui.app.context import STATIC, Notice, Plot, RequestContext, View, in_words
from ui.app.login import Login
from ui.app.pages import ACTIONS, MENU, PAGES
from ui.app.sessions import Sessions
from ui.app.theme import theme
from ui.translation import LANGUAGES

logger = logging.getLogger(__name__)

KEPT_PAGES = 500
"""Gradio remembers what it has sent to so many open pages. It would keep 10,000, closed ones too."""

_UNSET: dict[str, Any] = {"sort": None, "color_map": None, "x_lim": None, "y_lim": None, "x_label_angle": 0}
"""Pages share the plots, which would keep the options of the one before."""

Updates = dict[Any, Any]
"""New values by component. The others stay as they are."""


class Components:
    """Every page's components. They hold nothing of the store, since every user is sent the same."""

    def __init__(self) -> None:
        self.header = _panel("header", js_on_load="recommender.connect(trigger)")
        self.notice = _panel("notice")
        with gr.Row(elem_id="search-box", visible=False) as self.search_box:
            keyboard = gr.InputHTMLAttributes(enterkeyhint="search", autocorrect="off", spellcheck=False)
            self.query = gr.Textbox(container=False, max_lines=1, scale=9, elem_id="query", html_attributes=keyboard)
            self.go = gr.Button(variant="primary", scale=0, min_width=96, elem_id="go")
        with gr.Row(elem_classes="filters"):
            self.filters = {name: _dropdown(name) for name in filters.NAMES}
        self.progress, self.main = _panel("progress"), _panel("main")
        self.plots = {
            "bars": gr.BarPlot(visible="hidden", height=280, buttons=[], elem_classes="chart"),
            "line": gr.LinePlot(visible="hidden", height=280, buttons=[], elem_classes="chart"),
        }
        self.rest = _panel("rest")
        self.receipt = gr.Number(visible=False, precision=0)

    def frame(self, context: RequestContext, view: View, *, with_query: bool) -> Updates:
        """Return what surrounds a page, and so changes only with the address."""
        t, tenants = context.words, context.store.info().tenants
        header = context.render(
            "header",
            menu=MENU,
            languages=LANGUAGES,
            records=sum(tenant.problems + tenant.solutions + tenant.information for tenant in tenants),
            latest=max((tenant.latest for tenant in tenants), default=None),
        )
        query = gr.update(label=t("search.box"), placeholder=t("search.placeholder"))
        return {
            self.header: header,
            self.search_box: gr.update(visible=context.page == "search"),
            self.query: query | ({"value": context.query} if with_query else {}),
            self.go: t("search.go"),
        } | {dropdown: filters.filled(context, name, view.filters) for name, dropdown in self.filters.items()}

    def page(self, view: View) -> Updates:
        plots: Updates = {each: gr.update(visible="hidden") for each in self.plots.values()}
        if view.plot:
            plots[self.plots[view.plot.kind]] = _drawn(view.plot)
        return {self.main: view.main, self.rest: view.rest, **plots}

    @property
    def all(self) -> list[Any]:
        panels = [self.header, self.notice, self.progress, self.main, self.rest, self.receipt]
        return [*panels, self.search_box, self.query, self.go, *self.filters.values(), *self.plots.values()]


def _panel(name: str, js_on_load: str | None = None) -> gr.HTML:
    return gr.HTML(elem_id=name, elem_classes="panel", js_on_load=js_on_load, apply_default_css=False)


def _dropdown(name: str) -> gr.Dropdown:
    typed = name == "funcloc"
    return gr.Dropdown(elem_id=name, visible=False, min_width=140, filterable=typed, allow_custom_value=typed)


def _drawn(plot: Plot) -> gr.BarPlot | gr.LinePlot:
    x, y, *color = plot.table.columns
    kind = gr.BarPlot if plot.kind == "bars" else gr.LinePlot
    options = _UNSET | dict(plot.options)
    return kind(plot.table, x, y, color=next(iter(color), None), title=plot.title, visible=True, **options)


def answer(components: Components, context: RequestContext, asked: dict[str, Any]) -> Updates:
    """Do what the browser asks, if anything, and draw its page. `static/page.js` has the other side."""
    page, notice = PAGES[context.page], None
    if asked["kind"] == "refresh" and (job := page.job(context)) and job.running:
        return {components.progress: context.render("progress", job=job)}
    if asked["kind"] == "action":
        try:
            notice = ACTIONS[asked["action"]](replace(context, caller=context.caller.writing), asked["data"])
        except Exception as error:
            notice = _refusal(context, error)
    # Asked before the page is drawn: a job that ends meanwhile is then looked at once more.
    progress = context.render("progress", job=job) if (job := page.job(context)) and job.running else ""
    try:
        view = page.show(context)
    except Exception as error:
        view = View(context.render("notice", notice=_refusal(context, error), fixed=False))
    updates = components.page(view) | {components.progress: progress}
    if asked["kind"] != "refresh":
        updates[components.notice] = context.render("notice", notice=notice, fixed=True) if notice else ""
    if context.arrived:
        updates |= components.frame(context, view, with_query=asked.get("fill", False))
    return updates


def _refusal(context: RequestContext, error: Exception) -> Notice:
    if not isinstance(error, InputError | ModelError):
        logger.exception("The app could not answer.")
    return Notice(in_words(context.words, error), "bad")


def build(authenticator: Authenticator, sessions: Sessions, models: Sequence[Path]) -> gr.Blocks:
    with gr.Blocks(title="Solution Recommender", analytics_enabled=False, fill_width=True) as blocks:
        components = Components()

        def handle(request: gr.Request, event: gr.EventData) -> Updates:
            asked = event.asked
            context = RequestContext.of(request.cookies, request.headers, authenticator, sessions, asked, models)
            return answer(components, context, asked) | {components.receipt: asked["number"]}

        sent = components.header.submit(
            handle, None, components.all, queue=False, show_progress="hidden", api_visibility="private"
        )
        sent.success(None, components.receipt, js="(receipt) => recommender.answered(receipt)")
        sent.failure(None, js="() => void recommender.failed()")
        blocks.load(None, js="() => recommender.start()")
        gr.on([components.query.submit, components.go.click], None, components.query, js="recommender.search")
        for name, dropdown in components.filters.items():
            dropdown.input(None, dropdown, js=f"(value) => recommender.choose({name!r}, value)")
    blocks.state_session_capacity = KEPT_PAGES
    return blocks


def mount(api: FastAPI, authenticator: Authenticator, models: Sequence[str | os.PathLike[str]] = ()) -> None:
    """Serve the app at `/`. A back-fill may use the store's own model and the folders in `models`."""
    sessions = Sessions()
    api.include_router(transfers.routes(authenticator, sessions))
    gr.mount_gradio_app(
        api,
        build(authenticator, sessions, [Path(model).resolve() for model in models]),
        "/",
        theme=theme(),
        css_paths=sorted(STATIC.glob("*.css")),
        head=f"<script>{(STATIC / 'page.js').read_text(encoding='utf-8')}</script>",
        favicon_path=str(STATIC.with_name("templates") / "icon.svg"),
        app_kwargs={"lifespan": sessions.kept_tidy, "middleware": [Middleware(Login, authenticator, sessions)]},
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        show_error=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
    )
