import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.ui.app.driving import open_page, upload

pytestmark = pytest.mark.slow


def test_the_demo_needs_no_set_up_and_leaves_nothing(browse, tmp_path):
    arguments = [Path(sys.executable).with_name("recommender"), "demo", "--port", "0", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            address = next(found[0] for line in demo.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            page = browse(f"{address}/")
            expect(page.locator("[data-figure=stopgap] b")).not_to_have_text("0")
            open_page(page, "Search")
            page.locator(".examples button").first.click()
            expect(page.locator(".fix").first).to_be_visible()
            open_page(page, "Back-fill")
            upload(page, "log.csv", b"datetime,type,text\n2025-01-02,problem,Pump leaks\n")
            expect(page.locator(".preview")).to_be_visible()
            assert len(list(tmp_path.glob("recommender-*"))) == 2
            page.close()
        finally:
            demo.terminate()
        assert "Traceback" not in demo.stderr.read()
    assert demo.returncode == 0
    assert not list(tmp_path.glob("recommender-*"))
