import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from recommender import Store
from tests.ui.app.driving import HOSTILE, Server
from ui.access import add_credential

NO_BROWSER = (
    "The app's tests need Chromium. Install it with your package manager, such as `sudo apt install chromium`, "
    "or run `.venv/bin/playwright install chromium`."
)
QUIET = ["--disable-background-networking", "--disable-component-update"]
PATIENCE = 30_000


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        installed = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
        path = next(filter(None, installed), playwright.chromium.executable_path)
        if not Path(path).exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_BROWSER)
        expect.set_options(timeout=PATIENCE)
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="package")
def linked_sample(tmp_path_factory, sample_path):
    store = Store.open(tmp_path_factory.mktemp("sample") / "store", create=True)
    store.ingest(sample_path)
    store.link()
    return store.folder


@pytest.fixture
def own(browser, linked_sample, tmp_path):
    """A server without credentials on a copy of the sample, for a test that changes it."""
    server = Server(shutil.copytree(linked_sample, tmp_path / "store")).start()
    yield server
    server.stop()


@pytest.fixture(scope="package")
def server(browser, linked_sample, tmp_path_factory):
    """The sample, and a third site whose every field is markup."""
    store = Store.open(shutil.copytree(linked_sample, tmp_path_factory.mktemp("app") / "store"))
    hostile = {
        "record_id": ['"><img src=x>1', '"><img src=x>2'],
        "datetime": ["2025-03-28 20:00", "2025-03-28 21:00"],
        "type": ["problem", "solution"],
        "text": [f"Zeppelin hangar door jammed {HOSTILE}", f"Zeppelin hangar door freed {HOSTILE}"],
    }
    # With fewer solutions, nothing is learnt about a site.
    swept = {
        "record_id": list(map(str, range(30))),
        "datetime": "2025-03-01 06:00",
        "type": "solution",
        "text": "Floor swept",
    }
    store.ingest(pd.concat(map(pd.DataFrame, (hostile, swept))).assign(tenant_id="<img src=x>", funcloc="<img src=x>"))
    store.link()
    secrets = {
        "engineer": add_credential(store.folder, "engineer"),
        "nord": add_credential(store.folder, "nord", ["werk-nord"], read_only=True),
        "new": add_credential(store.folder, "new", ["new-site"]),
    }
    server = Server(store.folder, secrets).start()
    yield server
    server.stop()


@pytest.fixture
def browse(browser):
    """Opens an address in a browser of its own. A request to any other server is aborted, and fails the test."""
    contexts, faults = [], []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(url, address="", login=None, **options):
        contexts.append(context := browser.new_context(**{"locale": "en-GB"} | options))
        context.set_default_timeout(PATIENCE)
        context.route(lambda address: not address.startswith(url), refuse)
        if login:
            assert context.request.post(f"{url}login", form=login).ok
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", note)
        page.goto(f"{url}#{address}")
        page.locator("#header nav, .login").wait_for()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def visit(server, browse):
    """Opens the app under a credential."""

    def logged_in(name="engineer", address="", **options):
        return browse(server.url, address, {"username": name, "password": server.secrets[name]}, **options)

    return logged_in
