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
    context.set_default_timeout(120_000)
    return context.new_page()


def timed(page: Page, name: str, step: Callable[[int], object], changed: str, repeats: int = 1) -> None:
    """A step is over when the text of `changed` is there, and is another than before."""
    text, seconds = f"document.querySelector({changed!r})?.textContent", []
    for repeat in range(repeats):
        before, start = page.evaluate(text), time.perf_counter()
        step(repeat)
        page.wait_for_function(f"before => {text} && {text} != before", arg=before)
        seconds.append(time.perf_counter() - start)
    print(f"| {name} | {statistics.median(seconds):.2f} | {page.locator('.panel *:visible').count():,} |", flush=True)


def open_tab(page: Page, name: str) -> None:
    page.get_by_role("tab", name=name).click()


def walk(page: Page, other: Page, url: str, log: str) -> None:
    timed(page, "Open the app", lambda _: page.goto(url), ".examples")
    queries = page.locator(".examples button").all_inner_texts()

    def search(number: int) -> None:
        page.fill("#query input", queries[number % len(queries)])
        page.press("#query input", "Enter")

    timed(page, "Search", search, ".answer", REPEATS)
    timed(page, "Open a chain", lambda _: page.click("[data-action=open]"), ".chain")
    other.goto(url)
    open_tab(other, "Back-fill")
    other.set_input_files(".drop input", log)
    other.click("[data-action=run]")
    other.wait_for_selector(".working:has-text('Embedding')")
    timed(page, "Search during a back-fill", lambda number: search(REPEATS + number), ".answer", REPEATS)
    timed(other, "Cancel the back-fill", lambda _: other.click("[data-action=cancel]", timeout=1000), ".preview")

    timed(page, "Open Timeline, all funclocs", lambda _: open_tab(page, "Timeline"), ".history")
    timed(page, "Next page", lambda _: page.click("#timeline .pager button >> nth=1"), ".history", REPEATS)
    timed(page, "Recurring problems, all funclocs", lambda _: page.click("[data-table=recurring]"), "#timeline table")
    timed(page, "One funcloc", lambda _: page.click("[data-action=go]"), ".history")
    timed(page, "Open Review", lambda _: open_tab(page, "Review"), ".asked")
    timed(page, "Accept a link", lambda _: page.keyboard.press("1"), ".asked", REPEATS)
    measured = "#held-out .card:not(:has([role=status]))"
    timed(page, "Open Quality, with any held-out scores", lambda _: open_tab(page, "Quality"), measured)
    timed(page, "Draw an audit", lambda _: page.click("[data-action=draw]"), ".blind")
    timed(page, "Answer in the audit", lambda _: page.keyboard.press("y"), ".blind", REPEATS)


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
