"""A chain as a procedure: what each of its solutions does, and which other problems a solution says it closes."""

from typing import Literal, get_args

Role = Literal["checked", "temporary", "repair", "confirmation"]
ROLES: tuple[Role, ...] = get_args(Role)
