import io
from importlib import resources

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import recommender
from index.encoders import load_encoder
from recommender.enrich import types
from recommender.enrich.preparation import prepare
from recommender.logs import Profile, read_log

SAMPLE = pd.read_csv(resources.files("recommender") / "data" / "sample.csv", dtype=str, keep_default_na=False)
UNTYPED = SAMPLE.drop(columns="type")


@pytest.fixture(scope="module")
def encoder():
    return load_encoder()


def entries(*texts, **columns):
    return pd.DataFrame({"datetime": "2025-03-01 08:00", "text": texts, **columns})


def macro_f1(log, rows=slice(None)):
    return f1_score(SAMPLE["type"][rows], log.records["type"][rows], average="macro")


def test_a_log_without_types_gets_them_marked_as_inferred(encoder):
    log = prepare(read_log(UNTYPED), encoder)
    assert macro_f1(log) > 0.8
    assert set(log.table["type_source"]) == {"inferred"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Kreiselpumpe undicht, fördert nicht mehr", "problem"),
        ("Laufrad erneuert und Gehäuse gereinigt", "solution"),
        ("Morgen kommt Besuch aus der Zentrale", "information"),
        ("Conveyor won't run, gearbox is leaking", "problem"),
        ("Replaced the gearbox and tested it", "solution"),
        ("Team meeting next Monday in the canteen", "information"),
        ("", "information"),
    ],
)
def test_a_single_plain_entry_is_typed(text, expected, encoder):
    assert prepare(read_log(entries(text, record_id="1")), encoder).records["type"][0] == expected


def test_typed_records_teach_the_words_of_their_log(encoder):
    codes = {"problem": "ZQX", "solution": "KLV", "information": "WMB"}
    types = list(codes) * 60
    texts = [f"{codes[kind]} {number}" for number, kind in enumerate(types)]
    log = prepare(read_log(entries(*texts, type=types[:150] + [""] * 30)), encoder)
    assert log.records["type"].tolist() == types
    assert log.table["type_source"].tolist() == ["given"] * 150 + ["inferred"] * 30


def test_a_type_that_no_typed_record_has_is_still_found(encoder):
    typed = (SAMPLE["type"] != "information") & (SAMPLE.index % 2 == 0)
    log = prepare(read_log(SAMPLE.assign(type=SAMPLE["type"].where(typed, ""))), encoder)
    assert macro_f1(log, ~typed) > 0.75


def test_texts_beyond_the_training_sample_are_typed_as_well(encoder, monkeypatch):
    monkeypatch.setattr(types, "SAMPLE", 100)
    assert macro_f1(prepare(read_log(UNTYPED), encoder)) > 0.8


def test_a_wrong_type_is_flagged_and_kept(encoder, caplog):
    texts = "Pumpe defekt, läuft nicht mehr", "Replaced the seal and cleaned the pump", "Valve leaking, does not close"
    wrong = entries(*texts, type=["solution", "problem", "information"], tenant_id="riverside")
    with caplog.at_level("INFO", "recommender"):
        log = prepare(read_log(pd.concat([wrong, SAMPLE])), encoder)
    assert log.table["suggested_type"][:3].tolist() == ["problem", "solution", "problem"]
    assert (log.table["suggested_type"][3:] != "").mean() < 0.02
    assert log.records["type"][:3].tolist() == wrong["type"].tolist()
    assert "look wrong" in caplog.text


def test_a_well_typed_log_gains_no_column(encoder):
    log = read_log(entries("Pump leaking", "Seal replaced", type=["problem", "solution"]))
    assert prepare(log, encoder).table.equals(log.table)


def test_few_information_records_are_embedded(encoder):
    class Counting:
        texts = 0

        def encode(self, texts, progress):
            self.texts += len(texts)
            return encoder.encode(texts, progress)

    counting = Counting()
    prepare(read_log(entries(*(f"Batch {n} started" for n in range(5000)), type="information")), counting)
    assert counting.texts <= 100


def test_an_unreadable_row_stays_untyped(encoder):
    frame = entries("Pump leaking", "Seal replaced").assign(datetime=["2025-03-01", "soon"])
    log = prepare(read_log(frame, Profile(skip_bad_rows=True)), encoder)
    assert log.records["type"].tolist() == ["problem", ""]


def test_an_accepted_link_settles_both_types(encoder):
    frame = entries("Meeting on Friday", "Pump leaking", record_id=["1", "2"], chain_id="A")
    log = prepare(read_log(frame.assign(link_status=["", "accepted"], linked_to=["", "1"])), encoder)
    assert log.records["type"].tolist() == ["problem", "solution"]


@settings(derandomize=True, deadline=None, max_examples=3)
@given(st.permutations(range(60)))
def test_the_order_of_the_rows_changes_nothing(encoder, order):
    frame = SAMPLE[:60].assign(type=SAMPLE["type"].where(SAMPLE.index % 3 == 0, ""), chain_id="")
    frame.loc[::7, "text"] += " -> Dichtung getauscht"

    def prepared(rows):
        return prepare(read_log(rows), encoder, split=True).records.set_index("record_id").sort_index()

    assert prepared(frame.iloc[order]).equals(prepared(frame))


@pytest.mark.parametrize("split", [False, True])
def test_linking_the_output_again_gives_the_same_output(split):
    frame = UNTYPED[:60].assign(chain_id="")
    frame.loc[::7, "text"] += " -> Dichtung getauscht"
    first = recommender.link(frame, split=split, rerank="never").frame.to_csv(index=False)
    again = pd.read_csv(io.StringIO(first), dtype=str, keep_default_na=False)
    assert recommender.link(again, split=split, rerank="never").frame.to_csv(index=False) == first
