"""What the manual names outside its examples exists: commands, flags, Python names, files and headings."""

import re
import runpy
import sys
import tomllib
from functools import cache, reduce
from pkgutil import resolve_name
from urllib.parse import unquote, urlsplit

import pytest

import recommender
from tests.release.interface import commands
from tests.release.manual import PAGES, ROOT, Page

COMMANDS = {name: {flag for each in command.params for flag in each.opts} | {"--help"} for name, command in commands()}
BENCHMARK = re.compile(r"python (?:benchmarks/|-m benchmarks\.)(\w+)\S*(.*)")
OWNERS = {"store": "Store", "Store": "Store", "Linking": "Linking", "Profile": "Profile"}

pytestmark = pytest.mark.parametrize("page", PAGES, ids=str)


def mentions(page):
    """Inline code and the lines of examples, without their comments."""
    return [part.strip() for text in [*page.spans, *page.commands] for part in re.split(r"&&| \| |  # .*", text)]


def flags(text):
    return set(re.findall(r"(?<![\w-])(--[a-z][a-z0-9-]*|-[a-z]\b)", text))


@cache
def benchmark_flags(name):
    """Those that the source of a script or package holds. Without a name, those of all."""
    files = [*(ROOT / "benchmarks").glob(f"{name}.py"), *(ROOT / "benchmarks" / name).rglob("*.py")]
    return {flag for file in files for flag in re.findall(r'"(--?[\w-]+)"', file.read_text(encoding="utf-8"))}


def test_the_commands_and_flags_exist(page):
    def exists(text):
        if text.startswith("--"):
            return flags(text) <= set().union(*COMMANDS.values(), benchmark_flags(""))
        words = text if text.startswith("recommender ") else f"recommender {text}"
        name = max((name for name in COMMANDS if f"{words} ".startswith(f"{name} ")), key=len)
        if name == "recommender" and words != text:
            return True
        is_group = any(other.startswith(f"{name} ") for other in COMMANDS)
        return flags(text) <= COMMANDS[name] and not (is_group and re.match(r" [a-z]", words.removeprefix(name)))

    assert [text for text in mentions(page) if not exists(text)] == []


def test_the_benchmarks_start_and_have_their_flags(page, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    for call in filter(None, map(BENCHMARK.match, mentions(page))):
        assert flags(call[2]) <= benchmark_flags(call[1]), call[0]
        monkeypatch.setattr(sys, "argv", [call[1], "--help"])
        with pytest.raises(SystemExit, match="0"):
            runpy.run_module(f"benchmarks.{call[1]}", run_name="__main__")
        assert "usage:" in capsys.readouterr().out


def test_the_make_targets_and_extras_exist(page):
    text, project = "\n".join(mentions(page)), tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"^make ([\w-]+)", text, re.MULTILINE)) <= set(targets)
    assert set(re.findall(r"^pip .*\.\[(\w+)\]", text, re.MULTILINE)) <= set(project["optional-dependencies"])


def test_the_python_names_exist(page):
    def exists(owner, *names):
        try:
            if owner == "recommender":
                resolve_name(".".join([owner, *names]))
            else:
                reduce(getattr, [OWNERS[owner], *names], recommender)
        except AttributeError:
            return owner != "recommender" and _is_field(getattr(recommender, OWNERS[owner]), names[0])
        return True

    pattern = rf"(recommender|{'|'.join(OWNERS)})(\.(?!json\b)\w+)+"
    paths = (found[0] for found in map(re.compile(pattern).match, page.spans) if found)
    assert [path for path in paths if not exists(*path.split("."))] == []


def test_the_files_exist(page):
    pattern = r"(ui|recommender|rerank|index|tests|benchmarks|docs|\.ci)/[\w./-]*"
    assert [span for span in page.spans if re.fullmatch(pattern, span) and not (ROOT / span).exists()] == []


def test_the_links_lead_to_a_file_and_its_heading(page):
    def leads(link):
        target = page.path.parent / unquote(link.path) if link.path else page.path
        return target.exists() and (not link.fragment or unquote(link.fragment) in Page(target).anchors)

    assert [link.geturl() for link in map(urlsplit, page.links) if not link.scheme and not leads(link)] == []


def _is_field(owner, name):
    return any(name in getattr(base, "__annotations__", ()) for base in owner.__mro__)
