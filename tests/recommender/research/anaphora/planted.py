"""Procedures whose links are known by construction, in the words of the tiny encoder."""

import numpy as np

from recommender.research.anaphora.documents import COREFERENCE, TRANSFORMED, Document, Link, Span
from tests.builders import FILLERS

PATTERNS = {
    COREFERENCE: ("weld", ["crack"]),
    TRANSFORMED: ("paint", ["rust"]),
    "Made_from": ("fan bearing", ["heat", "smoke"]),
}
"""Each type's anaphor and its antecedents."""


def planted(seed, preamble=0):
    """Two of the patterns, interleaved, with a mention in each sentence. `preamble` sentences have none."""
    rng = np.random.default_rng(seed)
    chosen = {str(kind): PATTERNS[kind] for kind in rng.permutation(list(PATTERNS))[:2]}
    anaphors, antecedents = zip(*chosen.values(), strict=True)
    phrases = [*["unit"] * preamble, *rng.permutation(np.concatenate(antecedents)), *rng.permutation(anaphors)]
    sentences, spans, length = [], {}, 0
    for phrase in map(str, phrases):
        before, after = (rng.choice(FILLERS, rng.integers(1, 3)).tolist() for _ in range(2))
        spans[phrase] = Span(length + len(before), length + len(before) + len(phrase.split()) - 1)
        sentences.append((*before, *phrase.split(), *after))
        length += len(sentences[-1])
    links = {Link(spans[own], spans[other], kind) for kind, (own, others) in chosen.items() for other in others}
    return Document(f"job-{seed}", tuple(sentences), frozenset(links))
