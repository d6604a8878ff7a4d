"""What the first release wrote still works. If a test here fails, mend the code and leave `formats/` as it is."""

import io
import json

import pandas as pd
import pyarrow as pa
import pytest

import recommender
from recommender.store import manifest
from recommender.store.schema import with_new_columns
from rerank.models.architectures import ARCHITECTURES
from tests.builders import planted_log
from tests.release.frozen import FORMATS, SECRET, log_ratios, thaw_model, thaw_store
from ui.access import read_credentials

FROZEN = sorted(path.parent.name for path in FORMATS.glob("model-1/*/model.json"))
RELEASED_STORES = RELEASED_MODELS = (1, 2)
LAST_ID = "470191"
"""The frozen store's last problem, a dripping loading arm that has no solution yet."""


@pytest.fixture(params=RELEASED_STORES)
def version(request):
    return request.param


@pytest.fixture
def store(version, tmp_path):
    return thaw_store(tmp_path, version)


def cells(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)


def test_the_released_formats_are_frozen():
    names = [
        *(f"store-{each}.tar.xz" for each in RELEASED_STORES),
        *(f"model-{version}/{each}" for version in RELEASED_MODELS for each in ARCHITECTURES),
    ]
    assert [name for name in names if not (FORMATS / name).exists()] == [], "Run `python -m tests.release.freeze`."


@pytest.mark.parametrize("migrated", [False, True])
def test_a_store_has_its_records_links_and_decisions(store, version, migrated):
    if migrated:
        store.set_glossary({})
    then = cells(FORMATS / f"store-{version}.csv")
    now = cells(io.StringIO(store.export()[then.columns].to_csv(index=False)))
    pd.testing.assert_frame_equal(now.mask(now == "routine work", then), then)
    handed_out = then[(then["link_status"] == "linked") | (then["reason"] == "accepted by a person")]
    assert sorted(store.changes(0)["solution_id"]) == sorted(handed_out["record_id"])
    assert store.info().format_version == (manifest.FORMAT_VERSION if migrated else version)


def test_a_backup_of_an_old_store_is_whole(store, tmp_path):
    store.backup(tmp_path / "copy")
    pd.testing.assert_frame_equal(recommender.Store.open(tmp_path / "copy").export(), store.export())


def test_the_old_default_window_becomes_the_new_one(tmp_path):
    store = thaw_store(tmp_path, 1)
    file = store.folder / manifest.MANIFEST_FILE
    file.write_text(file.read_text().replace('"window": 240', '"window": 336'))
    assert store.info().window_hours == 365 * 24
    store.link(window="14d")
    assert store.info().window_hours == 14 * 24


def test_authors_come_out_of_the_other_columns_and_a_users_state_moves_aside():
    rows = pa.table({"others": ['{"Ersteller": "KM", "state": "open"}', "{}"]})
    assert with_new_columns(rows, ["author", "craft", "others"]).to_pydict() == {
        "author": ["KM", ""],
        "craft": ["", ""],
        "others": ['{"Ersteller": "KM", "input_state": "open"}', "{}"],
    }


def test_a_store_has_its_settings_audit_questions_and_credential(store, version):
    info, audit, portal = store.info(), store.audit(), read_credentials(store.folder)["portal"]
    assert (info.run, info.window_hours, info.threshold, info.omitted) == (3, 240, 0.5, ("author",))
    assert (audit.precision.right, audit.precision.unsure, audit.precision.unanswered) == (1, 1, 8)
    assert store.link().refitted == (version == 1)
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


def test_a_store_takes_a_shift_and_learns_its_evidence_again(store, version, sample):
    known = sample[: sample.index[sample["record_id"] == LAST_ID][0] + 1].assign(crew="B", author="someone")
    fix = known.iloc[-1].to_dict() | {"record_id": "new", "type": "solution", "datetime": "2025-03-07 19:00:00"}
    ingested = store.ingest(pd.concat([known, pd.DataFrame([fix | {"text": "Dichtung am Verladearm erneuert"}])]))
    assert (ingested.added, ingested.updated, ingested.forgotten) == (1, 0, 1)
    run = store.link()
    assert (run.number, run.refitted) == (4, version == 1)
    links = store.history().set_index("record_id")["linked_to"]
    assert links[["new", "820418", "820454"]].tolist() == [LAST_ID, "820415", ""]


def test_each_table_of_a_store_can_still_be_written(store):
    audit = store.audit()
    assert store.answer_audit(audit.audit_id, {audit.items[1].item_id: "wrong"}).precision.wrong == 1
    store.undo(store.mark("470140", "cleared"))
    assert store.forget(["820455"]) == 1
    assert store.link().ran
    assert store.chain("820459")["record_id"].tolist() == ["820459"]


@pytest.mark.parametrize("architecture", FROZEN)
def test_a_model_gives_the_scores_that_it_gave(architecture, version, tmp_path, own_cache):
    then = json.loads((FORMATS / f"model-{version}" / architecture / "scores.json").read_bytes())
    in_int8 = (architecture, version) == ("pr-cdlm", 2)
    assert log_ratios(thaw_model(tmp_path, architecture, version)) == pytest.approx(then, abs=0.1 if in_int8 else 1e-3)


def test_a_model_is_converted_and_links(tmp_path, own_cache):
    model, log = thaw_model(tmp_path, "pr-cdlm"), planted_log(20, gap=1, places=0).drop(columns="chain_id")
    then = json.loads((FORMATS / "model-1" / "pr-cdlm" / "scores.json").read_bytes())
    assert log_ratios(model, device=None) == pytest.approx(then, abs=0.05)
    assert recommender.link(log, model=model, encoder=model / "encoder").frame["reason"].str.contains("-fold").any()
