from dataclasses import fields, replace

import numpy as np
import pytest
import torch

from index.progress import silent
from rerank.baselines.corefnet import CorefNet
from rerank.baselines.corefnet_log import Binary, LogCorefNet, events_of
from rerank.baselines.events import Arguments, Event, Switches
from rerank.models.networks import load_transformer, sequencer_of
from rerank.training import loop
from tests.builders import FAULTS, FILLERS, FIXES, pairs_of, records_of, slice_of

EVENTS = [Event((*FILLERS, word, *FILLERS, "fan"), 10, Arguments("unit")) for word in (*FAULTS[:2], *FIXES[:2])]
PAIRS = np.array([0, 0, 1, 1]), np.array([2, 3, 2, 3]), np.zeros((4, 1), np.float32)


@pytest.fixture(scope="module")
def base(tiny_encoder):
    transformer, tokenizer = load_transformer(tiny_encoder)
    return transformer, sequencer_of(tokenizer)


@pytest.fixture
def build(base):
    def network(**switches):
        torch.manual_seed(0)
        return CorefNet(base[0], base[1].tokens, 1, Switches(**switches))

    return network


@pytest.mark.parametrize("switch", [field.name for field in fields(Switches)])
def test_each_switch_changes_what_the_same_weights_compute(switch, build):
    whole, ablated = build(), build(**{switch: False})
    shapes = {name: weight.shape for name, weight in ablated.state_dict().items()}
    shared = {name: weight for name, weight in whole.state_dict().items() if shapes.get(name) == weight.shape}
    ablated.load_state_dict(shared, strict=False)
    assert not torch.allclose(whole(EVENTS, *PAIRS), ablated(EVENTS, *PAIRS))


def test_it_reads_ten_words_on_either_side_and_with_roles_the_arguments(build):
    def hears(network, **change):
        return not torch.allclose(network([replace(EVENTS[0], **change), *EVENTS[1:]], *PAIRS), network(EVENTS, *PAIRS))

    words = EVENTS[0].words
    assert hears(build(), words=(*words[:20], "rod", "fan"))
    assert not hears(build(), words=(*words[:21], "rod"))
    assert hears(build(), arguments=Arguments("line"))
    assert not hears(build(roles=False), arguments=Arguments("line"))


def test_an_interrupted_training_ends_as_one_that_ran_through(build, tmp_path, monkeypatch):
    """That takes seeded dropout, and the statistics of batch normalisation in the checkpoint."""

    def train(name, progress=silent):
        network, right = build(), np.array([True, False, False, True])
        objective = Binary("pairs", network, lambda _: (network(EVENTS, *PAIRS), right), [None], [], epochs=4)
        torch.seed()
        loop.optimise(objective, 600, 0, tmp_path / name, progress)
        return network(EVENTS, *PAIRS)

    def interrupt(stage, done, total):
        if done >= 50:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        train("resumed", interrupt)
    assert torch.equal(train("resumed"), train("whole"))


def test_an_entrys_trigger_is_its_longest_early_word():
    (event,) = events_of(records_of([0], ["P-101A: Dichtung tropft" + " ab" * 8 + " Betriebsleitung"], ["A1"]))
    assert (event.words[event.trigger], event.arguments.agent, event.arguments.place) == ("dichtung", "p-101a", "A1")


def test_a_score_does_not_depend_on_the_other_pairs_even_without_words(base):
    network = LogCorefNet(*base)
    part = slice_of(records_of([1, 2], ["seal the fan today", "?!"]), records_of([0, 0], ["", "leak"]))
    pairs = pairs_of((0, 0), (0, 1), (1, 0), (1, 1))
    alone = [network.score(part, pairs[at : at + 1])[0] for at in range(4)]
    assert network.score(part, pairs) == pytest.approx(alone, abs=1e-5)
    assert len(network.score(part, pairs[:0])) == 0
