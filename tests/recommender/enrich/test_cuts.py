import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender.enrich import cuts
from recommender.enrich.cuts import divide


@pytest.mark.parametrize("joiner", [", ", "; ", " - ", " – ", " -> ", ">> ", " => ", " → ", "\n", ": ", " / "])
def test_an_entry_is_divided_at_any_usual_mark(joiner):
    pairs = [("kein Ton", "Kontakte gereinigt"), ("Fan noisy, bearing worn", "replaced bearing, tested ok")]
    assert divide([joiner.join(pair) for pair in pairs]) == {joiner.join(pair): pair for pair in pairs}


@pytest.mark.parametrize(
    "pair",
    [
        ("Druck > 2,5 bar seit 14:30, Ventil klemmt.", "Zu- und Ablauf gereinigt."),
        ("P-101A leaking at 3.5 bar.", "Seal replaced. Running again."),
    ],
)
def test_numbers_tags_and_shortened_words_stay_whole(pair):
    assert divide([" ".join(pair)]) == {" ".join(pair): pair}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Pump leaking, floor is wet",
        "Motor defekt -> kein Druck",
        "Pumpe undicht, Dichtung muss getauscht werden",
        "Belt worn, not replaced yet",
        "Replaced the belt, cleaned the pulley",
        "Motor defekt u. Getriebe muss getauscht werden",
        "Spätschicht: Dichtung getauscht",
    ],
)
def test_a_problem_alone_or_a_fix_alone_stays_whole(text):
    assert divide([text]) == {}


def test_a_log_teaches_its_own_word_for_a_repair():
    parts = ["pump", "valve", "hose", "fan", "motor", "filter", "coupling", "sensor"]
    taught = [f"{part} {n} broken, replaced {part}, xchg per wi 7" for part in parts for n in range(4)]
    text = "gearbox broken, xchg per wi 7"
    assert text not in divide([text])
    assert divide([text, *taught])[text] == ("gearbox broken", "xchg per wi 7")


def test_entries_beyond_the_training_sample_are_divided_as_well(monkeypatch):
    monkeypatch.setattr(cuts, "SAMPLE", 4)
    texts = [f"Pump {n} leaking, replaced the seal" for n in range(10)]
    assert set(divide([*texts, "", "17", "?"])) == set(texts)


PIECES = st.sampled_from(["Pumpe defekt", "seal replaced", "gereinigt", "4,5", "ü", ", ", ". ", "->", " - ", "\n", " "])


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.lists(st.lists(PIECES, max_size=8).map("".join), max_size=12))
def test_no_word_is_lost_and_no_part_is_empty(texts):
    for text, (problem, fix) in divide(texts).items():
        assert problem and fix
        assert re.findall(r"\w+", f"{problem} {fix}") == re.findall(r"\w+", text)
