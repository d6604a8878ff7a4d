"""Says whether an installation is complete. It opens no connection and leaves no file."""

import pkgutil

from recommender.installation.checks import Check

_SECTIONS = {
    "packages": "packages:check_packages",
    "machine": "machine:check_machine",
    "models": "models:check_models",
    "cache": "models:check_cache",
}


def examine() -> dict[str, list[Check]]:
    """The checks of each section."""
    return {section: _run(f"{__package__}.{function}") for section, function in _SECTIONS.items()}


def is_complete(sections: dict[str, list[Check]]) -> bool:
    return all(check.state != "error" for checks in sections.values() for check in checks)


def _run(function: str) -> list[Check]:
    """Each section is imported on its own, since the libraries that it needs may be what is broken."""
    try:
        return list(pkgutil.resolve_name(function)())
    except ImportError as error:
        return [Check("not checked", str(error), "error", "Install that package again.")]
    except OSError as error:
        return [Check("not checked", str(error), "error", "See that this user may read it.")]
