"""Tells apart solutions that share their words and say different things: "bypassed", and "checked, not bypassed"."""

import re
from dataclasses import dataclass
from functools import lru_cache

from index.lexical import MAX_CHARACTERS, words
from index.thesaurus import ACTION, FUNCTION_WORDS, NEGATIONS, SYMPTOM, stem, thesaurus

UNDOING = frozenset(ACTION + name for name in ("remove", "remove bypass", "de-isolate", "unlock"))

_CLAUSE_END = re.compile(r"[,;:.!?()\n]| [-–] |\b(?:und|aber|sondern|and|but)\b")


@dataclass(frozen=True)
class _Statement:
    asserted: frozenset[str]
    denied: frozenset[str]
    actions: tuple[frozenset[str], ...]
    """What each verb may mean."""


def opposed(one: str, other: str) -> bool:
    """Return whether one text denies or undoes what the other says, or each does something that the other does not."""
    ours, theirs = _read(one), _read(other)
    if (ours.denied - ours.asserted) & (theirs.asserted - theirs.denied):
        return True
    if (theirs.denied - theirs.asserted) & (ours.asserted - ours.denied):
        return True
    if ours.asserted.isdisjoint(UNDOING) != theirs.asserted.isdisjoint(UNDOING):
        return True
    return all(any(map(b.asserted.isdisjoint, a.actions)) for a, b in ((ours, theirs), (theirs, ours)))


@lru_cache(2**14)
def _read(text: str) -> _Statement:
    plain: list[list[str]] = []
    negated: list[list[str]] = []
    for clause in map(words, _CLAUSE_END.split(text[:MAX_CHARACTERS])):
        at = next((at for at, word in enumerate(clause) if word in NEGATIONS), len(clause))
        at = max(at - 2, 0) if at == len(clause) - 1 else at  # German may put it last: "half nicht".
        plain.append(clause[:at])
        negated.append(clause[at:])
    mentions = (mention for clause in plain for mention in thesaurus().mentions(clause))
    verbs = (frozenset(each.concepts) for each in mentions if any(c[0] in ACTION + SYMPTOM for c in each.concepts))
    return _Statement(_meanings(plain), _meanings(negated), tuple(verbs))


def _meanings(clauses: list[list[str]]) -> frozenset[str]:
    stems = (stem(word) for clause in clauses for word in clause if word not in FUNCTION_WORDS)
    return frozenset([*stems, *(concept for clause in clauses for concept in thesaurus().concepts(clause))])
