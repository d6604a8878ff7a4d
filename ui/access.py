"""Who may use a served store, and through which view of it. Of a credential's secret only the hash is kept."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from recommender import ForbiddenError, InputError, NotFoundError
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


_NOBODY = ""


@dataclass(frozen=True)
class Caller:
    store: "Store"
    """The view that keeps to the caller's limits."""
    by: str
    """What the caller's decisions are signed with."""
    voter: str = field(default="", repr=False)
    """Tells the caller's "helped" from another's. It is the secret, which the store never holds."""


class Authenticator:
    """Reads the credentials on every call, so that a change counts at once on a running server."""

    def __init__(self, store: "Store", *, record_names: bool = False) -> None:
        self.store, self.record_names = store, record_names
        self._required = False
        self._logins: dict[str, str] = {}
        """The app knows a session by its name alone, so this has the hash that each name logged in with."""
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
                return Caller(self._limited(credential), self.signature(credential.name), secret)
        return None

    def check(self, name: str, secret: str) -> bool:
        """Return whether a login to the app succeeds. A name's new secret waits until its old sessions are ended."""
        credential = self._credentials().get(name)
        if credential is None or not credential.fits(secret):
            return False
        if self._logins.get(name, _NOBODY) == _NOBODY:
            self._logins[name] = credential.sha256
        return self._logins[name] == credential.sha256

    def view(self, name: str | None) -> "Store":
        """Return the store as the user who logged in by this name may see it now."""
        credential = self._credentials().get(name or "")
        if not self._required:
            return self.store
        if credential is None or self._logins.setdefault(credential.name, credential.sha256) != credential.sha256:
            raise ForbiddenError("This login is not valid any more. Log in again, or ask for a new credential.")
        return self._limited(credential)

    def end_sessions(self, sessions: MutableMapping[str, str]) -> None:
        """Delete the logins of removed and replaced credentials from `sessions`, the app's map of token to name."""
        current = {name: credential.sha256 for name, credential in self._credentials().items()}
        ended = {name for name, sha256 in list(self._logins.items()) if current.get(name) != sha256}
        for token, name in list(sessions.items()):
            if name in ended:
                sessions.pop(token, None)
        self._logins.update(dict.fromkeys(ended, _NOBODY))

    def signature(self, name: str | None) -> str:
        """Return the `by` of this credential's decisions: its name if names are recorded, or else nothing."""
        return name if name and self.record_names else ""

    def _credentials(self) -> dict[str, Credential]:
        credentials = read_credentials(self.store.folder)
        if credentials is not None:
            self._required = True
        return credentials or {}

    def _limited(self, credential: Credential) -> "Store":
        return self.store.limited_to(credential.tenants, read_only=credential.read_only)
