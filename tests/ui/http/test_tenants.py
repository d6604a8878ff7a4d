"""A credential for one tenant must get the answers of a store that never held another."""

import re

import pandas as pd
import pytest

from recommender import Store
from tests.ui.http.plants import NORTH, operations, record

TENANTS = ("NORTH", "south", "nowhere", "", "north' OR '1'='1")
IDS = ("1", "5", "71", "99", "' OR 1=1 --")
QUERIES = (
    "leak at the mechanical seal", "fan bearing noisy", "conveyor belt off track", "autoclave overheats",
    "zirconum seal", "P101A", "Z-999",
)  # fmt: skip
UNREPEATABLE = re.compile(r'"(decision_id|ingested|decided)":"[^"]*"|[0-9a-f]{32}')
LEARNT = re.compile(r'confidence":0\.\d+|"reason":"[^"]*"')
"""The evidence is weighed on the whole store, so the other tenant may shift a link's confidence and reason."""


class Twins:
    """Sends each request to both stores and insists on one answer."""

    def __init__(self, shared, alone):
        self.clients, self.succeeded, self.seen = (shared, alone), set(), ""

    def __call__(self, method, route, ids=("", ""), **request):
        request = {part: {k: v for k, v in fields.items() if v is not None} for part, fields in request.items()}
        responses = [
            client.request(method, route.format(decision_id=decision_id), **request)
            for client, decision_id in zip(self.clients, ids, strict=True)
        ]
        shared, alone = ((each.status_code, LEARNT.sub("", UNREPEATABLE.sub("", each.text))) for each in responses)
        assert shared == alone, (method, route, request)
        assert shared[0] < 500
        if responses[0].is_success:
            self.succeeded.add((method, route))
            self.seen += responses[0].text
        return responses


@pytest.fixture
def twins(store, connect, tmp_path):
    alone = Store.open(tmp_path / "alone", create=True)
    alone.ingest(NORTH)
    return Twins(connect(store, "anna", ["north"]), connect(alone, "anna", ["north"]))


def read_everything(ask):
    ask("GET", "health")
    ask("GET", "info")
    for text in QUERIES:
        ask("POST", "search", json={"text": text, "funcloc": "A-P101A"})
        ask("POST", "suggestions", json={"text": text, "funcloc": "A-P101A"})
    for record_id in IDS:
        ask("GET", "chain", params={"record_id": record_id})
    ask("GET", "marks")
    ask("GET", "decisions")
    ask("GET", "report", params={"craft": "none"})
    for funcloc in ("", "A", "Z"):
        ask("GET", "report", params={"funcloc": funcloc})


def test_no_route_tells_a_tenant_anything_of_another(twins, store):
    ask = twins
    theirs = [store.mark("2", "discouraged", tenant="south"), store.decide("5", "accepted", "6", tenant="south")]
    south = store.history(tenant="south")
    read_everything(ask)

    for tenant in TENANTS:
        ask("POST", "search", json={"text": QUERIES[0], "tenant": tenant})
        ask("GET", "report", params={"tenant": tenant})
        ask("GET", "chain", params={"record_id": "1", "tenant": tenant})
        ask("POST", "marks", json={"solution_id": "4", "mark": "helped", "tenant": tenant})
        ask(
            "POST",
            "decisions",
            json={"solution_id": "5", "verdict": "rejected", "problem_ids": ["6"], "tenant": tenant},
        )
        ask("POST", "records", json={"records": [record("74", tenant_id=tenant)]})
    for record_id in ("70", "72", "99"):
        ask("POST", "marks", json={"solution_id": record_id, "mark": "discouraged"})
        ask("POST", "decisions", json={"solution_id": record_id, "verdict": "accepted", "problem_ids": ["7"]})
    for record_id in ("71", "99", "7"):
        said = ask("POST", "decisions", json={"solution_id": "6", "verdict": "accepted", "problem_ids": [record_id]})
    ask("DELETE", "decisions/{decision_id}", [each.json()["decision_id"] for each in said])
    for decision_id in theirs:
        assert ask("DELETE", "decisions/{decision_id}", [decision_id] * 2)[0].status_code == 404
    ask("POST", "records", json={"records": [record("75", "Valve V-3 greased", type="solution", chain_id="c3")]})
    pd.testing.assert_frame_equal(store.history(tenant="south"), south)

    assert ask("POST", "link")[0].json()["added"] > 0
    store.ingest(pd.DataFrame([record("76", "Zirconium furnace tripped", tenant_id="south")]))
    ask("POST", "link")
    read_everything(ask)

    assert ask.succeeded == operations(ask.clients[0]), "Every route needs its requests here."
    assert "Greased the bearing" in ask.seen
    assert not re.search("south|zirconium|descaled|overheats|bypassed", ask.seen, re.IGNORECASE)


def test_a_credential_for_all_tenants_sees_what_the_other_test_hides(store, connect):
    client = connect(store, "admin")
    assert "Descaled the autoclave" in client.post("search", json={"text": "autoclave overheats"}).text
    assert [each["tenant_id"] for each in client.get("info").json()["tenants"]] == ["north", "south"]
    assert "Name the tenant" in client.get("chain", params={"record_id": "1"}).json()["detail"]
    assert "zirconium" in client.get("chain", params={"record_id": "1", "tenant": "south"}).text


def test_one_foreign_record_keeps_the_whole_request_out(store, connect):
    records = [record("80", tenant_id="north"), record("81", tenant_id="south")]
    assert connect(store, "anna", ["north"]).post("records", json={"records": records}).status_code == 403
    assert not store.history()["record_id"].isin(["80", "81"]).any()


def test_a_reader_may_use_every_route_that_reads_and_none_that_writes(store, connect):
    decision_id, before = store.mark("72", "helped"), (store.folder / "store.json").read_bytes()
    client = connect(store, "portal", read_only=True)
    requests = {
        ("GET", "health"): (200, {}),
        ("GET", "info"): (200, {}),
        ("GET", "report"): (200, {}),
        ("GET", "marks"): (200, {}),
        ("GET", "decisions"): (200, {}),
        ("GET", "chain"): (200, {"params": {"record_id": "71"}}),
        ("POST", "search"): (200, {"json": {"text": "leak"}}),
        ("POST", "suggestions"): (200, {"json": {"text": "leak"}}),
        ("POST", "records"): (403, {"json": {"records": [record("80")]}}),
        ("POST", "link"): (403, {}),
        ("POST", "decisions"): (403, {"json": {"solution_id": "72", "verdict": "rejected", "problem_ids": ["71"]}}),
        ("POST", "marks"): (403, {"json": {"solution_id": "72", "mark": "discouraged"}}),
        ("DELETE", "decisions/{decision_id}"): (403, {}),
    }
    assert set(requests) == operations(client)
    for (method, route), (status, request) in requests.items():
        assert client.request(method, route.format(decision_id=decision_id), **request).status_code == status, route
    assert (store.folder / "store.json").read_bytes() == before
