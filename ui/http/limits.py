"""How much a caller may send, and how often. Past a limit, a request is refused before it costs anything."""

import math
import re
import time
from itertools import islice

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

MAX_BODY, MAX_RECORDS_BODY = 2**20, 16 * 2**20
"""Bytes. The second has room for the most records that a request may hold, at 3 kB each."""
MAX_VALUES = 200_000
"""Names, strings and separators in a body. The most records with all their fields have 170,000."""
REQUESTS_PER_SECOND, BURST = 50, 500
"""For each credential, or else each address. Two cores answer 30 searches a second."""
KEPT_CALLERS = 10_000

_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)


class RateLimit:
    """A token bucket for each caller. Only the server's event loop uses it."""

    def __init__(self) -> None:
        self._empty_until: dict[str, float] = {}
        """When each caller's bucket is full again."""

    def check(self, caller: str) -> None:
        now = time.monotonic()
        full = max(self._empty_until.pop(caller, now), now)
        wait = full - now - BURST / REQUESTS_PER_SECOND
        self._empty_until[caller] = full + (wait < 0) / REQUESTS_PER_SECOND
        if len(self._empty_until) > KEPT_CALLERS:
            del self._empty_until[next(iter(self._empty_until))]
        if wait >= 0:
            detail = f"There are more than {REQUESTS_PER_SECOND} requests a second from this caller. Send fewer."
            raise HTTPException(429, detail, {"Retry-After": str(math.floor(wait) + 1)})


def bounded(receive: Receive, headers: Headers, limit: int) -> Receive:
    """Count what arrives, since a body need not declare its length."""
    refusal = HTTPException(413, f"The body is larger than {limit >> 20} MiB. Send it in parts.")
    declared, arrived = headers.get("content-length", "0"), 0

    async def counting() -> Message:
        nonlocal arrived
        if declared.isdecimal() and int(declared[:20]) > limit:
            raise refusal
        message = await receive()
        arrived += len(message.get("body", b""))
        if arrived > limit:
            raise refusal
        return message

    return counting


def check_values(body: bytes) -> None:
    """Parsing takes twenty times the memory of a body of tiny values, so they are counted first."""
    if len(body) > MAX_VALUES and any(islice(_VALUE.finditer(body), MAX_VALUES, None)):
        raise HTTPException(413, f"The body has more than {MAX_VALUES:,} names and values. Send it in parts.")
