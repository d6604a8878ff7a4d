import errno
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio.to_thread
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender import Store
from recommender.store import transaction
from tests.ui.http.plants import record
from ui.http import bodies, guard, server

JSON = {"Content-Type": "application/json"}


def chain(client, record_id, tenant="north"):
    records = client.get("chain", params={"record_id": record_id, "tenant": tenant}).json()["records"]
    return {each["record_id"]: each for each in records}


def test_a_new_store_is_filled_linked_and_searched(tmp_path, connect):
    client = connect(Store.open(tmp_path / "new", create=True))
    assert client.post("search", json={"text": "valve sticks"}).json()["results"] == []
    fix = record("s", "Cleaned the stem of V-3", type="solution", datetime="2024-06-01T09:00", funcloc="A-V3")
    records = {"records": [record("p", funcloc="A-V3"), fix]}
    assert client.post("records", json=records).json()["added"] == 2
    assert client.post("records", json=records).json()["unchanged"] == 2
    assert client.get("report").json()["open_count"] == 1

    assert client.post("link").json() == {"added": 1, "withdrawn": 0, "run": 1}
    (found,) = client.post("search", json={"text": "the valve is sticking"}).json()["results"]
    source = found["sources"][0]
    assert (found["text"], source["link"], source["problem"]["record_id"]) == (fix["text"], "inferred", "p")
    assert client.get("report").json()["open"] == []
    assert client.get("info").json()["tenants"][0]["linked"] == 1


def test_an_update_keeps_the_fields_that_it_leaves_out(client):
    for time in (chain(client, "1")["2"]["datetime"], "2024-03-04T11:00+02:00"):
        update = record("2", "Fitted a new seal", type="solution", tenant_id="north", datetime=time)
        assert client.post("records", json={"records": [update]}).json()["updated"] == 1
    stored = chain(client, "1")["2"]
    assert (stored["text"], stored["funcloc"], stored["link_status"]) == (update["text"], "A-P101A", "known")
    assert stored["datetime"] == "2024-03-04T09:00:00"


def test_decisions_and_marks_count_at_once_and_can_be_undone(client):
    def discouraged():
        found = client.post("search", json={"text": "autoclave overheats"}).json()["results"]
        return found[0]["discouraged"]

    decision = {"solution_id": "6", "verdict": "accepted", "problem_ids": ["7"], "tenant": "north"}
    said = [
        client.post("decisions", json=decision),
        client.post("marks", json={"solution_id": "72", "mark": "discouraged"}),
    ]
    assert (set(chain(client, "7")), discouraged()) == ({"6", "7"}, True)
    for each in said:
        assert client.delete(f"decisions/{each.json()['decision_id']}").status_code == 204
    assert (set(chain(client, "7")), discouraged()) == ({"7"}, False)


def test_authors_roles_and_states_go_in_and_come_out(client):
    report = record("new", type="problem", tenant_id="north", author="KM", craft="Elektrik")
    client.post("records", json={"records": [report]})
    assert [chain(client, "new")["new"][name] for name in ("author", "craft", "state")] == ["KM", "Elektrik", "open"]
    for record_id, verdict in (("new", "fixed"), ("4", "temporary")):
        client.post("decisions", json={"solution_id": record_id, "verdict": verdict, "tenant": "north"})
    states = {row["record_id"]: row["state"] for row in client.get("report", params={"tenant": "north"}).json()["open"]}
    assert (states["3"], "new" in states) == ("stopgap", False)


@pytest.mark.parametrize(("record_names", "by"), [(False, ""), (True, "anna")])
def test_a_decision_carries_a_name_only_if_names_are_recorded(store, connect, record_names, by):
    client = connect(store, "anna", ["south"], record_names=record_names)
    client.post("decisions", json={"solution_id": "5", "verdict": "accepted", "problem_ids": ["6"]})
    client.post("marks", json={"solution_id": "5", "mark": "helped"})
    assert [store._access.snapshot().tables.read(table)["by"].item() for table in ("decisions", "marks")] == [by, by]


