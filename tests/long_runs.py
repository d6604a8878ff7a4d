"""Makes a run on a small log behave as a long one. As a script, it links a log and is killed midway."""

import os
import signal
import sys
import zlib

import numpy as np
import pytest

import recommender
from index.progress import silent

CHUNK, BLOCK = 120, 150


class Bag:
    """A cheap encoder that sums a random vector for each word, and counts the texts that it is given."""

    def __init__(self, seed=0):
        self.table, self.count = np.random.default_rng(seed).normal(size=(512, 24)).astype(np.float32), 0

    def encode(self, texts, progress=silent):
        self.count += len(texts)
        words = ([zlib.crc32(word.encode()) % len(self.table) for word in text.split(" ")] for text in texts)
        vectors = np.array([self.table[some].sum(axis=0) for some in words])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def shrink(monkeypatch, chunk=CHUNK):
    monkeypatch.setattr("recommender.linking.pipeline.LONG_RUN", chunk)
    monkeypatch.setattr("rerank.linkage.blocks.SIZE", chunk)
    monkeypatch.setattr("recommender.linking.stages.EMBEDDED_TEXTS", BLOCK)


def _die_midway(stage, done, total):
    if stage == "apply" and done >= total / 2:
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    shrink(pytest.MonkeyPatch())
    recommender.link(sys.argv[1], encoder=Bag(), rerank="never", progress=_die_midway)
