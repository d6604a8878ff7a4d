"""The one file that describes an installation."""

import re
import tomllib
from collections.abc import Mapping
from datetime import time, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, ValidationError, field_validator

from recommender import InputError
from recommender.sync.settings import Duration, Place, Secret, Section, SyncSettings


def _clock(given: object) -> time:
    if not re.fullmatch(r"\d\d?:\d\d(:00)?", str(given)):
        raise ValueError('Give a time of day, such as "05:45"')
    return time.fromisoformat(str(given).zfill(5))


Clock = Annotated[time, BeforeValidator(_clock)]


class Server(Section):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65_535)] = 8000
    certificate: Place | None = None
    key: Place | None = None
    sync_every: Annotated[Duration, Field(ge=timedelta(seconds=1))] = timedelta(minutes=5)
    record_names: bool = False
    metrics: bool = False


class Daily(Section):
    folder: Place
    at: Clock = time(2)
    """On the server's clock. A day that was missed is made up for at once."""
    keep: Duration = timedelta(days=14)


class Reports(Daily):
    at: Clock = time(5, 45)
    language: Literal["en", "de"] = "en"


class Group(Section):
    tenants: tuple[str, ...] | Literal["all"]
    write: bool = False


class Login(Section):
    issuer: str
    client_id: str
    client_secret: Secret
    address: str = ""
    """The app's, as browsers know it. Behind a proxy, a request may not show it."""
    audience: str = ""
    """Of the API's tokens. By default it is `client_id`."""
    scope: str = "openid profile"
    groups_claim: str = "groups"
    groups: dict[str, Group]
    session: Duration = timedelta(hours=12)

    @field_validator("issuer")
    @classmethod
    def _is_encrypted(cls, issuer: str) -> str:
        parts = urlsplit(issuer)
        if parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1")):
            raise ValueError("Give an address that starts with https://")
        return issuer


class Settings(SyncSettings):
    server: Server = Server()
    report: Reports | None = None
    backup: Daily | None = None
    login: Login | None = None


def load_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(path.read_text("utf-8-sig")), context=path.resolve().parent)
    except OSError as error:
        raise InputError("Cannot read {path}: {cause}. Check the path.", path=path, cause=error.strerror) from None
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, each['loc'])) or 'settings'}: {_cause(each)}." for each in error.errors()]
        raise InputError("A setting in {where:or} is wrong: {cause}", where=[path], cause=" ".join(faults)) from None
    except ValueError as error:
        raise InputError("{path} is no TOML file in UTF-8: {cause}. Correct that.", path=path, cause=error) from None


def _cause(fault: Mapping[str, Any]) -> str:
    return (
        "There is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    )
