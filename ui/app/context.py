"""The context of a request: who is asking, and the templates through which everything reaches their page."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import gradio as gr
import jinja2
from markupsafe import escape

from recommender import Store
from recommender.store.timelines import Timelines
from ui.access import Authenticator
from ui.translation import Translator, preferred

BROWSER_COOKIE, LANGUAGE_COOKIE = "recommender-browser", "recommender-language"

Owner = tuple[str, str]
"""A credential's name and a browser's secret. Several people may share the first, or use the second in turn."""

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def owner_of(name: str | None, cookies: Mapping[str, str]) -> Owner:
    return name or "", cookies.get(BROWSER_COOKIE, "")


def words_for(cookies: Mapping[str, str], headers: Mapping[str, str]) -> Translator:
    return preferred(cookies.get(LANGUAGE_COOKIE, ""), headers.get("accept-language", ""))


@dataclass(frozen=True)
class RequestContext:
    """The caller of one event. A credential that is withdrawn or narrowed thus counts from the next click."""

    store: Store
    words: Translator
    signature: str
    owner: Owner
    page: str

    @classmethod
    def of(cls, authenticator: Authenticator, request: gr.Request) -> Self:
        name, cookies = request.username, dict(request.cookies)
        words = words_for(cookies, dict(request.headers))
        return cls(
            authenticator.view(name),
            words,
            authenticator.signature(name),
            owner_of(name, cookies),
            request.session_hash or "",
        )

    @property
    def timelines(self) -> Timelines:
        return Timelines(self.store._access)

    @cached_property
    def tenants(self) -> list[str]:
        return self.timelines.tenant_names()

    def render(self, template: str, **values: object) -> str:
        """Render a template as HTML in which every value is escaped."""
        page = TEMPLATES.get_template(f"{template}.html")
        return page.render(t=self.words, may_write=not self.store.read_only, sites=len(self.tenants) > 1, **values)


def toast(message: str, title: str) -> None:
    """Show a warning toast. The message is escaped, since Gradio takes it for HTML."""
    gr.Warning(str(escape(message)), title=title)
