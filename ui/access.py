"""Who may use a served store, and through which view of it. Of a credential's secret only the hash is kept."""

import hashlib
import json
import re
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from recommender import InputError, NotFoundError
from recommender.folders import patiently, replacing
from recommender.store.ledger import Ledger

if TYPE_CHECKING:
    from recommender import Store

CREDENTIALS_FILE = "credentials.json"
SECRET_BYTES = 20
"""Too many to guess, so a fast hash is enough and logins need no rate limit."""

_NAME = re.compile(r"\w[\w.@-]{0,63}")


class CredentialsError(InputError):
    """The file cannot be used, so nobody is let in."""


@dataclass(frozen=True)
class Credential:
    name: str
    sha256: str
    tenants: tuple[str, ...] | None
    """`None` stands for all, those that come later included."""
    read_only: bool
    added: str

    def fits(self, secret: str) -> bool:
        return secrets.compare_digest(self.sha256, _digest(secret))


def read_credentials(folder: Path) -> dict[str, Credential] | None:
    """Return the credentials by name, or `None` if the store never had one. With all removed, nobody gets in."""
    path, ledger = folder / CREDENTIALS_FILE, Ledger.of(folder)
    try:
        listed = map(_parsed, json.loads(patiently(path.read_bytes))["credentials"])
        return {each.name: each for each in listed if not ledger.revokes(each.sha256)}
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CredentialsError(
            "Cannot read {path}: {cause}. Run as the user who owns it.", path=path, cause=error.strerror
        ) from None
    except (ValueError, KeyError, TypeError):
        raise CredentialsError(
            "{path} is damaged. Restore it, or delete it and add the credentials again.", path=path
        ) from None


def add_credential(folder: Path, name: str, tenants: Iterable[str] | None = None, *, read_only: bool = False) -> str:
    """Add a credential and return its secret, which cannot be looked up later."""
    if not _NAME.fullmatch(name):
        raise InputError(
            "{name!r} cannot name a credential. Use up to 64 letters, digits and . _ - @ in one word.", name=name
        )
    secret, limit = secrets.token_hex(SECRET_BYTES), None if tenants is None else tuple(sorted(set(tenants)))
    with _changing(folder) as credentials:
        if name in credentials:
            raise InputError(
                "There is a credential {name!r} already. Remove it first, or choose another name.", name=name
            )
        credentials[name] = Credential(name, _digest(secret), limit, read_only, date.today().isoformat())
    return secret


def remove_credential(folder: Path, name: str) -> int:
    """Remove a credential and return how many are left. A restored backup does not bring it back."""
    with _changing(folder) as credentials:
        if (removed := credentials.pop(name, None)) is None:
            raise NotFoundError(
                "There is no credential {name!r}. `recommender credentials list` shows the names.", name=name
            )
        Ledger.of(folder).revoke(removed.sha256)
    return len(credentials)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _parsed(entry: dict) -> Credential:
    """Parse a credential strictly, since a slip in a hand-edited file must not widen what it may do."""
    name, sha256, tenants, read_only = (entry[key] for key in ("name", "sha256", "tenants", "read_only"))
    if not (_NAME.fullmatch(name) and re.fullmatch("[0-9a-f]{64}", sha256) and isinstance(read_only, bool)):
        raise ValueError
    if tenants is not None and not (isinstance(tenants, list) and all(isinstance(each, str) for each in tenants)):
        raise ValueError
    return Credential(name, sha256, None if tenants is None else tuple(tenants), read_only, str(entry["added"]))


@contextmanager
def _changing(folder: Path) -> Iterator[dict[str, Credential]]:
    from filelock import FileLock

    with FileLock(folder / ".credentials.lock"):
        credentials = read_credentials(folder) or {}
        yield credentials
        content = json.dumps({"credentials": [asdict(each) for each in credentials.values()]}, indent=1)
        with replacing(folder / CREDENTIALS_FILE) as draft:
            draft.touch(0o600)
            draft.write_text(content, encoding="utf-8")


KEPT_LOGINS = 10_000


