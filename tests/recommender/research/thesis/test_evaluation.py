import numpy as np
import pandas as pd
import pytest

import recommender
from recommender.research.thesis.grid import Setup
from recommender.research.thesis.runs import ThesisRun
from recommender.research.thesis.study import Predictions, evaluate_run

MENTIONS = pd.DataFrame(
    [
        ("train", True, 0, 0),
        *[("dev", True, 1, 1), ("dev", False, 1, 1), ("dev", False, 2, 1)],
        *[("test", True, 3, 2), ("test", False, 3, 2), ("test", False, 3, 3), ("test", False, 4, 3)],
    ],
    columns=["part", "problem", "chain", "shift"],
)
RUN = ThesisRun(np.array([2, 3, 5, 6, 7]), np.array([1, 1, 4, 4, 0]), np.array([0.82, 0.55, 0.95, 0.35, 0.85]))


def test_the_threshold_is_tuned_on_dev_though_test_would_like_another():
    table = evaluate_run(Setup("nsp"), RUN, MENTIONS, ["complete"])
    dev, test = table[table["chosen"]].to_dict("records")
    assert 0.55 < dev["threshold"] == test["threshold"] <= 0.82
    assert (dev["link_f1"], test["link_f1"]) == (1, 0.5)
    assert table.query("part == 'test'")["link_f1"].max() == 0.8
    assert (test["link_f1_within_shifts"], test["link_f1_across_shifts"]) == (1, 0)
    assert [test[name] for name in ("true_positives", "false_positives", "false_negatives")] == [1, 1, 1]


def test_our_default_is_not_tuned():
    assert set(evaluate_run(Setup("default"), RUN, MENTIONS, ["single"]).query("chosen")["threshold"]) == {0.4}


def test_marks_are_those_of_evaluate():
    predictions = Predictions.of(RUN, MENTIONS, "test")
    marks = predictions.evaluate(predictions.merges(None).cut(0.6))
    log = pd.DataFrame({"record_id": list("abcdefgh"), "type": np.where(MENTIONS["problem"], "problem", "solution")})
    scores = recommender.evaluate(log[4:].assign(chain_id=list("xxxy")), log.assign(chain_id=list("abcdeega")))
    assert [marks[name] for name in ("link_f1", "conll_f1", "conll_f1_without_singletons")] == pytest.approx(
        [scores.links.f1, scores.with_singletons.conll, scores.without_singletons.conll]
    )
