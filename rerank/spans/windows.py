"""A long text is read in overlapping windows of whole sentences."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from rerank.spans.documents import Sentences

WINDOW = 512
"""Words. Nearly every procedure fits into one."""
OVERLAP = 256
"""Words that a window repeats, so that its first anaphors have their antecedents. Few links reach half as far."""
MAX_SENTENCE = 100
"""Words. A text without full stops is read in pieces of this length."""


@dataclass(frozen=True)
class Window:
    sentences: Sentences
    offset: int
    """The place of its first word in the document."""
    repeated: int
    """The number of its first words whose anaphors belong to an earlier window."""


def windows(sentences: Sentences) -> Iterator[Window]:
    pieces = tuple(each[at : at + MAX_SENTENCE] for each in sentences for at in range(0, len(each), MAX_SENTENCE))
    starts, done = [0, *accumulate(map(len, pieces))], 0
    while done < starts[-1]:
        first = bisect_left(starts, done - OVERLAP)
        last = bisect_right(starts, starts[first] + WINDOW) - 1
        yield Window(pieces[first:last], starts[first], done - starts[first])
        done = starts[last]
