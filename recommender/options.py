"""The defaults of linking, and the checks on what a caller gives in their place."""

import re
from datetime import timedelta
from typing import Literal, get_args

from index import defaults
from recommender.errors import InputError

Rerank = Literal["auto", "always", "never"]
Architecture = Literal["pr-cdlm"]
Context = Literal["none", "simple", "advanced"]

ENCODER, CROSS_ENCODER = defaults.ENCODER, defaults.CROSS_ENCODER
WINDOW = "14d"
"""A sixth of real solutions come later than three days, and very few later than two weeks."""
THRESHOLD = 0.4
"""F1 is highest when a link needs about half the probability that F1 itself reaches."""
MAX_MINUTES = 30.0

_HOURS = {"h": 1, "d": 24, "w": 168}


def window_hours(window: str | timedelta) -> float:
    if isinstance(window, timedelta):
        hours = window / timedelta(hours=1)
    elif match := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([hdw])\s*", str(window).lower()):
        hours = float(match[1]) * _HOURS[match[2]]
    else:
        raise InputError(f"The window {window!r} is no duration. Give hours, days or weeks: 72h, 14d, 4w.")
    if not 1 <= hours <= 24 * 3660:
        raise InputError(f"The window {str(window)!r} is out of range. Give from an hour to ten years, such as 14d.")
    return hours


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold {threshold} is no probability. Give a number from 0 to 1, such as 0.9.")


def check_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(f"The {name} {value!r} is unknown. Choose from {', '.join(get_args(choices))}.")
