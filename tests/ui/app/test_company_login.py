"""Against a real OpenID provider, oidc-provider-mock, which the tests start on this machine."""

import base64
import json
import shutil
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect

from tests.ui.app.driving import Server
from ui.access import add_credential
from ui.service import oidc
from ui.service.settings import Login

pytestmark = pytest.mark.slow

GROUPS = {"north-crew": {"tenants": ["werk-nord"], "write": True}, "planners": {"tenants": "all"}}
MEMBERS = {"nora": ["north-crew"], "paula": ["planners"], "both": ["north-crew", "planners"], "guest": ["canteen"]}


@pytest.fixture(scope="module")
def issuer():
    users = [User(sub=name, claims={"groups": groups}) for name, groups in MEMBERS.items()]
    with (
        run_server_in_thread(
            user_claims=users, require_nonce=True, access_token_max_age=timedelta(minutes=5)
        ) as server,
    ):
        yield f"http://localhost:{server.server_port}"


@pytest.fixture(scope="module")
def served(issuer, linked_sample, tmp_path_factory):
    folder = shutil.copytree(linked_sample, tmp_path_factory.mktemp("company") / "store")
    provider = oidc.OpenId(Login(issuer=issuer, client_id="recommender", client_secret="secret", groups=GROUPS))
    server = Server(folder, {"portal": add_credential(folder, "portal")}, provider=provider).start()
    yield server
    server.stop()


@pytest.fixture
def at_the_provider(browser, served, issuer):
    context = browser.new_context(locale="en-GB")
    context.route(lambda address: not address.startswith((served.url, issuer)), lambda route: route.abort())
    page = context.new_page()
    page.goto(served.url)
    page.get_by_role("link", name="Log in with your company account").click()
    yield page
    context.close()


def token_of(issuer, name, client="recommender"):
    asked = {
        "client_id": client,
        "redirect_uri": "http://127.0.0.1/",
        "response_type": "code",
        "scope": "openid profile",
    }
    back = httpx.post(f"{issuer}/oauth2/authorize", params=asked | {"nonce": "n"}, data={"sub": name})
    code = parse_qs(urlsplit(back.headers["location"]).query)["code"][0]
    form = {"grant_type": "authorization_code", "code": code, "redirect_uri": asked["redirect_uri"]}
    return httpx.post(f"{issuer}/oauth2/token", data=form, auth=(client, "secret")).json()["id_token"]


def ask(served, token, route="info", **body):
    method = "POST" if body else "GET"
    return httpx.request(
        method, f"{served.url}api/v1/{route}", json=body or None, headers={"Authorization": f"Bearer {token}"}
    )


def test_a_member_logs_in_sees_their_site_alone_and_logs_out(at_the_provider):
    page = at_the_provider
    page.get_by_role("button", name="nora", exact=True).first.click()
    expect(page.locator(".who")).to_have_text("nora")
    expect(page.locator("#open a.opener").first).to_be_visible()
    assert "riverside" not in page.content()
    page.get_by_role("link", name="Log out").click()
    expect(page.locator(".login")).to_be_visible()


def test_an_unmapped_group_is_refused_and_told_why(at_the_provider):
    at_the_provider.get_by_role("button", name="guest", exact=True).first.click()
    expect(at_the_provider.locator(".login [role=alert]:visible")).to_contain_text("in no group that has access")


def test_the_way_back_works_only_in_the_browser_that_began(at_the_provider, served):
    at_the_provider.wait_for_url("**/authorize*")
    back = httpx.post(at_the_provider.url, data={"sub": "nora"}).headers["location"]
    with httpx.Client(follow_redirects=True) as other:
        other.get(served.url)
        assert (other.get(back).status_code, "recommender-login" in other.cookies) == (401, False)


def test_groups_decide_what_a_token_reads_and_writes(served, issuer):
    solutions = served.store.history().query("type == 'solution'").groupby("tenant_id")["record_id"].first()

    def rights(token):
        seen = [each["tenant_id"] for each in ask(served, token).json()["tenants"]]
        marks = {
            site: {"solution_id": solution, "tenant": site, "mark": "helped"} for site, solution in solutions.items()
        }
        return seen, [site for site, mark in marks.items() if ask(served, token, "marks", **mark).is_success]

    every = solutions.index.tolist()
    assert rights(token_of(issuer, "nora")) == (["werk-nord"], ["werk-nord"])
    assert rights(token_of(issuer, "paula")) == (every, [])
    assert rights(token_of(issuer, "both")) == (every, ["werk-nord"])
    assert rights(served.secrets["portal"]) == (every, every)


def test_a_token_is_refused_if_expired_for_another_audience_unmapped_or_altered(served, issuer, monkeypatch):
    def encoded(content):
        return base64.urlsafe_b64encode(json.dumps(content).encode()).decode().rstrip("=")

    good, guest = token_of(issuer, "paula"), token_of(issuer, "guest")
    refused = [
        guest,
        token_of(issuer, "paula", client="canteen"),
        f"{good.rpartition('.')[0]}.{guest.rpartition('.')[2]}",
        f"{encoded({'alg': 'none'})}.{good.split('.')[1]}.",
        f"{encoded([])}.{encoded([])}.x",
        "a.b.c",
    ]
    assert [ask(served, token).status_code for token in (good, *refused)] == [200] + [401] * len(refused)
    monkeypatch.setattr(oidc, "LEEWAY_SECONDS", -301)  # As if its five minutes were over.
    assert ask(served, good).status_code == 401
