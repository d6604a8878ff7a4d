"""Makes a run on a small log behave as a long one. As a script, it is killed or interrupted midway.

python -m tests.long_runs LOG OUT STAGE SIGNAL
"""

import os
import signal
import sys
import zlib

import numpy as np
import pytest

import recommender
from index.progress import silent

CHUNK, BLOCK = 300, 200


class Bag:
    """A cheap encoder that sums a random vector for each word, and counts the texts that it is given."""

    def __init__(self, seed=0):
        self.table, self.count = np.random.default_rng(seed).normal(size=(512, 24)).astype(np.float32), 0

    def encode(self, texts, progress=silent):
        self.count += len(texts)
        words = ([zlib.crc32(word.encode()) % len(self.table) for word in text.split(" ")] for text in texts)
        vectors = np.array([self.table[some].sum(axis=0) for some in words])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def shrink(monkeypatch):
    monkeypatch.setattr("recommender.linking.chunks.SIZE", CHUNK)
    monkeypatch.setattr("recommender.linking.spool.BLOCK", BLOCK)


if __name__ == "__main__":
    log, output, fatal_stage, name = sys.argv[1:]

    def die(stage, done, total):
        if stage == fatal_stage and total / 2 <= done < total:
            os.kill(os.getpid(), signal.Signals[name])

    shrink(pytest.MonkeyPatch())
    recommender.link(log, encoder=Bag(), rerank="never", progress=die).write(output)
