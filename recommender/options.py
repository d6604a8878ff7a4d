"""The defaults of linking, and the checks on what a caller gives in their place."""

import math
import re
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Literal, get_args

from index import devices, models, threads
from index.messages import Message
from recommender.errors import InputError
from rerank.models.architectures import ArchitectureName as ArchitectureName
from rerank.models.architectures import Context as Context

Rerank = Literal["auto", "always", "never"]

Device = devices.Device
chosen, prefer, cores = devices.chosen, devices.prefer, threads.cores
ENCODER, SBERT, CROSS_ENCODER = models.ENCODER, models.SBERT, models.CROSS_ENCODER
WINDOW = "365d"
"""A part may take months to come, and a repair may wait for the yearly shutdown."""
STUDY_WINDOW = "14d"
"""The published models read every pair in a window, so theirs has to be short."""
THRESHOLD = 0.4
"""F1 is highest when a link needs about half the probability that F1 itself reaches."""
MAX_MINUTES = 30.0
MIN_TRAINING_LINKS = 50

_HOURS = {"h": 1, "d": 24, "w": 168, "y": 8766}
_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([hdwy])\s*", re.IGNORECASE)

Moment = str | date | datetime
"""A date, a time, either in ISO form, or so long before now: 90d, 2y."""


def window_hours(window: str | timedelta) -> float:
    if isinstance(window, timedelta):
        hours = window / timedelta(hours=1)
    elif match := _DURATION.fullmatch(str(window)):
        hours = float(match[1]) * _HOURS[match[2].lower()]
    else:
        raise InputError(
            "The window {window!r} is no duration. Give hours, days or weeks: 72h, 14d, 4w.", window=window
        )
    if not 1 <= hours <= 24 * 3660:
        raise InputError(
            "The window {window!r} is out of range. Give from an hour to ten years, such as 14d.", window=str(window)
        )
    return hours


def moment(given: Moment) -> datetime:
    """Parse a `Moment` to a time without a zone, as records have it. One with a zone is converted to UTC."""
    try:
        if match := _DURATION.fullmatch(str(given)):
            return datetime.now().replace(microsecond=0) - timedelta(hours=float(match[1]) * _HOURS[match[2].lower()])
        time = datetime.fromisoformat(str(given).strip())
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError):
        raise InputError(
            "{given!r} is no time. Give a date such as 2024-05-03, or an age such as 90d.", given=str(given)
        ) from None


def period(since: Moment | None, until: Moment | None) -> tuple[datetime | None, datetime | None]:
    """Return the first and last time of a period. A date as `until` means the end of that day."""
    first, last = (None if given is None else moment(given) for given in (since, until))
    if last is not None and str(until).strip() == last.date().isoformat():
        last = last.replace(hour=23, minute=59, second=59)
    if first and last and first > last:
        raise InputError("The time since {first} and until {last} is empty. Swap the two.", first=first, last=last)
    return first, last


def check_threshold(threshold: float) -> None:
    if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise InputError(
            "The threshold {threshold!r} is no probability. Give a number from 0 to 1, such as 0.9.",
            threshold=threshold,
        )


def check_limits(max_minutes: float, seed: int) -> None:
    if not 0 < max_minutes < math.inf or not 0 <= seed < 2**32:
        wrong = (
            Message("seed {seed}", seed=seed)
            if 0 < max_minutes < math.inf
            else Message("time limit {minutes}", minutes=max_minutes)
        )
        raise InputError("The {wrong} is out of range. Give a positive number, such as 30.", wrong=wrong)


def check_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(
            "The {name} {value!r} is unknown. Choose from {choices}.",
            name=name,
            value=value,
            choices=list(get_args(choices)),
        )
