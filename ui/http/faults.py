"""Turns what went wrong into a status and one readable sentence."""

import json
import logging
import traceback
from collections.abc import Mapping
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from recommender import BusyError, ForbiddenError, InputError, ModelError, NotFoundError, StorageError
from ui.credentials import CredentialsError

logger = logging.getLogger(__name__)

RETRY_SECONDS = 5
"""About what ingesting and linking a shift takes."""
LISTED_FAULTS = 5
LONGEST_DETAIL = 2_000
"""Characters. A message may quote what it was sent."""


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """Written as ASCII, since what it quotes need not be valid Unicode."""
    return Response(json.dumps({"detail": detail[:LONGEST_DETAIL]}), status, headers, "application/json")


def explain(error: Exception) -> Response:
    match error:
        case HTTPException():
            return refusal(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            faults = [_in_words(fault) for fault in error.errors()]
            more = f" And {len(faults) - LISTED_FAULTS:,} more." if len(faults) > LISTED_FAULTS else ""
            return refusal(422, " ".join(faults[:LISTED_FAULTS]) + more)
        case CredentialsError() | ModelError():
            logger.warning("%s", error)
            return refusal(503, "The server cannot load its credentials or its model. Its operator can see why.")
        case StorageError():
            logger.warning("%s", error)
            return refusal(503, "The store cannot be read or written, and is as it was. Its operator can see why.")
        case BusyError():
            return refusal(409, str(error), {"Retry-After": str(RETRY_SECONDS)})
        case NotFoundError():
            return refusal(404, str(error))
        case ForbiddenError():
            return refusal(403, str(error))
        case InputError():
            return refusal(422, str(error))
    # Without the error's own text, which may quote the query.
    logger.error(
        "A request failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return refusal(500, "The server failed on this request. Its operator can see where.")


def _in_words(fault: Mapping[str, Any]) -> str:
    steps = fault["loc"][1:]
    if fault["type"] == "json_invalid":
        return f"The body is not JSON at character {steps[0]}: {fault['ctx']['error']}."
    if not steps:
        return "The body must be a JSON object, sent with Content-Type: application/json."
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
    if fault["type"] == "extra_forbidden":
        return f"{field}: There is no such field; /api/v1/openapi.json lists them."
    return f"{field}: {fault['msg'].removeprefix('Value error, ').replace(' after validation', '')}."
