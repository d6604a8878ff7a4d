"""Times the app in Chromium, from a click to what it shows, on a copy of a store.

python benchmarks/app.py STORE LOG    # LOG is back-filled in a second browser while the first one searches
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

REPEATS = 5
PAUSE_MS = 700
"""Before each step, since the app takes a quicker answer for a double click."""
IDLE = "!document.body.classList.contains('busy')"
QUIET = ["--disable-background-networking", "--disable-component-update"]


@contextmanager
def serving(store: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(store, Path(folder) / "store")
        command = [Path(sys.executable).with_name("recommender"), "serve", "--store", copy, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                yield next(found[0] for line in server.stderr for found in re.finditer(r"http://[\d.:]+", line)) + "/"
            finally:
                server.terminate()


def new_page(browser: Browser, url: str) -> Page:
    context = browser.new_context(locale="en")
    context.route(lambda address: not address.startswith(url), lambda route: route.abort())
    context.set_default_timeout(60_000)
    return context.new_page()


def timed(page: Page, name: str, step: Callable[[int], object], changed: str = "#main", repeats: int = 1) -> None:
    """A step is over when the text of `changed` is there and is another than before, and no answer is awaited."""
    text, seconds = f"document.querySelector({changed!r})?.textContent", []
    for repeat in range(repeats):
        page.wait_for_timeout(PAUSE_MS)
        page.wait_for_function(IDLE)
        before, start = page.evaluate(text), time.perf_counter()
        step(repeat)
        page.wait_for_function(f"before => {text} && {text} != before && {IDLE}", arg=before)
        seconds.append(time.perf_counter() - start)
    print(f"| {name} | {statistics.median(seconds):.2f} | {page.locator('.panel *:visible').count():,} |", flush=True)


def open_page(page: Page, name: str) -> None:
    page.click(f"#header nav a[href^='#{name}']")


def walk(page: Page, other: Page, url: str, log: str) -> None:
    timed(page, "Open the board", lambda _: page.goto(url), "#main table")
    timed(page, "Open a case", lambda _: page.click("#main a[href^='#case']"))
    open_page(page, "search")
    page.wait_for_selector(".examples")
    queries = page.locator(".examples > *").all_inner_texts()

    def search(number: int) -> None:
        page.fill("#query input", queries[number % len(queries)])
        page.press("#query input", "Enter")

    timed(page, "Search", search, repeats=REPEATS)
    other.goto(url + "#backfill")
    other.locator(".drop input").set_input_files(log)
    other.click("[data-action=run]")
    other.wait_for_selector("[data-action=cancel]")
    timed(page, "Search during a back-fill", lambda number: search(REPEATS + number), repeats=REPEATS)
    other.wait_for_selector("#threshold")

    timed(page, "Open Timeline, all funclocs", lambda _: open_page(page, "timeline"))
    timed(page, "Open Review", lambda _: open_page(page, "review"))
    timed(page, "Accept a link", lambda _: page.keyboard.press("1"), repeats=REPEATS)
    timed(page, "Open Quality", lambda _: open_page(page, "quality"))
    timed(page, "Draw an audit", lambda _: page.click("[data-action=draw]"))
    timed(page, "Answer in the audit", lambda _: page.keyboard.press("y"), repeats=REPEATS)


def main(store: str, log: str) -> None:
    with serving(store) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        print("| Step | Seconds | Elements shown |\n|---|---|---|")
        walk(new_page(browser, url), new_page(browser, url), url, log)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("log", metavar="LOG")
    main(**vars(parser.parse_args()))
