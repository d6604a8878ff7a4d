"""The credentials of a store, kept in one file in its folder. Of a secret only the hash is kept."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path

from recommender import InputError, NotFoundError
from recommender.folders import patiently, replacing
from recommender.store.ledger import Ledger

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
    """By name. `None` is a store that never had one; after the last is removed, nobody gets in."""
    path, ledger = folder / CREDENTIALS_FILE, Ledger.of(folder)
    try:
        listed = map(_parsed, json.loads(patiently(path.read_bytes))["credentials"])
        return {each.name: each for each in listed if not ledger.revokes(each.sha256)}
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CredentialsError(f"Cannot read {path}: {error.strerror}. Run as the user who owns it.") from None
    except (ValueError, KeyError, TypeError):
        raise CredentialsError(f"{path} is damaged. Restore it, or delete it and add the credentials again.") from None


def add_credential(folder: Path, name: str, tenants: Iterable[str] | None = None, *, read_only: bool = False) -> str:
    """Returns the secret, which cannot be looked up later."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a credential. Use up to 64 letters, digits and . _ - @ in one word.")
    secret, limit = secrets.token_hex(SECRET_BYTES), None if tenants is None else tuple(sorted(set(tenants)))
    with _changing(folder) as credentials:
        if name in credentials:
            raise InputError(f"There is a credential {name!r} already. Remove it first, or choose another name.")
        credentials[name] = Credential(name, _digest(secret), limit, read_only, date.today().isoformat())
    return secret


def remove_credential(folder: Path, name: str) -> int:
    """Returns how many are left. A restored backup does not bring it back."""
    with _changing(folder) as credentials:
        if (removed := credentials.pop(name, None)) is None:
            raise NotFoundError(f"There is no credential {name!r}. `recommender credentials list` shows the names.")
        Ledger.of(folder).revoke(removed.sha256)
    return len(credentials)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _parsed(entry: dict) -> Credential:
    """Strictly, since a slip in a hand-edited file must not widen what a credential may do."""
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
