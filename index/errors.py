class ModelError(Exception):
    """A model cannot be found, loaded or used. The message gives the cause and the remedy."""
