import pytest

import recommender
from recommender import Store
from recommender.cases.states import also_closed
from recommender.logs import read_log
from tests.builders import log_of

IDS = ["2", "12", "13", "4711", "4712", "470001", "470002", "INC0042"]
LOG = log_of(
    ("4710", 0, "problem", "Pumpe undicht", {"chain_id": "a"}),
    ("4711", 1, "problem", "Pfütze an der Pumpe", {"chain_id": "b"}),
    ("s1", 2, "solution", "Auf Reservepumpe umgestellt", {"chain_id": "a"}),
    ("s2", 3, "solution", "Dichtung getauscht, behebt auch 4711 und 4712", {"chain_id": "a"}),
    ("4712", 1, "problem", "Tür klemmt", {"chain_id": "a", "tenant_id": "other"}),
).replace({"tenant_id": {"": "ours"}})
STEPS = [["", ""], ["", ""], ["temporary", ""], ["repair", '["4711"]'], ["", ""]]


def closed_by(text, rejected=""):
    problems = [(name, 0, "problem", "leak", {"chain_id": name}) for name in [*IDS, "4700"]]
    log = log_of(*problems, ("4799", 99, "problem", "later"), ("s", 1, "solution", text, {"chain_id": "4700"}))
    records = read_log(log).records.assign(rejected_ids=rejected)
    return sorted(records["record_id"][also_closed(records)["problem"]])


@pytest.mark.parametrize(
    ("text", "closed"),
    [
        ("Dichtung getauscht, behebt auch 4711 und 4712", ["4711", "4712"]),
        ("Replaced the seal, also fixes #12", ["12"]),
        ("Closes #12, #13 and INC-42.", ["12", "13", "INC0042"]),
        ("Lager getauscht. Damit ist auch 4712 erledigt", ["4712"]),
        ("zu Meldungen 4700, 4711: Lager getauscht", ["4711"]),
        ("Meldung 4711/4712 erledigt", ["4711", "4712"]),
        ("470001, 470002 Lager getauscht", ["470001", "470002"]),
        ("Closes ticket 4711, 12 bolts changed", ["4711"]),
        ("Behebt auch 4711, aber nicht 4712", ["4711"]),
        ("Meldung 4711 erledigt, Meldung 4712 bleibt offen", ["4711"]),
        ("behebt auch 4799 und 4999", []),
        ("Also fixed 2 leaks", []),
        ("Fixed #12 and #13 burners", []),
        ("Pumpe 4711 erledigt", []),
        ("Does not fix ticket 4711 and 4712", []),
        ("Lager getauscht, siehe Meldung 4711 und 4712", []),
        ("Lager wegen Meldung 4711 getauscht", []),
    ],
)
def test_a_solution_closes_the_other_problems_that_it_says_it_does(text, closed):
    assert closed_by(text) == closed


def test_a_rejected_problem_is_not_closed():
    assert closed_by("behebt auch 4711 und 4712", rejected='["4711"]') == ["4712"]


def test_an_output_has_its_steps_keeps_the_users_role_and_links_again_to_the_same(tmp_path):
    linking = recommender.link(LOG.assign(role="fitter"), rerank="never")
    assert linking.frame[["role", "also_closes"]].to_numpy().tolist() == STEPS
    assert (set(linking.frame["input_role"]), linking.frame["chain_id"].tolist()) == ({"fitter"}, list("abaaa"))
    linking.write(first := tmp_path / "first.csv")
    recommender.link(first, rerank="never").write(again := tmp_path / "again.csv")
    assert again.read_text() == first.read_text()

    edited = linking.frame.assign(role="foreman").replace({"text": {LOG["text"][3]: "Dichtung getauscht"}})
    frame = recommender.link(edited, rerank="never").frame
    assert frame.loc[3, ["role", "also_closes", "input_role", "input_role (2)"]].tolist() == [
        *("repair", "", "fitter", "foreman")
    ]


def test_a_store_gives_the_same_steps_and_takes_its_export_back_unchanged(tmp_path):
    store = Store.open(tmp_path, create=True)
    store.ingest(LOG.assign(role="fitter"))
    for frame in (store.export(), store.history()):
        assert frame.set_index("record_id").loc[LOG["record_id"], ["role", "also_closes"]].to_numpy().tolist() == STEPS
    assert store.chain("s1")["also_closes"].tolist() == ["", "", '["4711"]']
    assert set(store.export()["input_role"]) == {"fitter"}
    assert store.ingest(store.export()).unchanged == len(LOG)
