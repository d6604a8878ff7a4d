"""A real server in a thread, and the steps that several tests take in a page."""

import gc
import socket
import threading
import time

import uvicorn
from gradio.state_holder import StateHolder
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
    def __init__(self, folder, secrets=None, models=()):
        self.folder, self.secrets, self.models = folder, secrets, models

    def start(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        self.store = Store.open(self.folder)
        api = create_api(authenticator := Authenticator(self.store))
        mount_app(api, authenticator, self.models)
        self._server = uvicorn.Server(uvicorn.Config(api, log_level="critical", timeout_graceful_shutdown=0.1))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started)
        return self

    def forget_pages(self):
        """As Gradio does an hour after a page has lost its connection."""
        for holder in [each for each in gc.get_objects() if type(each) is StateHolder]:
            for session in holder.session_data.values():
                session.state_data.clear()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def search(page, text):
    page.locator("#query input").fill(text)
    page.locator("#query input").press("Enter")


def choose(page, dropdown, option):
    page.locator(f"#{dropdown} input").click()
    page.get_by_role("option", name=option, exact=True).click()


def upload(page, name, content):
    page.locator(".drop input").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def download(page, button):
    with page.expect_download() as started:
        press(page, button)
    return started.value


def expect_figure(page, name, value):
    expect(page.locator(f"[data-figure={name}] b:visible").first).to_have_text(str(value))
