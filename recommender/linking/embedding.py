"""The encoder that a run of linking uses."""

import os

from index.encoders import Encoder, Remembering, load_encoder
from recommender.logs.write import PathLike


def linking_encoder(encoder: PathLike | Encoder) -> Encoder:
    """A folder, a Hugging Face name or a caller's own object, as an encoder that reads each distinct text once."""
    return load_encoder(os.fspath(encoder)) if isinstance(encoder, str | os.PathLike) else Remembering(encoder)
