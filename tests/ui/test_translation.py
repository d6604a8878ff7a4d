import ast
import pickle
import re
from datetime import datetime
from string import Formatter

import pandas as pd
import pytest

import recommender
from recommender import InputError
from recommender.reasons import clause, reason
from tests.ui import catalogues
from ui.cli.common import say
from ui.translation import LANGUAGES, preferred, translator_for

ENGLISH, GERMAN = map(translator_for, LANGUAGES)


def fields(forms):
    forms = [forms] if isinstance(forms, str) else forms
    return {field[1:] for form in forms for field in Formatter().parse(form) if field[1] is not None}


def phrases(language):
    entries = [each for each in catalogues.read(f"pages.{language}.po") if each.id]
    return {each.id[0] if each.pluralizable else each.id: fields(each.string) for each in entries}


def test_both_languages_have_the_same_phrases_with_the_same_placeholders():
    assert phrases("de") == phrases("en")


def test_every_phrase_that_the_code_names_exists():
    files = [file for kind in ("py", "html") for file in (catalogues.ROOT / "ui").rglob(f"*.{kind}")]
    source, keys = "".join(file.read_text(encoding="utf-8") for file in files), set(phrases("en"))
    sections = "|".join({key.partition(".")[0] for key in keys})
    named = set(re.findall(rf"""["']((?:{sections})\.\w*[a-z0-9])["']""", source))
    assert len(named) > 100
    assert {key for key in named - keys if not key.endswith((".html", ".js", ".css", ".xlsx"))} == set()


def test_every_message_is_in_german_with_the_same_values():
    german = {each.id: each.string for each in catalogues.read("messages.de.po") if each.id}
    assert set(german) == set(catalogues.templates()), "Run `python -m tests.ui.catalogues`, and translate."
    assert [key for key, text in german.items() if not text or not all(text) or fields(text) != fields(key)] == []


def test_no_value_is_written_into_a_template():
    files = [file for top in ("index", "rerank", "recommender", "ui") for file in (catalogues.ROOT / top).rglob("*.py")]
    makers = {*catalogues.KEYWORDS, "ModelError", "StorageError", "CredentialsError"}
    calls = [
        (file.name, node.lineno)
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in makers
        if any(isinstance(each, ast.JoinedStr | ast.BinOp) for each in node.args)
    ]
    assert calls == []


def test_a_remedy_is_named_as_it_is_given_where_it_is_shown():
    log = pd.DataFrame({"datetime": ["2024-03-01", "{soon}"], "text": ["Pumpe undicht", "Dichtung getauscht"]})
    with pytest.raises(InputError) as raised:
        recommender.link(log)
    message = pickle.loads(pickle.dumps(raised.value)).message
    assert "Or use Profile(skip_bad_rows=True) to" in str(raised.value)
    assert "Or use --skip-bad-rows to" in say(message)
    assert "Or use “Skip unreadable rows” to" in ENGLISH.say(message)
    assert "ein unlesbares Datum in Zeile 1 („{soon}“)" in GERMAN.say(message)
    assert "wählen Sie „Unlesbare Zeilen überspringen“" in GERMAN.say(message)


def test_numbers_and_dates_follow_the_language():
    values = {"n": 1200, "last": datetime(2025, 3, 4)}
    assert ENGLISH("search.used", **values) == "1,200 times, last on 4 Mar 2025"
    assert GERMAN("search.used", **values) == "1.200-mal, zuletzt am 4. März 2025"
    assert GERMAN("search.used", **values | {"n": 1}) == "Einmal, am 4. März 2025"
    assert [ENGLISH.percent(share) for share in (0.999, 1, float("nan"))] == ["99%", "100%", "–"]
    assert GERMAN.percent(0.1234, 1) == "12,3\u00a0%"


def test_a_reason_keeps_the_words_that_it_quotes():
    coded = reason(
        [
            clause("in one chain with {id}: ", id="4=7"),
            clause("same area"),
            clause("both mention {word}", word="same day"),
            clause("reranker raises the odds {factor:g}-fold", factor=2.5),
        ]
    )
    english = "in one chain with 4=7: same area; both mention same day; reranker raises the odds 2.5-fold"
    german = "in einem Vorgang mit 4=7: gleicher Bereich; beide nennen same day; der Reranker hebt die Chance um den "
    assert GERMAN.reason(coded) == german + "Faktor 2,5"
    assert ENGLISH.reason(coded) == GERMAN.reason(english) == english


@pytest.mark.parametrize(
    ("chosen", "accepted", "language"), [("", "fr,de-CH;q=0.8,en", "de"), ("en", "de", "en"), ("../x", "fr", "en")]
)
def test_a_choice_outranks_the_browsers_languages(chosen, accepted, language):
    assert preferred(chosen, accepted).language == language
