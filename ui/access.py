"""Who may use a served store, and through which view of it. The HTTP API and the app both ask here."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from recommender import ForbiddenError
from ui.credentials import Credential, read_credentials

if TYPE_CHECKING:
    from recommender import Store

_NOBODY = ""


@dataclass(frozen=True)
class Caller:
    store: "Store"
    """The view that keeps to the caller's limits."""
    by: str
    """What the caller's decisions are signed with."""
    voter: str = field(default="", repr=False)
    """Tells the caller's "helped" from another's. It is the secret, which the store never holds."""


class Gate:
    """Reads the credentials on every call, so that a change counts at once on a running server."""

    def __init__(self, store: "Store", *, record_names: bool = False) -> None:
        self.store, self.record_names = store, record_names
        self._closed = False
        self._logins: dict[str, str] = {}
        """The app knows a session by its name alone, so this has the hash that each name logged in with."""
        self._credentials()

    @property
    def required(self) -> bool:
        """Whether callers need a credential. Once true it stays so, even if the file is deleted."""
        if not self._closed:
            self._credentials()
        return self._closed

    def admit(self, name: str | None, secret: str | None) -> Caller | None:
        """The caller of one request, or `None` if it is not let in. A secret needs no name."""
        credentials = self._credentials()
        if not self._closed:
            return Caller(self.store, "")
        for credential in credentials.values():
            if secret and credential.fits(secret) and name in (None, credential.name):
                return Caller(self._limited(credential), self.signature(credential.name), secret)
        return None

    def check(self, name: str, secret: str) -> bool:
        """Log in to the app. A name's new secret must wait until the sessions of its old one have been ended."""
        credential = self._credentials().get(name)
        if credential is None or not credential.fits(secret):
            return False
        if self._logins.get(name, _NOBODY) == _NOBODY:
            self._logins[name] = credential.sha256
        return self._logins[name] == credential.sha256

    def view(self, name: str | None) -> "Store":
        """The store as the one who logged in by this name may see it now."""
        credential = self._credentials().get(name or "")
        if not self._closed:
            return self.store
        if credential is None or self._logins.setdefault(credential.name, credential.sha256) != credential.sha256:
            raise ForbiddenError("This login is not valid any more. Log in again, or ask for a new credential.")
        return self._limited(credential)

    def end_sessions(self, sessions: MutableMapping[str, str]) -> None:
        """Take those of removed and replaced credentials out of the app's sessions, which map a token to a name."""
        current = {name: credential.sha256 for name, credential in self._credentials().items()}
        ended = {name for name, sha256 in list(self._logins.items()) if current.get(name) != sha256}
        for token, name in list(sessions.items()):
            if name in ended:
                sessions.pop(token, None)
        self._logins.update(dict.fromkeys(ended, _NOBODY))

    def signature(self, name: str | None) -> str:
        """The `by` of this credential's decisions: nothing, unless names are recorded."""
        return name if name and self.record_names else ""

    def _credentials(self) -> dict[str, Credential]:
        credentials = read_credentials(self.store.folder)
        if credentials is not None:
            self._closed = True
        return credentials or {}

    def _limited(self, credential: Credential) -> "Store":
        return self.store.limited_to(credential.tenants, read_only=credential.read_only)
