"""The languages of the app and the report: their phrases, and how each writes numbers and dates."""

import math
import re
import tomllib
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import Any

LANGUAGES = ("en", "de")


@dataclass(frozen=True)
class Translator:
    """Calling it gives a phrase as plain text. One with two forms takes its singular if `n` is 1."""

    language: str
    phrases: dict[str, dict[str, Any]]

    def __call__(self, key: str, **values: object) -> str:
        section, name = key.split(".", 1)
        phrase = self.phrases[section][name]
        if isinstance(phrase, list):
            phrase = phrase[values["n"] != 1]
        return phrase.format(**{name: self._written(value) for name, value in values.items()})

    def get(self, key: str, default: str) -> str:
        section, name = key.split(".", 1)
        return self(key) if name in self.phrases[section] else default

    def number(self, value: float, digits: int = 0) -> str:
        marks = str.maketrans({",": self("format.thousands"), ".": self("format.decimal")})
        return f"{value:,.{digits}f}".translate(marks)

    def percent(self, share: float | None, digits: int = 0) -> str:
        """Format a share as a percentage. Only what is certain is written as 100%."""
        if share is None or math.isnan(share):
            return "–"
        return self("format.percent", value=self.number(min(100 * share, 100 - (share < 1) / 10**digits), digits))

    def month(self, moment: date) -> str:
        return self("format.months").split()[moment.month - 1]

    def day(self, moment: date) -> str:
        return self("format.day", day=moment.day, month=self.month(moment), year=str(moment.year))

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

    def reason(self, english: str) -> str:
        """Translate a link's reason, which is stored in English as a list of set phrases."""
        for pattern, own in self.phrases.get("reasons", {}).items():
            english = re.sub(rf"(?:^|(?<=[;:] )){pattern}(?=$|[;:] )", own, english)
        return english

    def _written(self, value: object) -> object:
        if isinstance(value, date):
            return self.day(value)
        return self.number(value) if isinstance(value, int) else value


@cache
def translator_for(language: str) -> Translator:
    text = (Path(__file__).with_name("locales") / f"{language}.toml").read_text(encoding="utf-8")
    return Translator(language, tomllib.loads(text))


def preferred(chosen: str, accepted: str) -> Translator:
    """Return the translator for the user's choice, or else for the first of the browser's languages that we have."""
    wishes = [chosen, *(wish.strip()[:2].lower() for wish in accepted.split(","))]
    return translator_for(next((wish for wish in wishes if wish in LANGUAGES), LANGUAGES[0]))
