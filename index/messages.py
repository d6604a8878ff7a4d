"""Errors, warnings and reasons as a template with values, so that each interface can put them into its own words.

The English template is the message's key in the catalogues of `ui/locales`. Besides the fields of `str.format`, it may
name a setting as its remedy: `{profile.date_order:dmy}`, `{profile.columns:text=TITLE}` or `{argument.overwrite:True}`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from string import Formatter
from typing import Any, Self


class Message(str):
    """A text that remembers how it was made. As a string it is English, and names settings as Python does.

    >>> Message("{name!r} has no date. Use {profile.fill_dates:True}.", name="log.csv")
    "'log.csv' has no date. Use Profile(fill_dates=True)."

    A value may be another message, or a list, which `{names}` joins with commas and `{names:or}` with "or".
    Where a `plural` is given, the value `n` chooses between the two templates.
    """

    template: str
    plural: str
    values: Mapping[str, Any]

    def __new__(cls, template: str, plural: str = "", /, **values: Any) -> Self:
        message = super().__new__(cls, ENGLISH.vformat(ENGLISH.template(template, plural, values), (), values))
        message.template, message.plural, message.values = template, plural, values
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Message, **self.values), (self.template, self.plural)


def counted(singular: str, plural: str, /, **values: Any) -> Message:
    """Return a message whose wording depends on the number `n`."""
    return Message(singular, plural, **values)


def joined(parts: Sequence[str], separator: str = " ") -> Message:
    """Return several messages as one. Blank ones are left out."""
    named = {f"part{number}": part for number, part in enumerate(parts) if part}
    return Message(separator.join(f"{{{name}}}" for name in named), **named)


class MendableError(Exception):
    """An error whose `message` gives the cause and the remedy. It takes the arguments of `Message`, or one."""

    def __init__(self, template: str, /, **values: Any) -> None:
        self.message = template if isinstance(template, Message) else Message(template, **values)
        super().__init__(self.message)


@dataclass(frozen=True)
class Setting:
    """A field of `Profile`, or an argument of the call that has failed."""

    name: str
    in_profile: bool


class Wording(Formatter):
    """Puts messages into English, for Python. The interfaces override how each part is written."""

    language = "en"

    def say(self, message: str) -> str:
        """Return a message in this wording. A plain string is returned as it is."""
        if not isinstance(message, Message):
            return message
        return self.vformat(self.template(message.template, message.plural, message.values), (), message.values)

    def template(self, singular: str, plural: str, values: Mapping[str, Any]) -> str:
        return plural if plural and values["n"] != 1 else singular

    def number(self, value: float, spec: str) -> str:
        return format(value, spec)

    def quoted(self, value: object) -> str:
        return repr(value)

    def alternatives(self, items: list[str]) -> str:
        return " or ".join(items)

    def setting(self, setting: Setting, value: str) -> str:
        """Return how to give a setting this value. A value `key=text` is one entry of a mapping."""
        key, is_entry, entry = value.partition("=")
        written = repr({key: entry}) if is_entry else {"": "...", "True": "True"}.get(value, repr(value))
        return f"Profile({setting.name}={written})" if setting.in_profile else f"{setting.name}={written}"

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        owner, _, name = field_name.partition(".")
        if name and owner in ("profile", "argument"):
            return Setting(name, owner == "profile"), field_name
        return super().get_field(field_name, args, kwargs)

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion != "r":
            return value
        return list(map(self.quoted, value)) if isinstance(value, list) else self.quoted(value)

    def format_field(self, value: Any, format_spec: str) -> str:
        match value:
            case Setting():
                return self.setting(value, format_spec)
            case list():
                items = [self.format_field(item, "") for item in value]
                return self.alternatives(items) if format_spec == "or" else ", ".join(items)
            case str():
                return self.say(value)
        return self.number(value, format_spec) if format_spec else str(value)


ENGLISH = Wording()
