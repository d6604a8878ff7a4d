from dataclasses import replace

import numpy as np
import pytest

from index.tokens import Tokens
from recommender.research.ecb import EventMention, read_ecb
from recommender.research.events.cases import Case, CorpusPart, triggers
from recommender.research.events.runs import EventRun, extended
from recommender.research.events.study import THRESHOLDS, Evaluator
from rerank.baselines.events import Arguments
from rerank.models.networks import load_transformer
from tests.ecb import write_part

LANDING = ["Four/HUM1 men/HUM1 landed/ACT1 a boat/NON2 in Miami/LOC3", "The landing/ACT1 will end/ACT2 today/TIM4"]


@pytest.fixture
def read(tmp_path):
    return lambda *documents: write_part(tmp_path, "dev", documents) and read_ecb(tmp_path, "dev")


def test_the_rules_find_lemma_tense_and_arguments_within_the_sentence(read):
    landed, landing, end = triggers(*read(LANDING))
    assert (landed.lemma, landed.noun, landed.tense) == ("land", False, "past")
    assert (landing.noun, end.tense) == (True, "future")
    assert landed.event.arguments == Arguments("Four men", "boat", "Miami")
    assert end.event.arguments == Arguments(time="today")
    assert end.event.window == [""] * 7 + ["the", "landing", "will", "end", "today"] + [""] * 9


@pytest.mark.parametrize(("phrase", "head"), [("checked into", "check"), ("strong earthquakes", "earthquake")])
def test_a_phrase_has_the_lemma_of_its_head(phrase, head, read):
    (document,) = read([phrase])
    assert next(triggers(replace(document, events=(EventMention(0, 1, 0, "event"),)))).lemma == head


def test_what_a_model_sees_does_not_depend_on_the_chains(read, tiny_encoder):
    transformer, tokenizer = load_transformer(tiny_encoder)
    documents = read(LANDING, [each.replace("landing/ACT1", "landing/Singleton_ACT_5") for each in LANDING])
    linked, apart = (extended(Case.of(each), transformer, Tokens.of(tokenizer, 8)) for each in documents)
    assert (linked.right.tolist(), apart.right.any()) == ([True, False, False], False)
    assert linked.triggers == apart.triggers
    assert np.array_equal(linked.features, apart.features)


def test_the_threshold_is_chosen_on_dev_and_chains_stay_within_their_document(read, monkeypatch):
    monkeypatch.setattr("recommender.research.events.study.RESAMPLES", 20)
    part = CorpusPart.of(read(["alone/ACT1"], LANDING, LANDING))
    assert len(set(part.chains)) == 5
    right = np.tile([1.0, 0, 0], 2)
    evaluator = Evaluator(part, part, baseline=part.chains)
    row = evaluator.evaluate("", "", EventRun(dev=0.1 + 0.2 * right, test=0.4 + 0.2 * right), ["single"], THRESHOLDS)
    assert (row.threshold, row.dev_conll) == (pytest.approx(0.3), 1)
    assert (row.test.muc.precision, row.test.muc.recall) == (0.5, 1)
    assert row.gain_low < 0
    assert row.gain_high <= 0
