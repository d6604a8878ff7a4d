"""The installed packages against those that are required. Their records are read, since importing them takes long."""

import platform
import sys
from collections.abc import Iterator
from importlib import metadata

from packaging.requirements import Requirement

from recommender.installation.checks import Check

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
