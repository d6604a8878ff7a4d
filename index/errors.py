from index.messages import MendableError


class ModelError(MendableError):
    """A model cannot be found, loaded or used. The message gives the cause and the remedy."""


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, short enough to stand inside one of ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(". ")[:200]
