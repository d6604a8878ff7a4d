"""The public interface as lines of text, each a fact that the manual shows.

`python -m tests.release.interface` adds the new ones to interface.txt. It never takes one out.
"""

import ast
import inspect
import json
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache, cached_property
from importlib import resources
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Self, Union, get_args, get_origin, get_type_hints

import pandas as pd
import pydantic
import typer

import recommender
from tests.commands import PACKAGES, run_here
from tests.release.frozen import OWN_COLUMN, thaw_store
from tests.release.manual import PAGES
from ui.access import Authenticator
from ui.cli import app
from ui.http import create_api

FILE = Path(__file__).with_name("interface.txt")
HEADER = """\
# What later releases must keep, a fact on each line. docs/architecture.md says what that means.
# A call's first line has all that it needs. Each option, choice and field has a line of its own.
# To record additions: python -m tests.release.interface
"""
NOT_PROMISED = re.compile(r"cli +recommender study\b|python +\w*Score\.of\(|http .* [45]\d\d\.")


def recorded():
    lines = FILE.read_text(encoding="utf-8").splitlines() if FILE.exists() else []
    return {line for line in lines if line and not line.startswith("#")}


def present(folder):
    """Columns and JSON keys show only in a run, for which `folder` gets a store."""
    store = thaw_store(folder)
    parts = {"python": _python(), "cli": _cli(), "http": _http(store), "column": _columns(store), "json": _json(store)}
    lines = (f"{kind:<6} {fact}" for kind, facts in parts.items() for fact in facts)
    return {line for line in lines if not NOT_PROMISED.match(line) and _is_shown(line)}


def _is_shown(line):
    """Whether the manual has the name that a line is about, and each name on the way to it, as code."""
    kind, fact = line.split(maxsplit=1)
    if kind == "http":
        fact = re.sub(r"/api/v1| (?:body|query|path|\d{3})\b| needs .*|: [\w-]+$| = .*", " ", fact.partition(" ")[2])
    elif kind == "python":
        fact = re.sub(r"^\w+\.| -> .*|: .*|=[^,)]*| is caught as .*", "", fact)
    elif kind == "cli":
        fact = re.sub(r" <.*|\[?\b[A-Z_]+\b", "", fact)
    else:
        fact = fact.rpartition(": ")[2]
    return set(re.findall(r"[\w-]+", fact.replace(" may be", ""))) <= _shown_words()


@cache
def _shown_words():
    pages = "\n".join(page.path.read_text(encoding="utf-8") for page in PAGES)
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", pages, re.DOTALL))))


def commands(name="recommender", command=None):
    """Every command and group, by the words that call it."""
    command = command or typer.main.get_command(app)
    yield name, command
    for word, each in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", each)


def _python():
    """The public names, and every class of ours that they return or hold."""
    classes = []
    for name in recommender.__all__:
        value = getattr(recommender, name)
        yield f"recommender.{name}"
        if not inspect.isclass(value):
            yield from _signature(name, value, classes)
        elif issubclass(value, Exception):
            bases = (base for base in value.__mro__[1:-3] if base.__module__ != "index.messages")
            yield from (f"{name} is caught as {base.__name__}" for base in bases)
        else:
            _named(value, classes)
    for owner in classes:  # It grows meanwhile.
        yield from _members(owner, classes)


def _members(owner, classes):
    is_model = issubclass(owner, pydantic.BaseModel)
    for base in filter(_is_ours, owner.__mro__):
        hints = get_type_hints(base, localns=_names_in(base.__module__))
        for name in (name for name in {*vars(base), *vars(base).get("__annotations__", ())} if name[0] != "_"):
            label, member = f"{owner.__name__}.{name}", vars(base).get(name)
            if isinstance(member, property | cached_property):
                hints[name] = _hints(getattr(member, "fget", None) or member.func)["return"]
            if name in hints and name != "model_config":
                yield f"{label}: {_named(hints[name], classes)}"
                yield from (f"{label} may be {choice!r}" for choice in _choices(hints[name]))
            elif name != "model_config":
                yield from _signature(label, getattr(owner, name), classes)
    if is_model and owner.__name__ in recommender.__all__:
        for name, field in owner.model_fields.items():
            yield f"{owner.__name__}({name}{'' if field.is_required() else f'={field.default!r}'})"


def _signature(label, function, classes):
    hints, needed = _hints(function), []
    for name, parameter in inspect.signature(function).parameters.items():
        default = parameter.default
        shown = name if default is parameter.empty else f"{name}={getattr(default, '__name__', repr(default))}"
        if parameter.kind is parameter.KEYWORD_ONLY and default is not parameter.empty:
            yield f"{label}({shown})"
        elif name != "self":
            needed.append(f"*, {shown}" if parameter.kind is parameter.KEYWORD_ONLY else shown)
        yield from (f"{label}({name} may be {choice!r})" for choice in _choices(hints.get(name)))
    yield f"{label}({', '.join(needed)}) -> {_named(hints['return'], classes)}"


