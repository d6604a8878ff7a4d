from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from index.errors import ModelError
from rerank.linkage import blocks, fitting, storage
from rerank.linkage.decoding import REPORTED
from rerank.linkage.linker import Linker
from tests.builders import log_of, planted_log, slices_of

WINDOW = 8760.0


def best_links(log, model, part):
    """For each open solution, the probability of its best candidate and whether that is right."""
    (scored,) = model.predict([part])
    best = (scored.ranks == 0) & ~scored.known
    solutions, problems = part.rows(scored.pairs[best])
    return scored.probabilities[best], log["chain_id"].to_numpy()[solutions] == log["chain_id"].to_numpy()[problems]


def cold(log, encoder):
    (part,) = slices_of(log.assign(chain_id=""), encoder)
    return Linker.fit([part], WINDOW), part


@pytest.fixture(scope="module")
def planted(encoder):
    """A log without funclocs, in which a fifth of the problems and of the solutions stand alone."""
    log = planted_log(900, places=0).sample(frac=0.8, random_state=0).reset_index(drop=True)
    return log, *cold(log, encoder)


def test_the_delays_and_the_share_of_orphans_are_learnt_without_labels(planted):
    _, model, _ = planted
    priors = model.tenants[""].priors
    halfway, ever = 1 - priors.survival(np.array([np.exp(1.5), WINDOW]))[REPORTED]
    assert halfway / ever == pytest.approx(0.5, abs=0.1)
    assert 1 - priors.shares[0] == pytest.approx(0.2, abs=0.08)


def test_the_log_teaches_which_fix_goes_with_which_fault(planted):
    log, model, part = planted
    _, right = best_links(log, model, part)
    _, without = best_links(log, replace(model, association=None), part)
    assert right.mean() > without.mean() + 0.1


def test_probabilities_are_calibrated(planted):
    probabilities, right = best_links(*planted)
    for chosen in (probabilities > 0.9, (probabilities > 0.4) & (probabilities <= 0.9)):
        assert right[chosen].mean() == pytest.approx(probabilities[chosen].mean(), abs=0.1)


def test_running_on_changes_nothing(planted, monkeypatch):
    log, model, part = planted
    monkeypatch.setattr(fitting, "TOLERANCE", 0)
    longer, _ = best_links(log, Linker.fit([part], WINDOW), part)
    assert np.abs(longer - best_links(log, model, part)[0]).mean() < 0.02


def test_a_stretch_with_its_margins_is_judged_as_in_the_whole(planted):
    log, model, part = planted
    stretch = part.take(*(records.hours > part.solutions.hours[300] for records in (part.solutions, part.problems)))
    whole, alone = best_links(log, model, part)[0], best_links(log, model, stretch)[0]
    np.testing.assert_allclose(alone[-200:], whole[-200:], atol=0.02)


def test_a_tenant_that_the_fit_never_saw_is_served(planted, encoder):
    log = planted_log(60, seed=1).assign(tenant_id="new")
    (part,) = slices_of(log.assign(chain_id=""), encoder)
    assert best_links(log, planted[1], part)[1].mean() > 0.9


def test_a_saved_model_predicts_the_same(planted, tmp_path):
    _, model, part = planted
    storage.save(model, tmp_path / "model")
    np.testing.assert_allclose(
        *(each.predict([part])[0].probabilities for each in (storage.load(tmp_path / "model"), model)), atol=1e-4
    )
    (tmp_path / "model").write_bytes(b"not a model")
    with pytest.raises(ModelError, match="Fit it again"):
        storage.load(tmp_path / "model")


def test_a_bounded_sample_fits_as_well_as_the_whole(planted, monkeypatch):
    log, model, part = planted
    monkeypatch.setattr(blocks, "MAX_SOLUTIONS", 400)
    monkeypatch.setattr(blocks, "STRETCH", 200)
    assert len(blocks.bounded([part])[0].solutions) == 400
    assert best_links(log, Linker.fit([part], WINDOW), part)[1].mean() > best_links(log, model, part)[1].mean() - 0.05


def test_long_chains_are_learnt(encoder):
    log = planted_log(150, solutions=4)
    probabilities, right = best_links(log, *cold(log, encoder))
    assert (right & (probabilities > 0.4)).mean() > 0.93


@pytest.mark.parametrize("flaw", ["dates", "dated solutions", "shift starts", "early"])
def test_rough_clocks_still_link(flaw, encoder):
    log = planted_log(200)
    times, solution = log["datetime"], log["type"] == "solution"
    log["datetime"] = {
        "dates": times.dt.normalize(),
        "dated solutions": times.mask(solution, times.dt.normalize()),
        "shift starts": times.dt.floor("8h") + pd.Timedelta(hours=6),
        "early": times.mask(solution & (log.index % 3 == 0), times.shift() - pd.Timedelta(minutes=20)),
    }[flaw]
    probabilities, right = best_links(log, *cold(log, encoder))
    assert (right & (probabilities > 0.4)).mean() > 0.9


def test_links_written_as_one_entry_do_not_teach_a_delay_of_zero(encoder):
    log = planted_log(300)
    history = log.index < 400
    log["datetime"] = log["datetime"].mask(history, log.groupby("chain_id")["datetime"].transform("min"))
    (part,) = slices_of(log.assign(chain_id=log["chain_id"].where(history, "")), encoder)
    assert Linker.fit([part], WINDOW).tenants[""].priors.survival(np.array([0.25]))[REPORTED] > 0.95


@pytest.mark.parametrize("hours", [0.01, 2000], ids=["within a minute", "after months"])
def test_delays_far_from_those_of_shift_books_are_learnt(hours, encoder):
    log = planted_log(200, gap=hours / 2 if hours < 1 else 100, places=200)
    opened = log.groupby("chain_id")["datetime"].transform("min")
    log["datetime"] = (opened + pd.to_timedelta((log["type"] == "solution") * hours, "h")).dt.floor("s")
    probabilities, right = best_links(log, *cold(log, encoder))
    assert (right & (probabilities > 0.4)).mean() > 0.85


def test_a_log_in_which_nothing_fits_says_so(encoder, caplog):
    solutions = [(f"s{n}", n, "solution", f"seal {n} replaced") for n in range(40)]
    cold(log_of(*solutions, *((f"p{n}", 900 + n, "problem", f"leak {n}") for n in range(40))), encoder)
    assert "Hardly any solution fits a problem" in caplog.text
