"""What a text is searched by: its words, its codes and the concepts that it names."""

import re

from index.lexical import MAX_CHARACTERS, WORD, fold, tags
from index.thesaurus import FUNCTION_WORDS, thesaurus

_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_NUMBERED = re.compile(r"\b([^\W\d_]+)[-_ .]?(\d\d?)\b(?![.,:]\d)")


def terms(text: str) -> list[str]:
    """Return a text's distinct words, codes and concepts."""
    words = WORD.findall(fold(text))
    plain = (word if word.isalpha() else without_zeros(word) for word in words if len(word) > 1)
    return list(dict.fromkeys([*plain, *codes(text), *thesaurus().concepts(words)]))


def codes(text: str) -> dict[str, str]:
    """Return a text's tags, numbers and numbered things such as "Kessel 1", each with the way it is written there.

    `CV-04`, `cv 4` and `CV004` all give `cv4`.
    """
    if not any(map(str.isdigit, set(text))):
        return {}
    numbered = _NUMBERED.finditer(text, endpos=MAX_CHARACTERS)
    found = {fold(each[1] + each[2]): each[0] for each in numbered if fold(each[1]) not in FUNCTION_WORDS}
    return {without_zeros(code): written for code, written in (found | tags(text)).items()}


def packed(code: str) -> str:
    """Return a code without case, leading zeros and separators, except those that keep two numbers apart."""
    return without_zeros(re.sub(r"(?<!\d)\.|\.(?!\d)", "", ".".join(WORD.findall(fold(code)))))


def bare(code: str) -> str:
    """Return a code as `codes` gives it."""
    return without_zeros("".join(WORD.findall(fold(code))))


def without_zeros(code: str) -> str:
    return _LEADING_ZEROS.sub("", code)
