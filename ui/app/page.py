"""The page with its header and five tabs, on a server that has only those of Gradio's routes that it needs."""

import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import gradio as gr
from fastapi import FastAPI
from gradio.routes import App
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.routing import Mount
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ui.access import Authenticator
from ui.app import transfers
from ui.app.backfill import BackfillTab
from ui.app.context import BROWSER_COOKIE, RequestContext
from ui.app.quality import QualityTab
from ui.app.review import ReviewTab
from ui.app.search import SearchTab
from ui.app.sessions import Sessions
from ui.app.timeline import TimelineTab
from ui.app.wiring import STATIC, Updates, Wiring, panel, theme
from ui.translation import LANGUAGES

PAGES = 500
"""The state of so many pages is kept. Gradio would keep 10,000, closed ones too, with all that each has shown."""


def build(authenticator: Authenticator, sessions: Sessions, models: Sequence[Path]) -> gr.Blocks:
    """Build the page. It holds nothing of the store, since every user is sent the same."""
    with gr.Blocks(title="Solution Recommender", analytics_enabled=False, fill_width=True) as blocks:
        wiring, header = Wiring(blocks, authenticator), panel("header")

        def tab(name: str) -> gr.Tab:
            return wiring.label(gr.Tab(id=name, elem_id=f"{name}-tab"), label=f"tabs.{name}")

        with gr.Tabs(elem_id="tabs") as tabs:
            with tab("search") as search:
                SearchTab(wiring, search)
            with tab("backfill") as backfill:
                BackfillTab(wiring, backfill, sessions, models)
            with tab("review") as review:
                ReviewTab(wiring, review, sessions)
            with tab("timeline") as timeline:
                TimelineTab(wiring, timeline)
            with tab("quality") as quality:
                QualityTab(wiring, quality)

        def heading(context: RequestContext) -> Updates:
            tenants = context.store.info().tenants
            page = context.render(
                "header",
                name=context.owner[0],
                languages=LANGUAGES,
                records=sum(tenant.problems + tenant.solutions + tenant.information for tenant in tenants),
                latest=max((tenant.latest for tenant in tenants), default=None),
            )
            return {header: page}

        def arrive(context: RequestContext) -> Updates:
            if context.owner[1]:
                sessions.of(context.owner, context.page)
            return wiring.translate(context)

        def leave(request: gr.Request) -> None:
            sessions.leave(request.session_hash or "")

        wiring.on([blocks.load], arrive, [], wiring.labelled)
        wiring.on([blocks.load, tabs.select], heading, [], [header])
        blocks.unload(leave)
    blocks.state_session_capacity = PAGES
    return blocks


LOGIN_COOKIE = "recommender-login"
SCRIPTS = ("page.js", "network.js")
OPEN = re.compile(
    r"/(|config|login|logout|theme\.css|favicon\.ico|manifest\.json|pwa_icon|(assets|static|svelte|backfill)/.+"
    r"|gradio_api/(info|app_id|queue/(join|data)|heartbeat/\w+))/?"
)
"""Gradio's other routes take uploads, serve its cache and fetch addresses for anyone who is logged in."""
POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; object-src 'none'; frame-ancestors 'self'"
)
"""The browser itself refuses whatever would come from elsewhere. Gradio needs inline scripts and `eval`."""


def mount(api: FastAPI, authenticator: Authenticator, models: Sequence[str | os.PathLike[str]] = ()) -> None:
    """Serve the app at `/`. A back-fill may use the store's own model and the folders in `models`."""
    # Gradio would work out the statistics of its monitoring page, which is off, after every event.
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(10**9))
    sessions = Sessions()
    gr.mount_gradio_app(
        api,
        build(authenticator, sessions, [Path(model).resolve() for model in models]),
        "/",
        auth=authenticator.check if authenticator.required else None,
        theme=theme(),
        css_paths=sorted(STATIC.glob("*.css")),
        head="".join(f"<script>{(STATIC / name).read_text(encoding='utf-8')}</script>" for name in SCRIPTS),
        favicon_path=str(STATIC.with_name("templates") / "icon.svg"),
        app_kwargs={"lifespan": sessions.kept_tidy},
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        show_error=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
    )
    app = cast(App, cast(Mount, api.routes[-1]).app)
    app.include_router(transfers.routes(app, authenticator, sessions))
    app.add_middleware(RouteAllowlist)


class RouteAllowlist:
    """Turns away what the app does not use, and gives each browser the secret that its uploads are kept under."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path = scope["path"].removeprefix(scope.get("root_path", "")) or "/"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start" and path == "/":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"], headers["Cache-Control"] = POLICY, "no-store"
                if BROWSER_COOKIE not in HTTPConnection(scope).cookies:
                    cookie = f"{BROWSER_COOKIE}={secrets.token_urlsafe()}; HttpOnly; SameSite=Lax"
                    headers.append("Set-Cookie", cookie)
            if message["type"] == "http.response.start" and (action := path.strip("/")) in ("login", "logout"):
                # What the page kept for one login is not for the next, and nor are the uploads.
                headers = MutableHeaders(scope=message)
                headers.append("Set-Cookie", f"{LOGIN_COOKIE}={secrets.token_hex(8)}; SameSite=Lax")
                if action == "logout":
                    headers.append("Set-Cookie", f"{BROWSER_COOKIE}=; Max-Age=0; HttpOnly; SameSite=Lax")
            await send(message)

        answer = self.app if OPEN.fullmatch(path) else PlainTextResponse("Not found.", 404)
        return await answer(scope, receive, send_with_headers)
