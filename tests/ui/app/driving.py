"""A real server in a thread, and the steps that several tests take in a page."""

import socket
import threading
import time

import uvicorn
from playwright.sync_api import expect

from recommender import Store
from ui.access import Authenticator
from ui.http import create_api
from ui.http.server import mount_app

HOSTILE = "<script>window.hacked=1</script><video src=x onerror=hacked=1> **bold** ${window.hacked=1} {{7*7}} =1+1"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Server:
    def __init__(self, folder, secrets=None, models=(), provider=None):
        self.folder, self.secrets, self.models, self.provider = folder, secrets, models, provider

    def start(self, port=0):
        listener = socket.create_server(("127.0.0.1", port))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        self.store = Store.open(self.folder)
        api = create_api(authenticator := Authenticator(self.store, provider=self.provider))
        mount_app(api, authenticator, self.models)
        self._server = uvicorn.Server(uvicorn.Config(api, log_level="critical", timeout_graceful_shutdown=0.1))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started)
        return self

    def restart(self):
        self.stop()
        self.start(int(self.url.rstrip("/").rpartition(":")[2]))

    def stop(self):
        self._server.should_exit = True
        self._thread.join()


def settled(page):
    expect(page.locator("#header nav")).to_be_visible()
    expect(page.locator("body.busy")).to_have_count(0)


def open_page(page, name):
    link = page.locator("#header nav").get_by_role("link", name=name, exact=True)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")
    settled(page)


def open_address(page, address):
    with page.expect_response("**/run/predict*"):
        page.evaluate("address => location.hash = address", address)
    settled(page)


def answer(page, key):
    """Presses a key once the question has been shown for long enough to be read."""
    settled(page)
    expect(page.locator("[aria-disabled=true]")).to_have_count(0)
    page.keyboard.press(key)


def press(page, name):
    settled(page)
    page.get_by_role("button", name=name, exact=True).first.click()


def search(page, text):
    page.locator("#query input").fill(text)
    page.locator("#query input").press("Enter")


def choose(page, dropdown, option):
    settled(page)
    page.locator(f"#{dropdown} input").click()
    page.get_by_role("option", name=option, exact=True).click()


def upload(page, name, content):
    settled(page)
    page.locator(".drop input").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def download(page, button):
    with page.expect_download() as started:
        press(page, button)
    return started.value


def expect_figure(page, name, value):
    expect(page.locator(f"[data-figure={name}] b:visible").first).to_have_text(str(value))