def test_the_report_comes_in_pages(client):
    whole = client.get("report").json()
    page = client.get("report", params={"offset": 1, "limit": 2}).json()
    assert (page["open_count"], page["open"]) == (len(whole["open"]), whole["open"][1:3])
    assert len(whole["open"]) > 3
    assert ["1", "3"] in [each["record_ids"] for each in whole["recurring"]]


def test_quotes_slashes_and_operators_in_ids_and_texts_stay_text(client):
    ids = [
        "a/b",
        "..",
        "a%2Fb",
        "x?y=1&z#",
        'O\'Neil "A"',
        "1' OR '1'='1",
        "%_\\",
        "007",
        "IS NULL",
        "a\nb",
        "Ü😀",
        "=1+1",
    ]
    tenant = "o'brien/--"
    records = [record(each, f"gasket {each} <5 AND (torn*", tenant_id=tenant) for each in ids]
    assert client.post("records", json={"records": records}).json()["added"] == len(ids)
    for each in records:
        assert [found["text"] for found in chain(client, each["record_id"], tenant).values()] == [each["text"]]
    found = client.post("search", json={"text": 'gasket O\'Neil "A" <5 AND (torn*', "tenant": tenant}).json()
    assert found["unsolved"][0]["record_id"] == 'O\'Neil "A"'


def test_any_text_is_answered_or_refused_and_never_a_failure(client):
    @settings(max_examples=15)
    @given(st.text(st.characters(exclude_categories=()) | st.sampled_from("'\"\\%*()[-P101 \0\ud800")))
    def ask(text):
        for body in ({"text": text}, {"text": "leak", "funcloc": text}, {"text": "leak", "tenant": text}):
            assert client.post("search", content=json.dumps(body), headers=JSON).status_code in (200, 404, 422)

    ask()


def test_bad_requests_get_a_status_and_a_sentence(client, store):
    before = (store.folder / "store.json").read_bytes()
    accepted = {"solution_id": "72", "verdict": "accepted"}
    for route, body, status, words in [
        ("search", {"text": " \n"}, 422, "The query is empty"),
        ("search", {"text": "leak " * 3_000}, 422, "Shorten it"),
        ("search", {"text": "leak " * 300_000}, 413, "larger than 1 MiB"),
        ("search", {}, 422, "text: Field required"),
        ("search", [], 422, "must be a JSON object"),
        ("search", {"text": "leak", "k": 0}, 422, "Ask for 1 to"),
        ("search", {"text": "leak", "since": "last week"}, 422, "is no time"),
        ("search", {"text": "leak", "tennant": "north"}, 422, "tennant: There is no such field"),
        ("search", {"text": "leak", "tenant": "west"}, 404, "Choose from 'north', 'south'"),
        ("records", {"records": []}, 422, "at least 1 item"),
        ("records", {"records": [record(None)] * (bodies.MAX_RECORDS + 1)}, 422, "at most 5000 items"),
        ("records", {"records": [record("a"), record("b", type="fault")]}, 422, "records[1].type: Input should be"),
        ("records", {"records": [record("a"), record("a")]}, 422, "'a' is repeated"),
        ("records", {"records": [record("a", datetime=20240601)]}, 422, "ISO form"),
        ("records", {"records": [record("a", datetime="9999-12-31T23:59-10:00")]}, 422, "ISO form"),
        ("records", {"records": [{}] * 100}, 422, "records[0].text: Field required"),
        ("decisions", accepted | {"problem_ids": ["71", "74"]}, 422, "Accept one"),
        ("decisions", accepted | {"problem_ids": ["73"]}, 404, "no problem '73'"),
        ("marks", {"solution_id": "71", "mark": "helped"}, 404, "no solution '71'"),
    ]:
        response = client.post(route, json=body)
        assert (response.status_code, words in response.json()["detail"]) == (status, True), response.text
        assert len(response.text) < 500
    assert "not JSON at character 7" in client.post("search", content='{"text"', headers=JSON).text
    assert (store.folder / "store.json").read_bytes() == before


def test_a_body_is_bounded_even_if_it_declares_no_length(client):
    megabytes = (b" " * 2**20 for _ in range((guard.MAX_RECORDS_BODY >> 20) + 1))
    assert client.post("records", content=megabytes, headers=JSON).status_code == 413


