"""SAP's "unconverted" list: rows framed by pipes between dashed rules, with titles and page numbers around them."""

import re
from itertools import pairwise
from operator import itemgetter

from recommender.logs.formats.grid import Grid, check_shape, text_cells
from recommender.logs.log import Dialect
from recommender.logs.vocabulary import count_titles

_SEARCHED_LINES = 60


def is_sap_list(text: str) -> bool:
    """Whether the text starts with a framed row and a rule, and is not a CSV that has them in a cell."""
    lines = text[:100_000].splitlines()[:_SEARCHED_LINES]
    if any(count_titles(re.split("[,;\t]", line)) > 1 for line in lines if not _is_row(line)):
        return False
    return any(map(_is_row, lines)) and any(_is_rule(line) and "---" in line for line in lines)


def read_sap_list(text: str, encoding: str) -> Grid:
    """Cut each row where the header has its pipes, since the text may hold pipes too."""
    lines = _rows(re.split(r"\r\n?|\n", text.replace("\f", "")))
    header = max(lines[:_SEARCHED_LINES], key=lambda line: (count_titles(line.split("|")), line.count("|")))
    pipes = [place for place, character in enumerate(header) if character == "|"]
    check_shape(len(lines), len(pipes) - 1)
    cells = text_cells(_cut(line, pipes) if line else [] for line in lines)
    return Grid(f"SAP list, {encoding}", cells, dialect=Dialect(",", encoding))


def _is_rule(line: str) -> bool:
    return set(line) <= set(" |:+-")


def _is_row(line: str) -> bool:
    line = line.strip()
    return line.startswith("|") and line.endswith("|") and line.count("|") > 2 and not _is_rule(line)


def _rows(lines: list[str]) -> list[str]:
    """The row that starts in each line, or a blank. One whose frame is still open goes on in the next line."""
    rows: dict[int, list[str]] = {}
    unclosed: list[str] = []
    for number, line in filter(itemgetter(1), enumerate(lines)):
        opens = line.lstrip().startswith("|")
        if "--" in line and _is_rule(line):
            unclosed = []
        elif unclosed and not opens:
            unclosed.append(line)
        elif opens or line.count("|") > 1:
            rows[number] = [line]
            unclosed = rows[number] if opens else []
        if line.rstrip().endswith("|"):
            unclosed = []
    return ["\n".join(rows.get(number, ())).rstrip() for number in range(len(lines))]


def _cut(line: str, pipes: list[int]) -> list[str]:
    if pipes and len(line) == pipes[-1] + 1 and all(line[place] == "|" for place in pipes):
        return [line[left + 1 : right].strip() for left, right in pairwise(pipes)]
    return [cell.strip() for cell in line.lstrip().removeprefix("|").removesuffix("|").split("|")]
