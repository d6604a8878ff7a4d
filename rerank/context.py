"""Which neighbouring entries of its shift a scorer reads a record with."""

from typing import Literal

Context = Literal["none", "simple", "advanced"]
