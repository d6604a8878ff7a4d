import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender.enrich.classifier import KINDS, shipped
from recommender.kinds import ROLES
from rerank import records

UNSEEN = {
    "checked": [
        "Motor durchgemessen, Ursache noch unklar",
        "Lager abgehört, klingt rau, noch nichts gemacht",
        "Inspected the coupling, no fault found",
        "Traced it to the supply side, cause not yet known",
    ],
    "waiting": ["Kupplung muss ersetzt werden, ist bestellt", "The impeller will be replaced when the part arrives"],
    "routine": ["Wöchentliche Schmierung laut Plan", "Probe gezogen, Werte eingetragen", "Monthly PM done on the fans"],
    "problem": ["P-101A GLRD tropft", "Not-Aus ohne Funktion", "K-12 won't start", "belt 4 squealing"],
    "information": ["Morgen Audit ab 9 Uhr", "Visitors on site tomorrow, wear your badges"],
    "temporary": [
        "Auf Pumpe B umgeschaltet",
        "Riss vorerst provisorisch abgeklebt",
        "Changed over to the standby fan",
        "Isolated the cooler and reduced the feed",
    ],
    "repair": [
        "Kupplung ersetzt, Probelauf i.O.",
        "Zahnriemen nachgespannt",
        "Isolated the pump, replaced the impeller, test run good",
        "Sensor was dirty, cleaned it",
    ],
    "confirmation": [
        "Lüfter läuft wieder normal",
        "Nachkontrolle: bleibt dicht",
        "Fan running fine again",
        "No more leaks since the repair",
    ],
}


def kinds(texts, among=KINDS):
    found = shipped().log_probabilities(texts)[:, [KINDS.index(kind) for kind in among]]
    return [among[best] for best in found.argmax(axis=1)]


@pytest.mark.parametrize("kind", UNSEEN)
def test_texts_get_their_kind_in_both_languages(kind):
    among = ROLES[:-1] if kind in ROLES[:-1] else KINDS  # Whether a step is routine work, only its log can tell.
    assert kinds(UNSEEN[kind], among) == [kind] * len(UNSEEN[kind])


@given(
    st.lists(st.text(max_size=12) | st.sampled_from([text for some in UNSEEN.values() for text in some]), max_size=5)
)
@settings(max_examples=8)
def test_a_kind_depends_on_no_other_text(texts):
    assert kinds(texts) == [kinds([text])[0] for text in texts]


def test_the_linker_reads_the_roles_in_the_classifiers_order():
    assert records.ROLES == ROLES
