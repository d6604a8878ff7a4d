"""One line of the doctor's answer."""

from dataclasses import dataclass
from typing import Literal

State = Literal["ok", "warning", "error"]
"""With a warning, the everyday commands work. With an error, some of them fail."""


@dataclass(frozen=True)
class Check:
    name: str
    detail: str
    state: State = "ok"
    remedy: str = ""
