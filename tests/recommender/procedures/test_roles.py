import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender.procedures import ROLES
from recommender.procedures.roles import find_roles

UNSEEN = {
    "checked": [
        "Motor durchgemessen, Ursache noch unklar",
        "Kupplung muss ersetzt werden, ist bestellt",
        "Inspected the coupling, no fault found",
        "The impeller will be replaced when the part arrives",
    ],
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
        "Cleaned the sensor",
    ],
    "confirmation": ["Lüfter läuft wieder normal", "Nachkontrolle ok", "Fan running fine again", "Leak test passed"],
}


@pytest.mark.parametrize("role", UNSEEN)
def test_texts_that_are_no_examples_get_their_role_in_both_languages(role):
    assert [ROLES[found] for found in find_roles(UNSEEN[role])] == [role] * 4


@given(
    st.lists(st.text(max_size=12) | st.sampled_from([text for some in UNSEEN.values() for text in some]), max_size=5)
)
@settings(max_examples=8)
def test_a_role_depends_on_no_other_text(texts):
    assert find_roles(texts).tolist() == [find_roles([text])[0] for text in texts]
