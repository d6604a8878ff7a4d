"""Puts pages, errors and reasons into English or German, from the catalogues in `locales` and with Babel's formats."""

import math
from collections.abc import Mapping
from datetime import date, datetime
from functools import cache
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path
from typing import Any

from babel import Locale
from babel.dates import format_skeleton
from babel.lists import format_list
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.numbers import format_decimal, format_percent

from recommender import reasons
from recommender.errors import Setting, Wording

LOCALES = {"en": "en_GB", "de": "de"}
LANGUAGES = tuple(LOCALES)
CATALOGUES = Path(__file__).with_name("locales")


class Translator(Wording):
    """Calling it gives a page's phrase as plain text; `say` and `reason` word what the library reports.

    A message's remedy names the app's controls.
    """

    def __init__(self, language: str) -> None:
        self.language, self._locale = language, Locale.parse(LOCALES[language])
        self._phrases = _catalogue(f"pages.{language}.po")
        self._messages = NullTranslations() if language == "en" else _catalogue(f"messages.{language}.po")

    def __call__(self, key: str, /, **values: Any) -> str:
        """Return the phrase with this key. One with a plural takes it by the value `n`."""
        if (phrase := self._phrases.ngettext(key, key, values.get("n") or 0)) == key:
            phrase = self._phrases.gettext(key)
        if phrase == key:
            raise KeyError(key)
        return phrase.format(**{name: self._written(value) for name, value in values.items()})

    def get(self, key: str, default: str) -> str:
        return default if self._phrases.gettext(key) == key else self(key)

    def reason(self, coded: str) -> str:
        return reasons.say(coded, self)

    def decimal(self, value: float, digits: int = 0) -> str:
        return format_decimal(value, "#,##0" + _decimals(digits), self._locale)

    def percent(self, share: float | None, digits: int = 0) -> str:
        """Format a share as a percentage. Only what is certain is written as 100%."""
        if share is None or math.isnan(share):
            return "–"
        pattern = self._locale.percent_formats[None].pattern.replace("0", "0" + _decimals(digits))
        return format_percent(min(share, 1 - (share < 1) / 10 ** (digits + 2)), pattern, self._locale)

    def day(self, moment: date, fields: str = "yMMMd") -> str:
        """Format a date, or those of its fields that a CLDR skeleton such as `MMMd` names."""
        return format_skeleton(fields, datetime(moment.year, moment.month, moment.day), locale=self._locale)

    def time(self, moment: datetime) -> str:
        """Format a date with its time. Midnight stands for a date without a time."""
        return self.day(moment) + (f", {moment:%H:%M}" if moment.hour or moment.minute else "")

    def duration(self, hours: float) -> str:
        if hours < 1:
            return self("format.minutes", n=round(60 * hours))
        return self("format.hours", n=round(hours)) if hours < 48 else self("format.days", n=round(hours / 24))

    def delay(self, problem: datetime, solution: datetime) -> str:
        hours = (solution - problem).total_seconds() / 3600
        if not hours:
            return self("format.at_once")
        return self("format.later" if hours > 0 else "format.earlier", time=self.duration(abs(hours)))

    def template(self, singular: str, plural: str, values: Mapping[str, Any]) -> str:
        if plural:
            return self._messages.ngettext(singular, plural, values["n"])
        return singular and self._messages.gettext(singular)

    def number(self, value: float, spec: str) -> str:
        return format_decimal(format(value, spec.strip(",")), locale=self._locale, group_separator="," in spec)

    def quoted(self, value: object) -> str:
        return self("format.quoted", text=str(value))

    def alternatives(self, items: list[str]) -> str:
        return format_list(items, "or", self._locale)

    def setting(self, setting: Setting, value: str) -> str:
        if setting.name != "columns":
            return self.quoted(self.get(f"setting.{setting.name}", setting.name))
        field, _, title = value.partition("=")
        control = self("setting.column", field=self(f"field.{field}"))
        return control if title == "TITLE" else f"{control} → {self.quoted(title or self('backfill.no_column'))}"

    def _written(self, value: object) -> object:
        if isinstance(value, date):
            return self.day(value)
        return self.decimal(value) if isinstance(value, int) else value


def _decimals(digits: int) -> str:
    return "." + "0" * digits if digits else ""


def _catalogue(name: str) -> GNUTranslations:
    compiled = BytesIO()
    with (CATALOGUES / name).open("rb") as file:
        write_mo(compiled, read_po(file))
    return GNUTranslations(BytesIO(compiled.getvalue()))


translator_for = cache(Translator)


def preferred(chosen: str, accepted: str) -> Translator:
    """Return the translator for the user's choice, or else for the first of the browser's languages that we have."""
    wishes = [chosen, *(wish.strip()[:2].lower() for wish in accepted.split(","))]
    return translator_for(next((wish for wish in wishes if wish in LANGUAGES), LANGUAGES[0]))