@dataclass(frozen=True)
class Caller:
    store: "Store"
    """The view that keeps to the caller's limits."""
    by: str
    """What the caller's decisions are signed with."""
    voter: str = field(default="", repr=False)
    """Tells the caller's "helped" from another's. It is the secret, which the store never holds."""
    name: str = ""
    """Of the credential or the person."""
    writable: "Store | None" = None
    """For one who may write to fewer tenants than they read, the view of those. `store` is then read-only."""

    @property
    def writing(self) -> "Caller":
        return replace(self, store=self.writable or self.store)


@dataclass(frozen=True)
class Grant:
    """What an OpenID provider's groups allow a person or a program. `None` stands for all tenants."""

    name: str
    subject: str
    reads: frozenset[str] | None
    writes: frozenset[str] | None
    until: float


class LoginRefusedError(Exception):
    """Its argument names the cause in the catalogue of phrases."""


class Provider(Protocol):
    def begin(self, address: str, browser: str) -> str: ...

    def finish(self, answer: Mapping[str, str], browser: str) -> Grant: ...

    def bearer(self, token: str) -> Grant | None: ...


class Authenticator:
    """Reads the credentials on every call, so that a change counts at once on a running server."""

    def __init__(self, store: "Store", *, record_names: bool = False, provider: Provider | None = None) -> None:
        self.store, self.record_names, self.provider = store, record_names, provider
        self._required = provider is not None
        self._logins: dict[str, Credential | Grant] = {}
        """The app's logins by their tokens. A restart ends them."""
        self._credentials()

    @property
    def required(self) -> bool:
        """Whether callers need a credential. Once true it stays so, even if the file is deleted."""
        if not self._required:
            self._credentials()
        return self._required

    def admit(self, name: str | None, secret: str | None) -> Caller | None:
        """Return the caller of one request, or `None` if it is not let in. A secret needs no name."""
        credentials = self._credentials()
        if not self._required:
            return Caller(self.store, "")
        for credential in credentials.values():
            if secret and credential.fits(secret) and name in (None, credential.name):
                return Caller(self._limited(credential), self._signature(credential), secret, credential.name)
        grant = self.provider.bearer(secret) if self.provider and secret and name is None else None
        return self._granted(grant) if grant else None

    def log_in(self, name: str, secret: str) -> str | None:
        """Return the token of a new login to the app, or `None` if it is refused."""
        credential = self._credentials().get(name)
        if credential is None or not credential.fits(secret):
            return None
        return self.keep(credential)

    def keep(self, login: Credential | Grant) -> str:
        """Return the token of a login that has been checked."""
        self._logins[token := secrets.token_urlsafe()] = login
        if len(self._logins) > KEPT_LOGINS:
            del self._logins[next(iter(self._logins))]
        return token

    def log_out(self, token: str) -> None:
        self._logins.pop(token, None)

    def logged_in(self, token: str) -> Caller | None:
        """Return who has this token, with the limits that the credential has now, or `None` if it is not valid."""
        credentials, used = self._credentials(), self._logins.get(token)
        if not self._required:
            return Caller(self.store, "")
        if isinstance(used, Grant):
            return self._granted(used) if time.time() < used.until else None
        if used and (credential := credentials.get(used.name)) and credential.sha256 == used.sha256:
            return Caller(self._limited(credential), self._signature(credential), name=credential.name)
        return None

    def _granted(self, grant: Grant) -> Caller:
        reading = self.store.limited_to(grant.reads, read_only=grant.writes != grant.reads)
        in_part = grant.writes and grant.writes != grant.reads
        writable = self.store.limited_to(grant.writes) if in_part else None
        return Caller(reading, self._signature(grant), f"openid {grant.subject}", grant.name, writable)

    def _signature(self, credential: Credential | Grant) -> str:
        return credential.name if self.record_names else ""

    def _credentials(self) -> dict[str, Credential]:
        credentials = read_credentials(self.store.folder)
        if credentials is not None:
            self._required = True
        return credentials or {}

    def _limited(self, credential: Credential) -> "Store":
        return self.store.limited_to(credential.tenants, read_only=credential.read_only)
