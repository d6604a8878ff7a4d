"""The German titles and words of the columns that linking adds. Writing puts them in, and reading takes them out."""

from collections.abc import Collection, Hashable, Mapping

import pandas as pd

from recommender.logs.cells import as_text, map_distinct
from recommender.logs.log import ACCEPTED_REASON, DECIDED, NO_PROBLEM_REASON, STAND_IN
from recommender.logs.vocabulary import fold

TITLES = {
    "chain_id": "Vorgangsnummer", "original_chain_id": "Frühere Vorgangsnummer", "link_status": "Verknüpfung",
    "linked_to": "Verknüpft mit", "candidate_id": "Kandidat", "problem_datetime": "Problem vom",
    "problem_text": "Problem laut Eintrag", "confidence": "Konfidenz", "reason": "Begründung",
    "rejected_ids": "Abgelehnte Probleme", "role": "Rolle der Lösung", "also_closes": "Erledigt auch",
    "state": "Stand des Problems", "inferred": "Automatisch ermittelt", "type_source": "Herkunft der Art",
    "suggested_type": "Vorgeschlagene Art", "source_record_id": "Nummer in der Quelle",
    "skip_reason": "Übersprungen wegen",
}  # fmt: skip
FIELD_TITLES = {
    "record_id": "Nummer (gelesen)", "tenant_id": "Standort (gelesen)", "datetime": "Zeitpunkt (gelesen)",
    "type": "Art (gelesen)", "text": "Text (gelesen)", "funcloc": "Platz (gelesen)", "shift_id": "Schicht (gelesen)",
    "funcloc_path": "Platzpfad (gelesen)", "author": "Verfasser (gelesen)", "craft": "Gewerk (gelesen)",
    "work_type": "Auftragsart (gelesen)",
}  # fmt: skip
"""Of the native columns that an output gains where the input's own are not enough."""

_TYPES = {"problem": "Problem", "solution": "Lösung", "information": "Information"}
_STEPS = {
    "checked": "geprüft", "temporary": "Provisorium", "waiting": "wartet", "repair": "Reparatur",
    "confirmation": "Bestätigung", "routine": "Routine", "open": "offen", "stopgap": "provisorisch", "fixed": "behoben",
}  # fmt: skip
WORDS: dict[str, Mapping[str, str]] = {
    "link_status": {
        "known": "bekannt", "linked": "verknüpft", "review": "zu prüfen", "unlinked": "unverknüpft",
        "accepted": "angenommen", "rejected": "abgelehnt", "duplicate": "Dublette", "no_problem": "ohne Problem",
    },
    "role": _STEPS,
    "state": _STEPS,
    "inferred": _STEPS | {DECIDED + word: f"entschieden: {own}" for word, own in _STEPS.items()},
    "type_source": {"given": "angegeben", "inferred": "ermittelt"},
    "suggested_type": _TYPES,
    "type": _TYPES,
}  # fmt: skip
_ALSO_READ = {"bestätigt": "accepted", "akzeptiert": "accepted", "verworfen": "rejected"}
READ_REASONS = {ACCEPTED_REASON: "von einer Person bestätigt", NO_PROBLEM_REASON: "laut einer Person ohne Problem"}
"""The two reasons that say something when an output is read again."""


def into_german(output: pd.DataFrame, added: Mapping[str, str]) -> pd.DataFrame:
    """Return an output with our columns in German. `added` has the title of each native column that is ours."""
    fields = {title: field for field, title in added.items()} | {name: name for name in TITLES}
    table = output.copy(deep=False)
    for title, field in fields.items():
        if title in table and field in WORDS:
            table[title] = _replaced(table[title], WORDS[field])
    return table.rename(columns={title: (TITLES | FIELD_TITLES)[field] for title, field in fields.items()})


def from_german(table: pd.DataFrame, written: Mapping[str, Hashable]) -> tuple[pd.DataFrame, dict[str, Hashable]]:
    """Return a table with the German columns of ours under their own names, and its titles as they were `written`.

    Of two columns with one title, the later is ours.
    """
    titles = {str(written.get(title, title)).removesuffix(" (2)"): title for title in table.columns}
    names = {titles[own]: STAND_IN * (field in table) + field for field, own in FIELD_TITLES.items() if own in titles}
    kept = {name: written.get(title, title) for title, name in names.items()}
    if is_german(titles) and "link_status" not in table:
        ours = {titles[own]: name for name, own in TITLES.items() if own in titles}
        names |= {name: f"input_{name}" for name in ours.values() if name in table} | ours
    if not names:
        return table, dict(written)
    table = table.rename(columns=names)
    for name, words in {**WORDS, "reason": READ_REASONS}.items():
        if name in names.values():
            table[name] = in_english(table[name], words)
    return table, {title: label for title, label in written.items() if title not in names} | kept


def is_german(titles: Collection[Hashable]) -> bool:
    return TITLES["link_status"] in titles and TITLES["linked_to"] in titles


def in_english(column: pd.Series, words: Mapping[str, str]) -> pd.Series:
    """Return a column with these words in English again, however they are spelt."""
    english = {fold(own): word for word, own in words.items()}
    english |= {fold(own): word for own, word in _ALSO_READ.items() if word in words}
    return map_distinct(as_text(column), lambda cell: english.get(fold(cell), cell))


def _replaced(column: pd.Series, words: Mapping[str, str]) -> pd.Series:
    return map_distinct(as_text(column), lambda cell: words.get(cell, cell))
