"""Stands before Gradio: the login, the cookies, and the list of those of Gradio's routes that the app needs."""

import re
import secrets
from urllib.parse import parse_qs

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ui.access import Authenticator, CredentialsError, LoginRefusedError, Provider
from ui.app.context import BROWSER_COOKIE, LOGIN_COOKIE, STATIC, TEMPLATES, words_for
from ui.app.sessions import Sessions
from ui.translation import LANGUAGES

OPEN = re.compile(r"/(favicon\.ico|manifest\.json|pwa_icon|theme\.css|(assets|static|svelte)/.+)")
BEHIND_LOGIN = re.compile(r"/(|config|gradio_api/(info|app_id|run/predict))/?")
"""Gradio's other routes take uploads, serve its cache and fetch addresses for anyone."""
POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; object-src 'none'; frame-ancestors 'self'; form-action 'self'"
)
"""The browser itself refuses whatever would come from elsewhere. Gradio needs inline scripts and `eval`."""
REFUSALS = ("unreachable", "failed", "no_group")


class Login:
    def __init__(self, app: ASGIApp, authenticator: Authenticator, sessions: Sessions) -> None:
        self.app, self.authenticator, self.sessions = app, authenticator, sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        path = scope["path"].removeprefix(scope.get("root_path", "")) or "/"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start" and path in ("/", "/login"):
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"], headers["Cache-Control"] = POLICY, "no-store"
                if BROWSER_COOKIE not in request.cookies:
                    headers.append("Set-Cookie", _cookie(request, BROWSER_COOKIE, secrets.token_urlsafe()))
            await send(message)

        try:
            answer = await self._answer(request, path)
        except CredentialsError:
            answer = PlainTextResponse(words_for(request.cookies, request.headers)("app.unavailable"), 503)
        except HTTPException as error:
            answer = PlainTextResponse(error.detail, error.status_code)
        return await answer(scope, receive, send_with_headers)

    async def _answer(self, request: Request, path: str) -> ASGIApp:
        token = request.cookies.get(LOGIN_COOKIE, "")
        if OPEN.fullmatch(path):
            return self.app
        if (request.method, path) == ("POST", "/login"):
            form = {
                name: values[0].strip() for name, values in parse_qs((await request.body()).decode("latin-1")).items()
            }
            if new := self.authenticator.log_in(form.get("username", ""), form.get("password", "")):
                return _to_the_app(request, new)
            return self._form(request, "refused")
        if path in ("/login/start", "/login/callback") and (provider := self.authenticator.provider):
            return await run_in_threadpool(self._through, provider, request, path)
        if path == "/logout":
            self.authenticator.log_out(token)
            self.sessions.end(request.cookies.get(BROWSER_COOKIE, ""))
            return _to_the_app(request, "")
        if path == "/login":
            return RedirectResponse("./")
        if not BEHIND_LOGIN.fullmatch(path):
            return PlainTextResponse("Not found.", 404)
        if self.authenticator.logged_in(token):
            return self.app
        return self._form(request) if path == "/" else PlainTextResponse("Log in first.", 401)

    def _through(self, provider: Provider, request: Request, path: str) -> Response:
        """Send a browser to the OpenID provider, or let it in when it comes back."""
        if not (browser := request.cookies.get(BROWSER_COOKIE)):
            return RedirectResponse("../")
        try:
            if path == "/login/start":
                return RedirectResponse(provider.begin(str(request.base_url), browser))
            return _to_the_app(request, self.authenticator.keep(provider.finish(request.query_params, browser)), "../")
        except LoginRefusedError as refused:
            return RedirectResponse(f"../?refused={refused}", 303)

    def _form(self, request: Request, refused: str = "") -> Response:
        refused = refused or (cause if (cause := request.query_params.get("refused", "")) in REFUSALS else "")
        page = TEMPLATES.get_template("login.html").render(
            t=words_for(request.cookies, request.headers),
            style=(STATIC / "base.css").read_text(encoding="utf-8"),
            languages=LANGUAGES,
            refused=refused,
            company=self.authenticator.provider is not None,
        )
        return HTMLResponse(page, 401 if refused else 200)


def _to_the_app(request: Request, token: str, root: str = "./") -> Response:
    return RedirectResponse(root, 303, {"Set-Cookie": _cookie(request, LOGIN_COOKIE, token)})


def _cookie(request: Request, name: str, value: str) -> str:
    return f"{name}={value}; Path=/; HttpOnly; SameSite=Lax" + "; Secure" * (request.url.scheme == "https")
