"""One table of an input, with its titles found and its furniture removed."""

from collections.abc import Hashable, Iterable

from recommender.logs.cells import cell_text


def unique_titles(labels: Iterable[Hashable]) -> list[str]:
    """A distinct text for each column: `Description`, `Description (2)`, `Column 3`."""
    written = [cell_text(label) for label in labels]
    titles: list[str] = []
    for place, title in enumerate(written, start=1):
        stem = name = title if title.strip() else f"Column {place}"
        count = 1
        while name in titles or (name != title and name in written):
            count += 1
            name = f"{stem} ({count})"
        titles.append(name)
    return titles
