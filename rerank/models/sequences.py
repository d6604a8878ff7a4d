"""What PR-CDLM reads: a problem and a solution as one token sequence, and two features of the pair."""

import os
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from index.runtime import padded
from index.tokens import Tokens
from rerank.records import Pairs, Records, Slice

MAX_TOKENS = 256
TIME_SCALE = 72.0
"""The delay in hours at which the time feature is 1."""
MIN_CONTEXT = 4
"""Tokens. A neighbouring entry that cannot have this many is left out."""


class Role(IntEnum):
    PADDING = 0
    PROBLEM = 1
    SOLUTION = 2
    OTHER = 3


def funcloc_overlap(first: str, second: str) -> float:
    """Return the length of two funclocs' common prefix over that of the longer one, from 0 to 1."""
    return len(os.path.commonprefix([first, second])) / max(len(first), len(second), 1)  # noqa: RUF071


def pair_features(part: Slice, pairs: Pairs) -> np.ndarray:
    """Return (pairs, 2): funcloc overlap and log time, which tells an hour from a shift in a window of weeks."""
    funclocs = map(funcloc_overlap, part.problems.funclocs[pairs.problems], part.solutions.funclocs[pairs.solutions])
    delays = part.delays(pairs)
    time = np.sign(delays) * np.log1p(np.abs(delays)) / np.log1p(TIME_SCALE)
    return np.c_[np.fromiter(funclocs, float, len(pairs)), time].astype(np.float32)


@dataclass(frozen=True)
class Sequences:
    """For each pair, its tokens with their `Role`, and its features."""

    tokens: list[list[int]]
    roles: list[list[int]]
    features: np.ndarray

    @classmethod
    def join(cls, some: list[Self]) -> Self:
        tokens, roles = [row for each in some for row in each.tokens], [row for each in some for row in each.roles]
        return cls(tokens, roles, np.concatenate([each.features for each in some]))

    @property
    def lengths(self) -> list[int]:
        return [len(tokens) for tokens in self.tokens]

    def inputs(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "input_ids": padded([self.tokens[position] for position in positions]),
            "roles": padded([self.roles[position] for position in positions]),
            "features": self.features[positions],
        }


@dataclass(frozen=True)
class Sequencer:
    """Builds `[CLS] problem [SEP] solution [SEP]`, each mention between its neighbours where it has a context."""

    tokens: Tokens

    def __call__(self, part: Slice, pairs: Pairs) -> Sequences:
        problems, solutions = (
            self._entries(part.problems, pairs.problems),
            self._entries(part.solutions, pairs.solutions),
        )
        built = [self._sequence(*both) for both in zip(problems, solutions, strict=True)]
        return Sequences([tokens for tokens, _ in built], [roles for _, roles in built], pair_features(part, pairs))

    def _entries(self, records: Records, positions: np.ndarray) -> list[list[tuple[list[int], bool]]]:
        """Return for each record the tokens of the entries around it and of itself, which is marked True."""
        passages = [
            [*((text, False) for text in before), (own, True), *((text, False) for text in after)]
            for own, (before, after) in zip(records.texts[positions], records.contexts[positions], strict=True)
        ]
        texts = list({text for passage in passages for text, _ in passage})
        encoded = self.tokens.encode(texts, special=False)
        tokens = {text: encoding.ids for text, encoding in zip(texts, encoded, strict=True)}
        return [[(tokens[text], own) for text, own in passage] for passage in passages]

    def _sequence(
        self, problem: list[tuple[list[int], bool]], solution: list[tuple[list[int], bool]]
    ) -> tuple[list[int], list[int]]:
        """Return a pair's tokens and their roles. The mentions get the room first, and the context shares the rest."""
        entries = [(tokens, Role.PROBLEM if own else Role.OTHER) for tokens, own in problem]
        entries += [(tokens, Role.SOLUTION if own else Role.OTHER) for tokens, own in solution]
        lengths = [len(tokens) for tokens, role in entries if role != Role.OTHER]
        room = MAX_TOKENS - 3
        mention_limit = max(room - min(lengths), room // 2)
        room -= sum(min(length, mention_limit) for length in lengths)
        context_limit = room // max(len(entries) - 2, 1) - 1
        sequence, roles = [self.tokens.cls_id], [int(Role.OTHER)]
        for tokens, role in entries:
            if role != Role.OTHER or context_limit >= MIN_CONTEXT:
                kept = tokens[: context_limit if role == Role.OTHER else mention_limit]
                sequence += [*kept, self.tokens.sep_id]
                roles += [*[int(role)] * len(kept), int(Role.OTHER)]
        return sequence, roles
