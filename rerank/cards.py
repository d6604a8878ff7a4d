"""Reads the card of a model's folder: the JSON file that says what the folder holds, and in which format."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from index.errors import ModelError

T = TypeVar("T", bound=BaseModel)


def load_card(kind: type[T], file: Path, newest: int, command: str) -> T:
    """`newest` is the last format that can be read, and `command` the one that writes such folders."""
    folder = file.parent
    if not file.is_file():
        cause = f"has no {file.name}" if folder.is_dir() else "is no folder"
        raise ModelError(f"The model {folder} {cause}. Give a folder that `recommender {command}` has written.")
    try:
        content = json.loads(file.read_bytes())
        if content["format_version"] > newest:
            raise ModelError(
                f"The model {folder} has format {content['format_version']}, and this release reads up to "
                f"{newest}. Upgrade solution-recommender, or train the model again with this release."
            )
        return kind.model_validate(content)
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise damaged(folder, f"{file.name} cannot be read") from error


def damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(f"The model {folder} is damaged: {cause}. Copy it again, or train it again.")
