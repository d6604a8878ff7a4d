"""The README and the pages under docs/, as their examples, inline code, links and headings."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int
    """Of the page, on which the text starts."""

    @property
    def commands(self):
        """Each command, with the output that the page shows for it or None."""
        text = self.text.replace("\\\n", "")
        if self.language == "console":
            return [tuple(each.split("\n", 1)) for each in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]
        lines = map(str.strip, text.splitlines() if self.language == "sh" else ())
        return [(line, None) for line in lines if line and not line.startswith("#")]


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.name

    @property
    def blocks(self):
        code = (token for token in self._tokens if token.type in ("fence", "code_block"))
        return [Block(token.info.strip(), token.content, token.map[0] + 2) for token in code]

    @property
    def commands(self):
        return [line for block in self.blocks for line, _ in block.commands]

    @property
    def spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def links(self):
        return [token.attrs[name] for token in self._inline for name in ("href", "src") if name in token.attrs]

    @property
    def anchors(self):
        """As GitHub makes them of the headings."""
        titles = (self._tokens[at + 1].content for at, token in enumerate(self._tokens) if token.type == "heading_open")
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    @property
    def _inline(self):
        return [child for token in self._tokens for child in token.children or ()]

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text(encoding="utf-8"))


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))]
