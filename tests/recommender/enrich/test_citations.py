import pytest

from recommender.enrich.citations import find_citations


@pytest.mark.parametrize(
    ("text", "problem_id", "expected"),
    [
        ("zu Meldung 4711: erledigt", "4711", "cited"),
        ("Störmeldung Nr. 12 behoben", "12", "cited"),
        ("see ticket #77.", "77", "cited"),
        ("10004711 erledigt", "000010004711", "cited"),
        ("closes inc0012345", "INC0012345", "cited"),
        ("Meldung M4711", "M-4711", "cited"),
        ("zu 4711 Dichtung neu", "4711", "mentioned"),
        ("2 Schrauben ersetzt", "2", None),
        ("auf 1450 rpm gestellt", "1450", None),
        ("Meldung 12.03. erledigt", "12", None),
        ("Problem 2x geprüft", "2", None),
        ("Umrichter Fehlermeldung 12 quittiert", "12", None),
        ("Problem 20 Minuten später behoben", "20", None),
        ("abgedichtet, Problem: 3 Schrauben lose", "3", None),
        ("zu Meldung 12 erledigt", "12", "cited"),
        ("Meldung 47110", "4711", None),
    ],
)
def test_an_id_counts_where_it_is_meant_as_one(text, problem_id, expected):
    cited, mentioned = find_citations([text], [problem_id])
    assert (len(cited), len(mentioned)) == (expected == "cited", expected == "mentioned")
