"""Says whether an installation is complete. It opens no connection and leaves no file."""

import pkgutil
import platform
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

from packaging.requirements import Requirement

State = Literal["ok", "warning", "error"]
"""With a warning, the everyday commands work. With an error, some of them fail."""


@dataclass(frozen=True)
class Check:
    name: str
    detail: str
    state: State = "ok"
    remedy: str = ""


DISTRIBUTION = "solution-recommender"

_OPTIONAL_EXTRA = "ray"
_STAND_INS = {"faiss-cpu": "faiss-gpu", "onnxruntime": "onnxruntime-gpu"}
"""Packages that install the same module."""


def check_packages() -> Iterator[Check]:
    yield Check("python", f"{platform.python_version()} in {sys.prefix}")
    yield Check(DISTRIBUTION, metadata.version(DISTRIBUTION))
    for requirement in map(Requirement, metadata.requires(DISTRIBUTION) or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield _check(requirement, needed=True)
        elif requirement.marker.evaluate({"extra": _OPTIONAL_EXTRA}):
            yield _check(requirement, needed=False)


def _check(requirement: Requirement, *, needed: bool) -> Check:
    name, allowed = requirement.name, requirement.specifier
    if not _version(name) and name in _STAND_INS and _version(_STAND_INS[name]):
        name = _STAND_INS[name]
    remedy = f"Run: pip install '{name}{allowed}'"
    if not (version := _version(name)):
        return Check(name, "not installed", "error", remedy) if needed else Check(name, "not installed, and optional")
    if not allowed.contains(version, prereleases=True):
        return Check(name, f"{version}, but {allowed} is needed", "error" if needed else "warning", remedy)
    return Check(name, version)


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return ""


_SECTIONS = {
    "packages": "doctor:check_packages",
    "machine": "machine:check_machine",
    "models": "machine:check_models",
    "cache": "machine:check_cache",
}


def examine() -> dict[str, list[Check]]:
    """Run all checks, and return them by section."""
    return {section: _run(f"{__package__}.{function}") for section, function in _SECTIONS.items()}


def is_complete(sections: dict[str, list[Check]]) -> bool:
    return all(check.state != "error" for checks in sections.values() for check in checks)


def _run(function: str) -> list[Check]:
    """Import and run one section's checks on their own, since the libraries that it needs may be what is broken."""
    try:
        return list(pkgutil.resolve_name(function)())
    except ImportError as error:
        return [Check("not checked", str(error), "error", "Install that package again.")]
    except OSError as error:
        return [Check("not checked", str(error), "error", "See that this user may read it.")]
