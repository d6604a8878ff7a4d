"""The words for what a solution does and for where a problem stands. Importing them costs nothing."""

from typing import Literal, get_args

Role = Literal["checked", "temporary", "waiting", "repair", "confirmation", "routine"]
ROLES: tuple[Role, ...] = get_args(Role)
State = Literal["open", "stopgap", "waiting", "fixed"]
STATES: tuple[State, ...] = get_args(State)
OutcomeKind = Literal["held", "came_back", "too_recent", "stopgap", "unresolved", "no_repair"]
OUTCOMES: tuple[OutcomeKind, ...] = get_args(OutcomeKind)
