"""Uploads and downloads. Gradio's own keep every user's files in one cache, which any of them may read."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from recommender import ForbiddenError, InputError, ModelError
from recommender.linking.result import worded
from ui.access import Authenticator
from ui.app import drafts
from ui.app.context import RequestContext, in_words, words_for
from ui.app.pages.board import morning_report
from ui.app.sessions import Session, Sessions

NAME_BYTES = 150


def routes(authenticator: Authenticator, sessions: Sessions) -> APIRouter:
    """Return the upload and download routes. No URL names a user or a path: each leads to the caller's own files."""
    router = APIRouter(prefix="/files", include_in_schema=False)

    @contextmanager
    def visited(request: Request) -> Iterator[RequestContext]:
        try:
            asked = {"address": f"?{request.url.query}"}
            yield RequestContext.of(request.cookies, request.headers, authenticator, sessions, asked)
        except (InputError, ModelError) as error:
            status = 401 if isinstance(error, ForbiddenError) else 422
            raise HTTPException(status, in_words(words_for(request.cookies, request.headers), error)) from None

    @router.put("/upload")
    async def upload(request: Request, name: str) -> None:
        with visited(request) as context:
            if not context.session.browser:
                raise InputError("This browser keeps no cookies. Allow them for this site and reload the page.")
            draft, limits = context.session.draft, {"megabytes": drafts.MAX_MEGABYTES, "files": drafts.MAX_FILES}
            path = draft.place() / _plain(name)
            others = [file for file in draft.files if file != path]
            room = drafts.MAX_MEGABYTES * 10**6 - sum(file.stat().st_size for file in others)
            too_much = HTTPException(413, context.words("backfill.too_large", name=path.name, **limits))
            if len(others) >= drafts.MAX_FILES:
                raise too_much
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                with (part := Path(folder) / path.name).open("wb") as file:
                    async for chunk in request.stream():
                        if (room := room - len(chunk)) < 0:
                            raise too_much
                        file.write(chunk)
                await run_in_threadpool(_take, context.session, part)

    @router.get("/linked.{form}")
    def linked(request: Request, form: Literal["csv", "xlsx"], run: str, threshold: str) -> FileResponse:
        with visited(request) as context:
            linking = context.session.draft.result(run).with_threshold(drafts.parse_threshold(threshold))
            return _download(f"linked.{form}", worded(linking, context.words).write)

    @router.get("/report.{form}")
    def report(request: Request, form: Literal["html", "xlsx"]) -> FileResponse:
        with visited(request) as context:
            return _download(f"report.{form}", morning_report(context).write)

    return router


def _take(session: Session, upload: Path) -> None:
    with session.turn:
        path = session.draft.place() / upload.name
        session.draft.add(path)
        upload.replace(path)


def _download(name: str, write: Callable[[Path], None]) -> FileResponse:
    folder = Path(tempfile.mkdtemp(prefix="recommender-download-"))
    try:
        write(folder / name)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    tidy = BackgroundTask(shutil.rmtree, folder, ignore_errors=True)
    return FileResponse(folder / name, filename=name, headers={"Cache-Control": "no-store"}, background=tidy)


def _plain(name: str) -> str:
    """Return a file's name as any system can store it, and without any folder."""
    name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1])
    return name.encode(errors="replace")[-NAME_BYTES:].decode(errors="ignore").strip(". ") or "upload"
