"""Uploads and downloads. Gradio's own keep every user's files in one cache, which any of them may read."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import FileResponse
from gradio.routes import App
from starlette.background import BackgroundTask

from recommender import InputError
from ui.access import Authenticator
from ui.app.context import owner_of, words_for
from ui.app.sessions import Draft, Sessions

MAX_MEGABYTES, MAX_FILES = 200, 24
"""Of one back-fill. That is about a million records; a larger log is work for the command line."""
NAME_BYTES = 150


def routes(app: App, authenticator: Authenticator, sessions: Sessions) -> APIRouter:
    """Return the upload and download routes. No URL names a user or a path: each leads to the caller's own files."""
    router = APIRouter(prefix="/backfill", include_in_schema=False)

    async def own_draft(request: Request) -> Draft:
        name = await app.get_current_user(request)
        if authenticator.required and name is None:
            raise HTTPException(401, words_for(request.cookies, request.headers)("app.log_in"))
        try:
            authenticator.view(name)
            return sessions.of(owner_of(name, request.cookies)).draft
        except InputError as error:
            raise HTTPException(403, str(error)) from None

    @router.put("/files")
    async def upload(request: Request, name: str, draft: Annotated[Draft, Depends(own_draft)]) -> None:
        t, path = words_for(request.cookies, request.headers), draft.place() / _plain(name)
        others = [file for file in draft.files if file != path]
        room = MAX_MEGABYTES * 10**6 - sum(file.stat().st_size for file in others)
        too_much = HTTPException(413, t("backfill.too_large", name=path.name, megabytes=MAX_MEGABYTES, files=MAX_FILES))
        if draft.job and draft.job.running:
            raise HTTPException(409, t("backfill.busy"))
        if len(others) >= MAX_FILES:
            raise too_much
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            with (part := Path(folder) / path.name).open("wb") as file:
                async for chunk in request.stream():
                    if (room := room - len(chunk)) < 0:
                        raise too_much
                    file.write(chunk)
            part.replace(path)
        draft.files, draft.preview, draft.linking, draft.adding = [*others, path], None, None, None

    @router.get("/linked.{form}")
    def download(
        request: Request, form: Literal["csv", "xlsx"], threshold: float, draft: Annotated[Draft, Depends(own_draft)]
    ) -> FileResponse:
        if not draft.linking or draft.linking.state != "done":
            raise HTTPException(404, words_for(request.cookies, request.headers)("backfill.gone"))
        path = Path(tempfile.mkdtemp(dir=draft.place())) / f"linked.{form}"
        try:
            draft.linking.result.with_threshold(threshold).write(path)
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        tidy = BackgroundTask(shutil.rmtree, path.parent, ignore_errors=True)
        return FileResponse(path, filename=path.name, headers={"Cache-Control": "no-store"}, background=tidy)

    return router


def _plain(name: str) -> str:
    """Return a file's name as any system can store it, and without any folder."""
    name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1])
    return name.encode(errors="replace")[-NAME_BYTES:].decode(errors="ignore").strip(". ") or "upload"