def _named(hint, classes):
    """A type in words that do not depend on where it is defined. A class of ours joins `classes`."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _named(parts[0], classes)
    if origin is Literal:
        return type(parts[0]).__name__
    if origin in (Union, UnionType):
        return " | ".join(_named(part, classes) for part in parts)
    if origin not in (None, Callable):
        return f"{origin.__name__}[{', '.join(_named(part, classes) for part in parts)}]"
    if _is_ours(hint) and hint not in classes:
        classes.append(hint)
    return {NoneType: "None", Self: "Self", ...: "..."}.get(hint) or hint.__name__


def _choices(hint):
    parts = get_args(hint)
    return parts if get_origin(hint) is Literal else [each for part in parts for each in _choices(part)]


def _is_ours(value):
    return inspect.isclass(value) and value.__module__.partition(".")[0] in PACKAGES


def _hints(function):
    function = inspect.unwrap(function)
    return get_type_hints(function, localns=_names_in(function.__module__))


@cache
def _names_in(module):
    """What a module imports for the type checker alone."""
    names = {}
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            imports = [each for each in node.body if isinstance(each, ast.Import | ast.ImportFrom)]
            exec("\n".join(map(ast.unparse, imports)), names)
    return names


def _cli():
    for name, command in commands():
        needed, hints = [], get_type_hints(command.callback) if command.params else {}
        for each in command.params:
            many = "..." * (each.multiple or each.nargs < 0)
            if each.param_type_name == "argument":
                needed.append(f"{each.name.upper()}{many}" if each.required else f"[{each.name.upper()}{many}]")
                continue
            needed += each.opts[:1] * each.required
            value = _named(hints[each.name], []).removesuffix(" | None")
            default = "" if each.default is None else f" = {each.default!r}"
            yield from (f"{name}: {flag}" + f" <{value}>{default}" * (not each.is_flag) for flag in each.opts)
            yield from (f"{name}: {each.opts[0]} may be {choice}" for choice in _choices(hints[each.name]))
        yield " ".join([name, *needed])


def _http(store):
    schema = create_api(Authenticator(store)).openapi()

    def fields(label, part):
        part = schema["components"]["schemas"][part["$ref"].rpartition("/")[2]] if "$ref" in part else part
        for each in part.get("anyOf", ()):
            yield from fields(label, each)
        for name, each in part.get("properties", {}).items():
            yield from fields(f"{label}.{name}", each)
        if "items" in part:
            yield from fields(f"{label}[]", part["items"])
        elif "properties" in part and " body" in label:
            yield f"{label} needs {', '.join(sorted(part.get('required', ()))) or 'nothing'}"
        elif "type" in part and "properties" not in part:
            yield f"{label}: {part.get('format', part['type'])}"
        if part.get("default") is not None and not re.search(r" \d{3}\b", label):
            yield f"{label} = {part['default']!r}"
        yield from (f"{label} may be {choice!r}" for choice in part.get("enum", ()))

    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            route, parameters = f"{method.upper()} {path}", operation.get("parameters", ())
            needed = [f"?{each['name']}" for each in parameters if each["in"] == "query" and each["required"]]
            yield " ".join([route, *needed])
            for each in parameters:
                yield from fields(f"{route} {each['in']} {each['name']}", each["schema"])
            for label, message in {"body": operation.get("requestBody", {}), **operation["responses"]}.items():
                for content in message.get("content", {}).values():
                    yield from fields(f"{route} {label}", content["schema"])


def _columns(store):
    log = store.history().loc[:20, ["tenant_id", "record_id", "datetime", "type", "text", "funcloc", "shift_id"]]
    values = {"Store.history()": store.history(), "Store.export()": store.export(), "Store.changes()": store.changes(0)}
    for result in (recommender.link(log, rerank="never", merge_duplicates=True), store.report()):
        values |= {f"{type(result).__name__}.{name}": getattr(result, name) for name in dir(result) if name[0] != "_"}
    tables = {name: value for name, value in values.items() if isinstance(value, pd.DataFrame)}
    return (f"{name}: {column}" for name, table in tables.items() for column in table if column != OWN_COLUMN)


def _json(store):
    """The top level. What lies below are the fields and columns of the Python results."""
    sample = resources.files("recommender") / "data" / "sample.csv"
    for name, command in commands():
        flags = {flag for each in command.params for flag in each.opts}
        if "--json" in flags and not NOT_PROMISED.match(f"cli {name}"):
            arguments = [sample for each in command.params if each.required and each.param_type_name == "argument"]
            arguments += ["pump"] * ("text" in flags) + ["--store", store.folder] * ("--store" in flags)
            printed = json.loads(run_here(*name.split()[1:], *arguments, "--json").stdout)
            yield from [f"{name}: a list"] if isinstance(printed, list) else (f"{name}: {key}" for key in printed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        before, now = recorded(), present(Path(scratch))
    FILE.write_text(HEADER + "".join(f"{line}\n" for line in sorted(before | now)), encoding="utf-8")
    sys.exit("\n".join(["These promises are broken:", *sorted(before - now)]) if before - now else 0)
