"""What the first release wrote still works. If a test here fails, mend the code and leave `formats/` as it is."""

import io
import json

import pandas as pd
import pytest

import recommender
from recommender.store import manifest
from rerank.scorers import folder as layout
from rerank.scorers.architectures import DESIGNS
from tests.builders import planted_log
from tests.release.frozen import FORMATS, SECRET, log_ratios, thaw_model, thaw_store
from ui.credentials import read_credentials

ARCHITECTURES = sorted(path.parent.name for path in FORMATS.glob("model-1/*/model.json"))
LAST_ID = "470191"
"""The frozen store's last problem, a dripping loading arm that has no solution yet."""


@pytest.fixture
def store(tmp_path):
    return thaw_store(tmp_path)


def cells(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)


def test_the_present_formats_are_frozen():
    names = [f"store-{manifest.FORMAT_VERSION}.tar.xz", *(f"model-{layout.FORMAT_VERSION}/{each}" for each in DESIGNS)]
    assert [name for name in names if not (FORMATS / name).exists()] == [], "Run `python -m tests.release.freeze`."


def test_a_store_has_its_records_links_and_decisions(store):
    then = cells(FORMATS / "store-1.csv")
    pd.testing.assert_frame_equal(cells(io.StringIO(store.export()[then.columns].to_csv(index=False))), then)
    handed_out = then[(then["link_status"] == "linked") | (then["reason"] == "accepted by a person")]
    assert sorted(store.changes(0)["solution_id"]) == sorted(handed_out["record_id"])
    assert not store.link().ran


def test_a_store_has_its_settings_audit_questions_and_credential(store):
    info, audit, portal = store.info(), store.audit(), read_credentials(store.folder)["portal"]
    assert (info.run, info.window_hours, info.threshold, info.omitted) == (3, 240, 0.5, ("author",))
    assert (audit.precision.right, audit.precision.unsure, audit.precision.unanswered) == (1, 1, 8)
    questions = {question.solution.record_id: question for question in store.questions(100).items}
    assert questions["820459"].candidates[0].problem.record_id == "820455"
    assert (portal.fits(SECRET), portal.tenants, portal.read_only) == (True, ("riverside",), True)


def test_a_store_is_searched_with_its_vectors_marks_and_glossary(store):
    def fixes(text):
        return {fix.record_id: fix for fix in store.search(text, k=20).results}

    assert "470183" in fixes("stairwell lighting has failed")
    assert fixes("Kompressor Störung")["470140"].discouraged
    assert fixes("Gleitringdichtung tropft")["470122"].helped == 1
    assert "820418" in fixes("PLV")


def test_a_store_takes_a_shift_and_links_it_by_the_evidence_that_it_had_learnt(store, sample):
    known = sample[: sample.index[sample["record_id"] == LAST_ID][0] + 1].assign(crew="B", author="someone")
    fix = known.iloc[-1].to_dict() | {"record_id": "new", "type": "solution", "datetime": "2025-03-07 19:00:00"}
    ingested = store.ingest(pd.concat([known, pd.DataFrame([fix | {"text": "Dichtung am Verladearm erneuert"}])]))
    assert (ingested.added, ingested.updated, ingested.forgotten) == (1, 0, 1)
    run = store.link()
    assert (run.number, run.refitted) == (4, False)
    links = store.history().set_index("record_id")["linked_to"]
    assert links[["new", "820418", "820454"]].tolist() == [LAST_ID, "820415", ""]


def test_each_table_of_a_store_can_still_be_written(store):
    audit = store.audit()
    assert store.answer_audit(audit.audit_id, {audit.items[1].item_id: "wrong"}).precision.wrong == 1
    store.undo(store.mark("470140", "cleared"))
    assert store.forget(["820455"]) == 1
    assert store.link().refitted
    assert store.chain("820459")["record_id"].tolist() == ["820459"]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_model_gives_the_scores_that_it_gave(architecture, tmp_path):
    then = json.loads((FORMATS / "model-1" / architecture / "scores.json").read_bytes())
    assert log_ratios(thaw_model(tmp_path, architecture)) == pytest.approx(then, abs=1e-3)


def test_a_model_is_converted_and_links(tmp_path, own_cache):
    model, log = thaw_model(tmp_path, "pr-cdlm"), planted_log(20, gap=1, places=0).drop(columns="chain_id")
    then = json.loads((FORMATS / "model-1" / "pr-cdlm" / "scores.json").read_bytes())
    assert log_ratios(model, device=None) == pytest.approx(then, abs=0.05)
    assert recommender.link(log, model=model, encoder=model / "encoder").frame["reason"].str.contains("-fold").any()
