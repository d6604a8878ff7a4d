"""Lists of a folder's files with their checksums, in the form that `sha256sum --check` reads."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import mmh3


@dataclass(frozen=True)
class Checksums:
    file: str
    algorithm: Callable[[], Any]

    def write(self, folder: Path) -> None:
        """List the folder's files, and see that they survive a power cut."""
        lines = [f"{self.of(path)}  {path.relative_to(folder).as_posix()}\n" for path in files_in(folder)]
        (folder / self.file).write_bytes("".join(lines).encode())
        for path in files_in(folder):
            with path.open("r+b") as file:
                os.fsync(file.fileno())

    def damage(self, folder: Path) -> str:
        """What is wrong with the folder, or nothing. Files that are not listed do not count."""
        name = self.file
        try:
            lines = (folder / name).read_text(encoding="utf-8").splitlines()
            for expected, name in (line.split("  ", 1) for line in lines or [""]):
                if self.of(folder / name) != expected:
                    return f"{name} is not as it was written"
        except FileNotFoundError:
            return f"{name} is missing"
        except OSError as error:
            return f"{name} cannot be read ({error.strerror})"
        except ValueError:
            return f"{self.file} is no list of checksums"
        return ""

    def of(self, path: Path) -> str:
        """A process reads a file once, unless it changes."""
        facts = path.stat()
        return _checksum(path, self.algorithm, (facts.st_ino, facts.st_size, facts.st_ctime_ns, facts.st_mtime_ns))


SHA256 = Checksums("SHA256SUMS", hashlib.sha256)
"""For what is carried to another machine."""
QUICK = Checksums("checksums", mmh3.mmh3_x64_128)
"""For what each command checks before it starts. It takes a quarter of the time."""


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


@lru_cache(maxsize=256)
def _checksum(path: Path, algorithm: Callable[[], Any], _state: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).digest().hex()