def test_a_failure_shows_the_client_no_traceback_and_the_log_no_query(client, monkeypatch, caplog):
    def fail(self, text, **_):
        raise KeyError(text)

    monkeypatch.setattr(Store, "search", fail)
    monkeypatch.setattr("ui.http.guard.logger.handlers", [caplog.handler])
    query = "who bypassed the interlock"
    response = client.post("search", json={"text": query})
    assert (response.status_code, "KeyError" in response.text, query in response.text) == (500, False, False)
    assert ("KeyError" in caplog.text, "in fail" in caplog.text, query in caplog.text) == (True, True, False)


def test_during_a_link_people_search_and_decide_and_a_second_writer_is_told_to_wait(client, monkeypatch):
    started, released, link = threading.Event(), threading.Event(), Store.link

    def pause(*_):
        started.set()
        assert released.wait(60)

    monkeypatch.setattr(Store, "link", lambda self: link(self, progress=pause))
    monkeypatch.setattr(transaction, "WORK_PATIENCE", 0.05)
    with client, ThreadPoolExecutor() as pool:
        linking = pool.submit(client.post, "link")
        try:
            assert started.wait(60)
            assert client.post("search", json={"text": "autoclave overheats"}).json()["results"]
            assert client.post("marks", json={"solution_id": "72", "mark": "helped"}).status_code == 200
            for second in (client.post("link"), client.post("records", json={"records": [record("80")]})):
                assert (second.status_code, second.headers["Retry-After"]) == (409, "5")
            assert not linking.done()
        finally:
            released.set()
        assert linking.result().json()["run"] == 1


def test_a_full_disk_is_the_servers_fault_and_only_its_operator_hears_of_it(client, store, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(transaction, "write_manifest", full)
    refused = client.post("records", json={"records": [record("80")]})
    assert (refused.status_code, str(store.folder) in refused.text) == (503, False)
    assert "No space left" in caplog.text
    assert client.post("search", json={"text": "autoclave overheats"}).json()["results"]


def test_waiting_writers_leave_threads_for_searches(client, monkeypatch):
    entered, released = threading.Semaphore(0), threading.Event()

    def wait(*_, **__):
        entered.release()
        return str(released.wait(60))

    monkeypatch.setattr(Store, "mark", wait)
    with client, ThreadPoolExecutor(64) as pool:
        threads = client.portal.call(anyio.to_thread.current_default_thread_limiter).total_tokens
        marks = [pool.submit(client.post, "marks", json={"solution_id": "2", "mark": "helped"}) for _ in range(threads)]
        try:
            assert all(entered.acquire(timeout=60) for _ in range(server.WRITERS))
            assert client.post("search", json={"text": "autoclave overheats"}).json()["results"]
            assert not entered.acquire(blocking=False)
        finally:
            released.set()
        assert {mark.result().json()["decision_id"] for mark in marks} == {"True"}


def test_the_schema_is_served_and_no_page_that_needs_the_internet(client):
    schema = client.get("http://localhost/openapi.json")
    assert schema.json() == client.get("openapi.json").json()
    assert {each["scheme"] for each in schema.json()["components"]["securitySchemes"].values()} == {"bearer", "basic"}
    assert "://" not in schema.text
    assert {client.get(f"http://localhost/{page}").status_code for page in ("docs", "redoc")} == {404}


def test_a_decision_on_what_was_decided_meanwhile_is_refused_or_told(store, connect):
    client, about = connect(store), {"solution_id": "6", "tenant": "north"}
    first = client.post("decisions", json=about | {"verdict": "routine", "seen": ""}).json()
    late = client.post("decisions", json=about | {"verdict": "accepted", "problem_ids": ["5"], "seen": ""})
    assert (first["earlier"], late.status_code, "Retry-After" in late.headers) == ([], 409, False)
    unaware = client.post("decisions", json=about | {"verdict": "rejected", "problem_ids": ["5", "7"]}).json()
    assert unaware["earlier"] == [first["decision_id"]]
    listed = client.get("decisions", params={"record_id": "6"}).json()["decisions"]
    assert [(each["verdict"], each["problem_ids"]) for each in listed] == [("rejected", ["5", "7"]), ("routine", [])]
    assert client.post("decisions", json=about | {"verdict": "repair", "seen": listed[0]["decision_id"]}).is_success
