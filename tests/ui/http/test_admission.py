"""Who gets in: credentials on the API and the app, and the guard against other pages in the browser."""

import pytest
from fastapi.testclient import TestClient

from tests.ui.http.plants import operations
from ui.access import CREDENTIALS_FILE, Authenticator, add_credential, remove_credential
from ui.http import create_api
from ui.http.server import mount_app


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def with_app(store):
    api = create_api(authenticator := Authenticator(store))
    mount_app(api, authenticator)
    return api


def test_the_first_credential_closes_every_route_but_health_on_a_running_server(client, store):
    assert client.get("info").status_code == 200
    add_credential(store.folder, "anna")
    for method, route in operations(client) - {("GET", "health")}:
        response = client.request(method, route, content="{", headers={"Content-Type": "application/json"})
        assert (response.status_code, "Basic" in response.headers["WWW-Authenticate"]) == (401, True), route
    assert client.get("health").json() == client.get("http://localhost/health").json() == {"status": "ok"}


def test_a_secret_counts_as_bearer_and_with_its_own_name_as_basic(client, store):
    secret, _ = add_credential(store.folder, "Jürgen"), add_credential(store.folder, "anna")
    assert client.get("info", headers=bearer(secret)).status_code == 200
    assert client.get("info", auth=("Jürgen", secret)).status_code == 200
    for login in (("anna", secret), ("", secret), ("Jürgen", ""), ("Jürgen", secret[:-1])):
        assert client.get("info", auth=login).status_code == 401
    for header in ("", "Bearer", "Bearer ", "Basic !", "Basic /w==", f"Token {secret}", secret, b"Bearer \xff"):
        assert client.get("info", headers={"Authorization": header}).status_code == 401


def test_neither_removing_the_last_credential_nor_losing_the_file_opens_the_server(store, connect):
    client, path = connect(store, "anna"), store.folder / CREDENTIALS_FILE
    assert client.get("info").status_code == 200
    remove_credential(store.folder, "anna")
    assert client.get("info").status_code == connect(store).get("info").status_code == 401
    path.write_text("{")
    assert client.get("info").status_code == 503
    path.unlink()
    assert client.get("info").status_code == 401
    assert connect(store).get("info").status_code == 200


def test_without_credentials_only_local_names_are_answered(client, store):
    for host in ("localhost:8000", "LOCALHOST", "127.0.0.1:8000", "[::1]:8000"):
        assert client.get("info", headers={"Host": host}).status_code == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:8000", "", "[::1"):
        assert client.get("info", headers={"Host": host}).status_code == 403
    secret = add_credential(store.folder, "anna")
    assert client.get("info", headers={"Host": "logbook.example"} | bearer(secret)).status_code == 200


@pytest.mark.parametrize("name", [None, "anna"])
def test_pages_of_other_sites_may_link_here_and_do_nothing_else(store, connect, name):
    client, search = connect(store, name), {"text": "leak"}
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "empty"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ):
        assert (
            client.post("link", headers=headers).status_code == client.get("info", headers=headers).status_code == 403
        )
    followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("info", headers=followed).status_code == 200
    assert client.post("link", headers=followed).status_code == 403
    assert store.info().run == 0
    for headers in (
        {"Origin": "http://localhost"},
        {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"},
    ):
        assert client.post("search", json=search, headers=headers).status_code == 200


def test_a_login_follows_its_credential(store):
    secret, authenticator = add_credential(store.folder, "anna", ["north"], read_only=True), Authenticator(store)
    assert (authenticator.log_in("anna", "wrong"), authenticator.log_in("bob", secret)) == (None, None)
    token, ended = authenticator.log_in("anna", secret), authenticator.log_in("anna", secret)
    authenticator.log_out(ended)
    view = authenticator.logged_in(token).store
    assert (view.tenants, view.read_only) == ({"north"}, True)
    remove_credential(store.folder, "anna")
    add_credential(store.folder, "anna")
    assert [authenticator.logged_in(each) for each in (token, ended, "")] == [None] * 3


def test_the_app_is_guarded_too_and_gets_a_login_with_the_first_credential(store):
    browser = TestClient(with_app(store), "http://localhost")
    assert browser.get("config").status_code == browser.get("api/v1/info").status_code == 200
    assert "no route" in browser.get("api/v1/search").json()["detail"]
    assert browser.get("config", headers={"Host": "other.example"}).status_code == 403
    assert browser.get("config", headers={"Origin": "http://localhost:3000"}).status_code == 403
    add_credential(store.folder, "anna")
    assert (browser.get("config").status_code, "Log in" in browser.get("").text) == (401, True)


def test_a_replaced_credential_ends_the_old_sessions_and_starts_its_own(store):
    secret, api = add_credential(store.folder, "anna", ["north"]), with_app(store)
    old, new = (TestClient(api, "http://localhost") for _ in range(2))
    assert old.get("config").status_code == 401
    old.post("login", data={"username": "anna", "password": secret})
    assert old.get("config").status_code == 200
    remove_credential(store.folder, "anna")
    new.post("login", data={"username": "anna", "password": add_credential(store.folder, "anna")})
    assert (old.get("config").status_code, new.get("config").status_code) == (401, 200)
