"""The errors that a caller can mend. Each message gives the cause and the remedy."""

from index.errors import ModelError

__all__ = ["InputError", "ModelError"]


class InputError(ValueError):
    """A file, frame or option cannot be used as it is."""
