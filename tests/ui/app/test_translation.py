import re
from datetime import datetime
from pathlib import Path
from string import Formatter

import pytest

import ui
from ui.translation import LANGUAGES, preferred, translator_for

ENGLISH, GERMAN = map(translator_for, LANGUAGES)


def placeholders(words):
    """Of each phrase, those of its last form."""
    forms = {
        f"{section}.{name}": phrase[-1] if isinstance(phrase, list) else phrase
        for section, phrases in words.phrases.items()
        for name, phrase in phrases.items()
        if section != "reasons"
    }
    return {key: {field for _, field, _, _ in Formatter().parse(form) if field} for key, form in forms.items()}


def test_both_languages_have_the_same_phrases_with_the_same_placeholders():
    assert placeholders(GERMAN) == placeholders(ENGLISH)


def test_every_phrase_that_the_code_names_exists():
    files = [file for kind in ("py", "html") for file in Path(ui.__file__).parent.rglob(f"*.{kind}")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    named = set(re.findall(rf"""["']((?:{"|".join(ENGLISH.phrases)})\.\w*[a-z0-9])["']""", source))
    assert len(named) > 100
    assert named <= set(placeholders(ENGLISH))


def test_numbers_and_dates_follow_the_language():
    values = {"n": 1200, "last": datetime(2025, 3, 4)}
    assert ENGLISH("search.used", **values) == "1,200 times, last on 4 Mar 2025"
    assert GERMAN("search.used", **values) == "1.200-mal, zuletzt am 4. März 2025"
    assert GERMAN("search.used", **values | {"n": 1}) == "Einmal, am 4. März 2025"
    assert [ENGLISH.percent(share) for share in (0.999, 1, float("nan"))] == ["99%", "100%", "–"]


def test_every_reason_that_linking_gives_is_translated(server):
    history = server.store.history()
    parts = history["reason"][history["link_status"] == "linked"].str.split("; ").explode().unique()
    assert len(parts) > 20
    assert not [part for part in parts if GERMAN.reason(part) == part]


def test_a_reason_keeps_the_words_that_it_quotes():
    english = "in one chain with 47: same area; both mention same day; reranker raises the odds 2.5-fold"
    german = "in einem Vorgang mit 47: gleicher Bereich; beide nennen same day; der Reranker hebt die Chance um den "
    assert GERMAN.reason(english) == german + "Faktor 2,5"
    assert ENGLISH.reason(english) == english


@pytest.mark.parametrize(
    ("chosen", "accepted", "language"), [("", "fr,de-CH;q=0.8,en", "de"), ("en", "de", "en"), ("../x", "fr", "en")]
)
def test_a_choice_outranks_the_browsers_languages(chosen, accepted, language):
    assert preferred(chosen, accepted).language == language
