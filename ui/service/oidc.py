"""Login through OpenID Connect: the authorization code flow for the app, and signed bearer tokens for the API.

It needs the extra `login`.
"""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet

from ui.access import Grant, LoginRefusedError
from ui.service.settings import Group, Login

logger = logging.getLogger(__name__)

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]
TIMEOUT_SECONDS, LEEWAY_SECONDS = 5, 30
KEYS_SECONDS, RETRY_SECONDS = 3600, 30
"""The provider's keys are fetched again after the first, or for a token with an unknown key after the second."""
ATTEMPT_SECONDS, KEPT_ATTEMPTS = 900, 10_000


@dataclass(frozen=True)
class _Attempt:
    browser: str
    callback: str
    nonce: str
    verifier: str
    started: float


class OpenId:
    def __init__(self, settings: Login) -> None:
        self._settings, self._attempts = settings, dict[str, _Attempt]()
        self._provider: dict[str, Any] = {}
        self._keys, self._fetched = KeySet([]), -math.inf
        self._fetch(0)

    def begin(self, address: str, browser: str) -> str:
        """Return the provider's page for a browser that wants to log in to the app at this address."""
        self._fetch(KEYS_SECONDS if self._provider else 1)
        if not self._provider:
            raise LoginRefusedError("unreachable")
        callback = (self._settings.address or address).rstrip("/") + "/login/callback"
        attempt = _Attempt(browser, callback, secrets.token_urlsafe(), secrets.token_urlsafe(48), time.monotonic())
        with self._client(callback) as client:
            endpoint = self._provider["authorization_endpoint"]
            url, state = client.create_authorization_url(endpoint, code_verifier=attempt.verifier, nonce=attempt.nonce)
        self._attempts[state] = attempt
        if len(self._attempts) > KEPT_ATTEMPTS:
            del self._attempts[next(iter(self._attempts))]
        return url

    def finish(self, answer: Mapping[str, str], browser: str) -> Grant:
        """Return what the person may do whom the provider has sent back, in the browser that began the login."""
        attempt = self._attempts.pop(answer.get("state", ""), None)
        if not attempt or attempt.browser != browser or time.monotonic() - attempt.started > ATTEMPT_SECONDS:
            raise LoginRefusedError("failed")
        try:
            with self._client(attempt.callback) as client:
                asked: dict[str, Any] = {"code": answer["code"], "code_verifier": attempt.verifier}
                token = client.fetch_token(self._provider["token_endpoint"], **asked)["id_token"]
            nonce = {"essential": True, "value": attempt.nonce}
            claims = self._claims(token, self._settings.client_id, self._fetch, nonce=nonce)
        except (OSError, AuthlibBaseError, JoseError, KeyError, ValueError) as error:
            logger.warning("A login failed at the OpenID provider: %s", error)
            raise LoginRefusedError("failed") from None
        if not (grant := self._grant(claims, time.time() + self._settings.session.total_seconds())):
            raise LoginRefusedError("no_group")
        return grant

    def bearer(self, token: str) -> Grant | None:
        """Return what a token allows. The server's event loop asks, so new keys are fetched on the side."""

        def fetch_meanwhile(after: float) -> None:
            if time.monotonic() - self._fetched >= after:
                threading.Thread(target=self._fetch, args=[after], daemon=True).start()

        with suppress(JoseError, KeyError, ValueError):
            claims = self._claims(token, self._settings.audience or self._settings.client_id, fetch_meanwhile)
            return self._grant(claims, claims["exp"])
        return None

    def _claims(self, token: str, audience: str, fetch: Callable[[float], None], **more: Any) -> dict[str, Any]:
        fetch(KEYS_SECONDS if self._provider else RETRY_SECONDS)
        try:
            claims = jwt.decode(token, self._keys, ALGORITHMS).claims
        except InvalidKeyIdError:
            fetch(RETRY_SECONDS)
            claims = jwt.decode(token, self._keys, ALGORITHMS).claims
        needed: dict[str, Any] = {"exp": {"essential": True}, "sub": {"essential": True}}
        needed |= {
            "iss": {"essential": True, "value": self._provider["issuer"]},
            "aud": {"essential": True, "value": audience},
        }
        jwt.JWTClaimsRegistry(leeway=LEEWAY_SECONDS, **needed, **more).validate(claims)
        return claims

    def _grant(self, claims: dict[str, Any], until: float) -> Grant | None:
        named: Any = claims.get(path := self._settings.groups_claim) or _nested(claims, path)
        names = named if isinstance(named, list) else [named]
        if not (groups := [group for name, group in self._settings.groups.items() if name in names]):
            return None
        name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
        return Grant(
            name, str(claims["sub"]), _tenants(groups), _tenants([each for each in groups if each.write]), until
        )

    def _fetch(self, after: float) -> None:
        """Read the provider's description and keys, unless that was tried less than `after` seconds ago."""
        if time.monotonic() - self._fetched < after:
            return
        self._fetched, issuer = time.monotonic(), self._settings.issuer.rstrip("/")
        try:
            provider = _get(f"{issuer}/.well-known/openid-configuration")
            if provider["issuer"].rstrip("/") != issuer:
                raise ValueError(f"it calls itself {provider['issuer']}")
            self._keys, self._provider = KeySet.import_key_set(_get(provider["jwks_uri"])), provider
        except (OSError, JoseError, KeyError, TypeError, ValueError) as error:
            logger.warning("The OpenID provider %s cannot be used (%s). Credentials still work.", issuer, error)

    def _client(self, callback: str) -> OAuth2Session:
        return OAuth2Session(
            self._settings.client_id,
            self._settings.client_secret,
            scope=self._settings.scope,
            redirect_uri=callback,
            code_challenge_method="S256",
            default_timeout=TIMEOUT_SECONDS,
        )


def _get(url: str) -> Any:
    (answer := requests.get(url, timeout=TIMEOUT_SECONDS)).raise_for_status()
    return answer.json()


def _nested(claims: Any, path: str) -> Any:
    for name in path.split("."):
        claims = claims.get(name) if isinstance(claims, dict) else None
    return claims


def _tenants(groups: list[Group]) -> frozenset[str] | None:
    if any(group.tenants == "all" for group in groups):
        return None
    return frozenset(tenant for group in groups for tenant in group.tenants)
