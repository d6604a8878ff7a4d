"""The errors that a caller can mend. Each message gives the cause and the remedy."""

from collections.abc import Iterable

from index.errors import ModelError
from index.messages import MendableError, Message, Setting, Wording

__all__ = [
    "BusyError",
    "ConflictError",
    "ForbiddenError",
    "InputError",
    "Message",
    "ModelError",
    "NoRecordsError",
    "NotFoundError",
    "Setting",
    "StorageError",
    "Wording",
]


LISTED_CHOICES = 12


def choose_from(names: Iterable[str]) -> Message:
    """Return the remedy for a name that no record has."""
    if named := list(filter(None, names))[:LISTED_CHOICES]:
        return Message("Choose from {names!r}.", names=named)
    return Message("Leave it out: the records name none.")


class InputError(MendableError, ValueError):
    """A file, frame or option cannot be used as it is."""


class NoRecordsError(InputError):
    """An export has column titles and nothing else."""


class NotFoundError(InputError):
    """A store has no such tenant, record or decision, or none that the caller may see."""


class ForbiddenError(InputError):
    """The caller's limits do not allow this change to a store."""


class ConflictError(InputError):
    """Somebody has decided on the record since the caller looked at it. Nothing was stored."""


class BusyError(InputError):
    """Another writer has the store. The same call may succeed later."""


class StorageError(InputError):
    """A folder cannot be read or written: its disk is full, or it is read-only or damaged. The call is not at fault."""
