"""Functional locations as paths in a tree, so that an ancestor's path is the start of its descendants'."""

import re
import unicodedata
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path

import pandas as pd

from recommender.errors import InputError
from recommender.logs.cells import as_text, blank, identifiers, without_placeholders
from recommender.logs.formats import read_grids
from recommender.logs.profile import Profile
from recommender.logs.sheet import to_sheet
from recommender.logs.vocabulary import TITLES, fold, key
from rerank.records import LEVEL

SEPARATORS = "-–/\\.>"
MAX_LEVELS = 50
"""Far more than any plant's tree. Linking keeps every ancestor, so a text in the wrong column would fill the memory."""

# Unit, the three letters of the function key, system number, equipment unit and its number, component.
_KKS = re.compile(
    r"(\d\d?)([A-Z])(?:([A-Z])(?:([A-Z])(?:(\d\d)(?:([A-Z]{2})(?:(\d{3})([A-Z])??([A-Z]{2}\d\d)?)?)?)?)?)?"
)
_KKS_WITHOUT_UNIT = re.compile(r"([A-Z]{3})(\d\d)(?:([A-Z]{2})(?:(\d{3})([A-Z])??([A-Z]{2}\d\d)?)?)?")
_CLASS_AND_NUMBER = re.compile(r"([A-Z]{1,2})(\d{1,4})([A-Z])?")

_TABLE_TITLES = {
    "funcloc": ("funcloc", "Code", *TITLES["funcloc"], "ID"),
    "parent": ("Parent", "Parent location", "Parent funcloc", "Parent code", "Superior FunctLoc.", "SupFunctLoc.",
               "Superior functional location", "TPLMA", "Übergeordneter Platz", "Überg. TechnPlatz", "Übergeordnet"),
    "name": ("Name", "Description", "Bezeichnung", "Beschreibung", "PLTXT"),
    "old": ("Old code", "Old codes", "Old", "Former code", "Alias", "Aliases", "Alter Code", "Altes Kennzeichen"),
    "tenant": ("tenant_id", *TITLES["tenant_id"]),
}  # fmt: skip


def funcloc_paths(funclocs: pd.Series, tenants: pd.Series, profile: Profile) -> pd.Series:
    """Return each funcloc's path: its levels from the top down, in capitals and joined by `LEVEL`."""
    tree = _read_tree(profile.funcloc_table, profile) if profile.funcloc_table else _Tree(profile)
    codes, places = pd.factorize(tenants + LEVEL + funclocs)
    paths = [LEVEL.join(tree.levels(*map(_plain, place.split(LEVEL, 1)))) for place in places.tolist()]
    return pd.Series(paths, dtype="str").take(codes).set_axis(funclocs.index)


def bounded(paths: pd.Series) -> pd.Series:
    """Limit the paths to `MAX_LEVELS` levels, by making all that lies deeper part of the last level."""
    deep = paths[paths.str.count(LEVEL) >= MAX_LEVELS].str.split(LEVEL, n=MAX_LEVELS - 1)
    cut = [LEVEL.join([*levels[:-1], levels[-1].replace(LEVEL, "-")]) for levels in deep]
    return paths.mask(paths.index.isin(deep.index), pd.Series(cut, deep.index, "str")) if cut else paths


def _plain(code: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", code).upper().split()).lstrip("=+")


def _levels(code: str, profile: Profile) -> list[str]:
    """Split a funcloc code into the levels that it shows itself, by the profile's widths or by separators."""
    separators = f"[{re.escape(profile.funcloc_separators or SEPARATORS)}]"
    if profile.funcloc_widths:
        packed = re.sub(rf"{separators}| ", "", code)
        cuts = pairwise([0, *accumulate(profile.funcloc_widths), None])
        return [level for start, end in cuts if (level := packed[start:end])]
    segments = [segment.strip() for segment in re.split(separators, code) if segment.strip()]
    if profile.funcloc_separators:
        return segments
    return [level for depth, segment in enumerate(segments) for level in _within(segment, depth)]


def _within(segment: str, depth: int) -> list[str]:
    """Split a segment into levels without separators: those of a KKS code, and `B` above `B02` below the top."""
    packed = segment.replace(" ", "")
    found = _KKS.fullmatch(packed) or _KKS_WITHOUT_UNIT.fullmatch(packed)
    found = found or (_CLASS_AND_NUMBER.fullmatch(packed) if depth else None)
    return [level for level in found.groups() if level] if found else [segment]


@dataclass(frozen=True)
class _Tree:
    """Parents and other names by tenant and code. The blank tenant's entries hold for every tenant."""

    profile: Profile
    parents: dict[tuple[str, str], str] = field(default_factory=dict)
    codes: dict[tuple[str, str], str] = field(default_factory=dict)

    def levels(self, tenant: str, funcloc: str) -> list[str]:
        line = {(top := self._code(tenant, funcloc)): None}
        while parent := self.parents.get((tenant, top), self.parents.get(("", top))):
            if (top := self._code(tenant, parent)) in line:
                raise InputError(
                    "{funcloc_table}: {top} is its own ancestor. Correct its parent.",
                    funcloc_table=self.profile.funcloc_table,
                    top=top,
                )
            line[top] = None
        return _levels(top, self.profile) + list(reversed(line))[1:]

    def _code(self, tenant: str, name: str) -> str:
        return self.codes.get((tenant, name), self.codes.get(("", name), name))


def _read_tree(path: Path, profile: Profile) -> _Tree:
    rows = _read_table(path)
    in_one_tenant = rows.groupby("funcloc")["tenant"].transform("nunique") == 1
    rows = pd.concat([rows, rows[in_one_tenant].assign(tenant="")])
    old = rows.assign(name=rows["old"].str.split(" ?[,;|] ?", regex=True)).explode("name")
    names = pd.concat([rows, old]).query("name != ''").drop_duplicates(["tenant", "name", "funcloc"])
    # A name that several locations share, such as "Pump", stands for none of them.
    names = pd.concat([names.drop_duplicates(["tenant", "name"], keep=False), rows.assign(name=rows["funcloc"])])
    codes = {(tenant, name): code for tenant, name, code in names[["tenant", "name", "funcloc"]].to_numpy()}
    links = rows[["tenant", "funcloc", "parent"]].to_numpy()
    return _Tree(profile, {(tenant, code): parent for tenant, code, parent in links if parent != code}, codes)


def _read_table(path: Path) -> pd.DataFrame:
    expected = [title for titles in _TABLE_TITLES.values() for title in titles]
    for grid in read_grids(path, Profile()):
        table = to_sheet(str(path), grid, expected).table
        columns = {name: _column(table, titles) for name, titles in _TABLE_TITLES.items()}
        if (columns["funcloc"] != "").any() and any((columns[name] != "").any() for name in ("parent", "name", "old")):
            return pd.DataFrame(columns).query("funcloc != ''")
    raise InputError(
        "{path} is no table of funclocs. It needs a column funcloc and one of parent, name, old_code.", path=path
    )


def _column(table: pd.DataFrame, known: tuple[str, ...]) -> pd.Series:
    titles = [title for wanted in known for title in table.columns if key(title) in (wanted, fold(wanted))]
    return without_placeholders(identifiers(as_text(table[titles[0]]))).map(_plain) if titles else blank(table.index)
