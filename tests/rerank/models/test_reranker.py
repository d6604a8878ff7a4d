import numpy as np
import pytest
from scipy.special import expit

import recommender
from data import books
from recommender import Store
from recommender.linking.labels import read_labels
from recommender.linking.slices import make_slices, with_vectors
from recommender.logs import read_log
from rerank.linkage.linker import Linker
from rerank.models.reranker import self_calibrated
from rerank.models.shortlist import FEATURES, NARROW, Shortlist, doubtful

BOOK = books.read_book("sugar-de")[books.VISIBLE].drop(columns="funcloc")


def log_ratios(score):
    """Return what a score adds for 20,000 pairs. `score` makes it from the truth, the text evidence and noise."""
    rng = np.random.default_rng(0)
    text, other, noise = rng.normal(size=(3, 20_000))
    probabilities = expit(text + 1.5 * other - 1)
    right, features = rng.random(len(text)) < probabilities, np.outer(text, np.array(FEATURES) == "text")
    scores = score(right, text, noise)[:, None]
    return self_calibrated(scores, features, probabilities).log_ratios(scores, text, features)


def test_independent_news_gets_the_weight_of_its_likelihood_ratio_without_labels():
    assert log_ratios(lambda right, text, noise: 10 * (0.8 * right + noise)).std() == pytest.approx(0.8, rel=0.15)


@pytest.mark.parametrize(
    "score",
    [
        lambda right, text, noise: noise,
        lambda right, text, noise: 3 * text + noise,
        lambda right, text, noise: noise - right,
    ],
    ids=["noise", "the text evidence again", "misleading"],
)
def test_a_scorer_without_news_adds_nothing(score):
    assert log_ratios(score).std() < 0.06


@pytest.fixture(scope="module")
def scored(encoder):
    log = read_log(BOOK)
    slices = [with_vectors(part, encoder) for part in make_slices(log.records, read_labels(log))]
    return Linker.fit(slices, 8760).predict(slices)[0]


def test_a_budget_goes_to_the_most_doubtful_solutions_and_reads_each_whole(scored):
    every, some = (doubtful(scored, NARROW, scored.part.open, tokens) for tokens in (np.inf, 1000))
    solutions = scored.pairs.solutions
    assert 0 < len(some) < len(every)
    assert some.tolist() == every[np.isin(solutions[every], solutions[some])].tolist()
    best = scored.probabilities * (scored.ranks == 0)
    left = np.setdiff1d(every, some)
    assert best[some].max() < best[left].max()


def test_a_pair_is_read_with_the_last_earlier_step_of_its_problem(scored):
    pairs, steps = Shortlist.at(scored, doubtful(scored, NARROW, scored.part.open)), scored.steps
    expected = [
        max(steps.solutions[(steps.problems == problem) & (steps.solutions < solution)], default=-1)
        for solution, problem in zip(pairs.solutions, pairs.problems, strict=True)
    ]
    assert pairs.steps.tolist() == expected
    part, own = pairs.with_own_records(scored.part)
    assert len(part.solutions) < len(scored.part.solutions)
    stepped = pairs.steps >= 0
    assert part.solutions.rows[own.steps[stepped]].tolist() == scored.part.solutions.rows[pairs.steps[stepped]].tolist()


def test_pr_cdlm_reads_by_default_and_says_so():
    assert recommender.link(BOOK).frame["reason"].str.contains("reranker raises").sum() > 5
    assert not recommender.link(BOOK, rerank="never").frame["reason"].str.contains("reranker").any()


def test_a_shift_is_reranked_with_the_weights_of_the_last_whole_run(tmp_path):
    store = Store.open(tmp_path, create=True)
    store.ingest(BOOK[:-30])
    store.link()
    store.ingest(BOOK[-30:])
    assert not store.link().refitted
    history = store.history().set_index("record_id")
    assert history["reason"][BOOK["record_id"][-30:]].str.contains("reranker").any()
