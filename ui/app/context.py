"""What a page is given and what it returns: who is asking at which address, and the templates that answer."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, urlencode

import jinja2
import pandas as pd

from recommender import ForbiddenError, InputError, ModelError, StorageError, Store
from recommender.casebook import Casebook
from ui.access import Authenticator, Caller, CredentialsError
from ui.app.jobs import Job
from ui.app.sessions import Session, Sessions
from ui.translation import Translator, preferred

logger = logging.getLogger(__name__)

BROWSER_COOKIE, LOGIN_COOKIE, LANGUAGE_COOKIE = "recommender-browser", "recommender-login", "recommender-language"
STATIC = Path(__file__).with_name("static")
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
PAGE_NAMES = ("board", "search", "timeline", "review", "decisions", "backfill", "quality", "case")
"""The first is shown where the address names none."""
ROWS = 15


@dataclass(frozen=True)
class RequestContext:
    """The caller of one request. A credential that is withdrawn or narrowed thus counts from the next click."""

    caller: Caller
    words: Translator
    sessions: Sessions
    session: Session
    page: str
    params: Mapping[str, str]
    """Those of the address, which is `#page?name=value`."""
    query: str
    """What was searched for. It is no part of the address, which a browser's history would keep."""
    arrived: bool
    """Whether the address has just been opened."""
    models: Sequence[Path]

    @classmethod
    def of(
        cls,
        cookies: Mapping[str, str],
        headers: Mapping[str, str],
        authenticator: Authenticator,
        sessions: Sessions,
        asked: Mapping[str, Any],
        models: Sequence[Path] = (),
    ) -> Self:
        cookies = dict(cookies)
        if not (caller := authenticator.logged_in(cookies.get(LOGIN_COOKIE, ""))):
            raise ForbiddenError("This login is not valid any more. Log in again, or ask for a new credential.")
        page, _, params = asked.get("address", "").partition("?")
        return cls(
            caller,
            words_for(cookies, dict(headers)),
            sessions,
            sessions.of(caller.name, cookies.get(BROWSER_COOKIE, "")),
            page if page in PAGE_NAMES else PAGE_NAMES[0],
            dict(parse_qsl(params, keep_blank_values=True)),
            asked.get("query", "").strip(),
            asked.get("kind") == "open",
            models,
        )

    @property
    def store(self) -> Store:
        return self.caller.store

    @property
    def casebook(self) -> Casebook:
        return Casebook.of(self.store)

    @cached_property
    def tenants(self) -> list[str]:
        return self.casebook.tenant_names()

    @property
    def site(self) -> str | None:
        """The tenant that the filter has chosen. One that this login does not see counts as none."""
        return site if (site := self.params.get("site")) and site in self.tenants else None

    def link(self, page: str = "", /, **params: object) -> str:
        """Return the address of another page with this site, or of this page with these parameters changed."""
        kept = {"site": self.site} if page else dict(self.params)
        given = {name: value for name, value in (kept | params).items() if value is not None}
        return f"#{page or self.page}?{urlencode(given)}".removesuffix("?")

    def number(self, name: str) -> int:
        """Return a parameter that counts something. Whatever else was typed into the address is 0."""
        value = self.params.get(name, "")
        return int(value[:9]) if value.isascii() and value.isdigit() else 0

    def paged(self, table: pd.DataFrame, name: str = "page", size: int = ROWS) -> "Rows":
        """Return the part of a table that a parameter asks for. Beyond its end that is the last, as it may shrink."""
        number = max(0, min(self.number(name), math.ceil(len(table) / size) - 1))
        return Rows(table.iloc[number * size : (number + 1) * size], name, number, number * size, len(table))

    def render(self, template: str, **values: object) -> str:
        """Render a template as HTML in which every value is escaped."""
        known = {"context": self, "t": self.words, "link": self.link, "in_words": in_words}
        known |= {"sites": len(self.tenants) > 1, "may_write": not self.caller.writing.store.read_only}
        return TEMPLATES.get_template(f"{template}.html").render(known | values)


@dataclass(frozen=True)
class Rows:
    """A part of a long table."""

    frame: pd.DataFrame
    name: str
    """Of the parameter that chooses it."""
    number: int
    first: int
    total: int

    def __iter__(self) -> Any:
        return iter(self.frame.astype(object).where(self.frame.notna(), None).to_dict("records"))

    @property
    def last(self) -> int:
        return self.first + len(self.frame)


@dataclass(frozen=True)
class Plot:
    """One of Gradio's plots. The table's columns are x, y and, if there is a third, the colour."""

    kind: Literal["bars", "line"]
    title: str
    table: pd.DataFrame
    options: Mapping[str, Any]


@dataclass(frozen=True)
class View:
    """A page from top to bottom."""

    main: str
    plot: Plot | None = None
    rest: str = ""
    filters: Mapping[str, str] = field(default_factory=dict)
    """The key of the label of each filter that it has."""


@dataclass(frozen=True)
class Notice:
    """What came of a click."""

    text: str
    kind: Literal["good", "warn", "bad"] = "good"
    undo: str = ""
    """The id of the decision or mark that it made."""


Action = Callable[[RequestContext, dict[str, Any]], Notice | None]
"""Is given the `data-` attributes of the element that was used, and the fields of its `form`."""


@dataclass(frozen=True)
class Page:
    show: Callable[[RequestContext], View]
    job: Callable[[RequestContext], Job | None] = lambda _: None
    """Returns the long work whose progress the page shows."""


def words_for(cookies: Mapping[str, str], headers: Mapping[str, str]) -> Translator:
    return preferred(cookies.get(LANGUAGE_COOKIE, ""), headers.get("accept-language", ""))


def in_words(t: Translator, error: Exception) -> str:
    """Return what a user is told of an error. What only the operator can mend goes to the log."""
    if isinstance(error, StorageError | ModelError | CredentialsError):
        logger.warning(error.message)
        return t("app.unavailable")
    return t.say(error.message) if isinstance(error, InputError) else t("app.failed")
