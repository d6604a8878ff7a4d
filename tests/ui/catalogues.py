"""Finds the messages that can reach a page. Run it as a module to bring the German catalogue up to date."""

from pathlib import Path

from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po, write_po

from ui.translation import CATALOGUES

ROOT = Path(__file__).parents[2]
ERRORS = ("InputError", "NoRecordsError", "NotFoundError", "ForbiddenError", "BusyError", "ConflictError")
KEYWORDS = dict.fromkeys((*ERRORS, "Message", "clause")) | {"counted": (1, 2), "doubt": (2,)}
FOR_OPERATORS = ("research", "installation", "evaluation", "ray_backend", "backend", "backup")
"""What only the command line and Python show. So are the errors of models and of disks."""


def sources():
    files = [*ROOT.glob("recommender/**/*.py"), *ROOT.glob("ui/app/*.py"), ROOT / "ui/access.py"]
    return sorted(file for file in files if not set(file.relative_to(ROOT).with_suffix("").parts) & set(FOR_OPERATORS))


def templates():
    """Return each template, or pair of singular and plural, that has words of its own."""
    found = (each[1] for file in sources() for each in extract_from_file("python", file, KEYWORDS))
    return [each for each in dict.fromkeys(found) if _has_words(each if isinstance(each, str) else each[0])]


def _has_words(template):
    depth = 0
    return any(not (depth := depth + (each == "{") - (each == "}")) and each.isalpha() for each in template)


def read(name):
    with (CATALOGUES / name).open("rb") as file:
        return read_po(file)


def write(name, catalogue):
    with (CATALOGUES / name).open("wb") as file:
        write_po(file, catalogue, width=120, no_location=True)


if __name__ == "__main__":
    german = read("messages.de.po")
    known = {message.id: message.string for message in german if message.id}
    for template in known:
        german.delete(template)
    for template in templates():
        german.add(template, known.get(template))
    write("messages.de.po", german)
