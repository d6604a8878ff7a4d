import json
import tracemalloc

import pytest

from tests.ui.http.plants import record
from ui.http import guard

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "X-Forwarded-Host", "X-Real-IP", "Via"])
def test_what_a_proxy_passes_on_needs_a_credential(store, connect, header):
    assert connect(store).get("info", headers={header: "10.0.0.7"}).status_code == 403
    assert connect(store, "anna").get("info", headers={header: "10.0.0.7"}).status_code == 200


def test_a_caller_who_floods_is_refused_and_holds_up_no_other(store, connect, monkeypatch):
    monkeypatch.setattr(guard, "REQUESTS_PER_SECOND", 0.01)
    monkeypatch.setattr(guard, "BURST", 2.5)
    anna, ben = connect(store, "anna"), connect(store, "ben")
    answers = [anna.get("health") for _ in range(5)]
    assert [each.status_code for each in answers] == [200, 200, 200, 429, 429]
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 100
    assert anna.get("health", headers=ben.headers).status_code == 200


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("search", lambda: {f"field{n}": 1 for n in range(400_000)}),
        ("records", lambda: {f"field{n}": 1 for n in range(400_000)}),
        ("records", lambda: {"records": [{}] * 2_000_000}),
        ("records", lambda: {"records": [{f"field{n}": 1 for n in range(90_000)}]}),
        ("records", lambda: {"records": [dict.fromkeys("abcdefghijklmno", 1)] * 5000}),
    ],
)
def test_a_body_of_many_small_values_is_refused_without_taking_much_memory(client, route, body):
    content = json.dumps(body()).encode()
    tracemalloc.start()
    status = client.post(route, content=content, headers=JSON).status_code
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status in (413, 422), peak < 30e6) == (True, True), peak


def test_the_most_records_with_all_their_fields_are_within_the_limit():
    full = record("1", tenant_id="t", chain_id="c", funcloc="f", shift_id="s", author="a", craft="c")
    guard.check_values(json.dumps({"records": [full] * 5000}).encode())
    with pytest.raises(guard.HTTPException, match="413"):
        guard.check_values(json.dumps({"records": [full] * 10_000}).encode())
