"""What CorefNet reads, and which of its parts it has. Importing this costs nothing."""

from dataclasses import dataclass
from typing import NamedTuple

REACH = 10
"""Words on either side of the trigger."""


class Arguments(NamedTuple):
    """The words that fill each semantic role."""

    agent: str = ""
    patient: str = ""
    place: str = ""
    time: str = ""


@dataclass(frozen=True)
class Event:
    words: tuple[str, ...]
    trigger: int
    """Its position among the words."""
    arguments: Arguments

    @property
    def window(self) -> list[str]:
        """The trigger in the middle, and blanks where the words end."""
        return [*[""] * REACH, *self.words, *[""] * (REACH + 1)][self.trigger : self.trigger + 2 * REACH + 1]


@dataclass(frozen=True)
class Switches:
    """The ablations of the paper's table 3."""

    residual: bool = True
    attention: bool = True
    roles: bool = True
