"""Lists of a folder's files with their SHA-256 checksums, in the form that `sha256sum --check` reads."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

FILE = "SHA256SUMS"


def write(folder: Path) -> None:
    """List the folder's files, and see that they survive a power cut."""
    lines = [f"{sha256(path)}  {path.relative_to(folder).as_posix()}\n" for path in files_in(folder)]
    (folder / FILE).write_bytes("".join(lines).encode())
    for path in files_in(folder):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def damage(folder: Path) -> str:
    """Return what is wrong with the folder, or nothing. Files that are not listed do not count."""
    name = FILE
    try:
        lines = (folder / name).read_text(encoding="utf-8").splitlines()
        for expected, name in (line.split("  ", 1) for line in lines or [""]):
            if sha256(folder / name) != expected:
                return f"{name} is not as it was written"
    except FileNotFoundError:
        return f"{name} is missing"
    except OSError as error:
        return f"{name} cannot be read ({error.strerror})"
    except ValueError:
        return f"{FILE} is no list of checksums"
    return ""


def sha256(path: Path) -> str:
    """Return a file's checksum. A process reads it once, unless it changes."""
    facts = path.stat()
    return _sha256(path, (facts.st_ino, facts.st_size, facts.st_ctime_ns, facts.st_mtime_ns))


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


@lru_cache(maxsize=256)
def _sha256(path: Path, _state: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
