"""SAP's "unconverted" list: rows framed by pipes between dashed rules, with titles and page numbers around them."""

import re
from itertools import pairwise

from recommender.logs.formats.grid import Grid, text_cells
from recommender.logs.log import Dialect
from recommender.logs.vocabulary import count_titles

_SEARCHED_LINES = 60


def is_sap_list(text: str) -> bool:
    """Whether the text starts with a framed row and a rule, and is not a CSV that has them in a cell."""
    lines = text[:100_000].splitlines()[:_SEARCHED_LINES]
    if any(count_titles(re.split("[,;\t]", line)) > 1 for line in lines if not _is_row(line)):
        return False
    return any(map(_is_row, lines)) and any(set(line) <= set(" |:+-") and "---" in line for line in lines)


def read_sap_list(text: str, encoding: str) -> Grid:
    """Cut each row where the header has its pipes, since the text may hold pipes too."""
    lines = [line if _is_row(line) else "" for line in re.split(r"\r\n?|\n", text.replace("\f", ""))]
    header = max(lines[:_SEARCHED_LINES], key=lambda line: (count_titles(line.split("|")), line.count("|")))
    pipes = [place for place, character in enumerate(header) if character == "|"]
    cells = text_cells(_cut(line, pipes) for line in lines)
    return Grid(f"SAP list, {encoding}", cells, dialect=Dialect(",", encoding))


def _is_row(line: str) -> bool:
    line = line.strip()
    return line.startswith("|") and line.endswith("|") and line.count("|") > 2 and not set(line) <= set(" |:+-")


def _cut(line: str, pipes: list[int]) -> list[str]:
    if all(line[place : place + 1] == "|" for place in pipes):
        return [line[left + 1 : right].strip() for left, right in pairwise(pipes)]
    return [cell.strip() for cell in line.split("|")[1:-1]]
