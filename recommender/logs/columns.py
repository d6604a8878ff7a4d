"""Which column holds which field: as the user says, as the native layout says, or by its title and values."""

from collections.abc import Callable, Container
from dataclasses import dataclass

import pandas as pd

from index.messages import Message
from recommender.logs import vocabulary as words
from recommender.logs.cells import as_text, contains, without_placeholders
from recommender.logs.dates import date_text, has_clock
from recommender.logs.log import LINK_STATUSES, PROBLEM, SOLUTION, STATE_COLUMNS, TYPING_COLUMNS, keys
from recommender.logs.profile import Profile
from recommender.logs.vocabulary import TITLES, find_title, fold, key, type_words

SAMPLE = 2_000

_CLOCK = r"\d\d?[:.]\d\d(?:[:.]\d\d)?(?: ?(?:uhr|h|[ap]m))?"


class Contents:
    """Tests of the values in the columns of one table, which are addressed by title."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self._values: dict[str, pd.Series] = {}

    def values(self, title: str) -> pd.Series:
        """Return a column's cells as text, without blanks and placeholders."""
        if title not in self._values:
            text = without_placeholders(as_text(self.table[title]).str.strip())
            self._values[title] = text[text != ""]
        return self._values[title]

    def are_among(self, title: str, known: Container[str]) -> bool:
        """Return whether at least half of a column's values, folded, are in `known`."""
        counts = self.values(title).value_counts()
        return sum(count for word, count in counts.items() if fold(str(word)) in known) * 2 >= counts.sum()

    def are_words(self, title: str) -> bool:
        """Return whether a column holds words: not a flag, as SAP's `Long text` is, and not numbers or dates."""
        return self._share(title, r"[xjny]|[\d .,:/+-]+|ja|nein|yes|no|true|false") < 0.9

    def are_sentences(self, title: str) -> bool:
        return self._share(title, r".*[a-z]{3}.* .*[a-z]{2}.*") > 0.5

    def are_dates(self, title: str) -> bool:
        """Return whether a column may hold dates: most values are not clock times, durations or names."""
        return self._share(title, _CLOCK + r"|\D*|\d{1,4}(?:[.,]\d+)?|\d{6}") < 0.5

    def are_clocks(self, title: str) -> bool:
        return self._share(title, r".*\d[:.h]\d\d.*|\d{3,6}|0[.,]\d+|\d\d? ?(?:uhr|[ap]m)") > 0.5

    def are_all_dated(self, title: str) -> bool:
        return bool((date_text(self.values(title)) != "").sum() == len(self.table))

    def come_with_clocks(self, title: str) -> bool:
        return has_clock(self.values(title).head(SAMPLE))

    def often_repeat(self, title: str, within: str | None) -> bool:
        """Return whether over a tenth of a column's values are repeats, beside the same value in column `within`."""
        values = self.values(title)
        names = keys(as_text(self.table[within])[values.index], values) if within else values
        return bool(names.duplicated().sum() > len(values) / 10)

    def _share(self, title: str, pattern: str) -> float:
        sample = self.values(title).head(SAMPLE)
        return float(contains(sample, f"(?is)^(?:{pattern})$").mean()) if len(sample) else 0.0


STAND_IN = "normalised_"
"""Goes before a field's name in an output where a column of the user's has that name."""

_LISTED = 10


class ColumnMatcher:
    """Hands out each column to at most one field. A field that the user says has no column maps to ''."""

    def __init__(self, table: pd.DataFrame, profile: Profile) -> None:
        self.titles: list[str] = list(table.columns)
        self.contents, self.profile = Contents(table), profile
        self.found: dict[str, str] = {}
        self.doubts: list[str] = []

    def has_links(self) -> bool:
        """Return whether the table is an earlier output."""
        if not (status := find_title(self.titles, "link_status")):
            return False
        with_others = any(find_title(self.titles, name) for name in ("linked_to", "candidate_id"))
        return with_others or bool(self.contents.values(status).str.lower().isin(LINK_STATUSES).any())

    def take_given(self, skip: tuple[str, ...]) -> None:
        """Take the columns that the user named."""
        for field, wanted in self.profile.columns.items():
            titles = [title for each in wanted if (title := find_title(self.titles, each))]
            if field not in skip and (titles or "" in wanted):
                self.found.setdefault(field, titles[0] if titles else "")

    def take_native(self, fields: tuple[str, ...]) -> None:
        """Take the columns that bear a field's name. `Type` and `Text` are too common to count without a look."""
        for field in fields:
            title = STAND_IN + field if STAND_IN + field in self.titles else find_title(self.titles, field)
            if not title or title in self.found.values():
                continue
            is_overruled = field == "type" and self.profile.type
            if field not in ("type", "text") or title == STAND_IN + field or (title == field and not is_overruled):
                self.found.setdefault(field, title)

    def take(self, field: str, known: tuple[str, ...], fits: Callable[[str], bool] = bool) -> None:
        """Take the first column with a known title whose values fit."""
        if field not in self.found and (title := next(filter(fits, self._free(known)), None)):
            self.found[field] = title

    def take_type(self) -> None:
        """Take a column of types, but not one of trades or order types under the same title."""
        known = type_words(self.profile.type_values)
        self.take("type", TITLES["type"], lambda title: self.contents.are_among(title, known))
        if "type" not in self.found and not self.profile.type and (titles := self._free(words.TYPE)):
            self.doubts.append(
                Message(
                    "the column {title!r} was not used, since most of its values are no known type. "
                    "If it tells problems from solutions, say how with {profile.type_values:WORD=TYPE}.",
                    title=titles[0],
                )
            )

    def take_id(self) -> tuple[str, str | None]:
        """Take the id. Returns the kind of list that its title implies, and the column that names the other kind."""
        titles = [title for title in self._free(TITLES["record_id"]) if not self.contents.are_sentences(title)]
        numbers = [title for title in titles if key(title) in words.NOTIFICATION + words.ORDER]
        own = max(sorted(numbers, key=self.titles.index), key=self._is_own_number, default="")
        self.take("record_id", TITLES["record_id"], lambda title: title in titles and self._identifies(title, own))
        rivals = [title for title in numbers if title != own and self._is_own_number(title) == self._is_own_number(own)]
        if rivals and self.found.get("record_id") == own:
            self.doubts.append(
                Message(
                    "the id is taken from {own!r}, not {other!r}. See {profile.columns:record_id=TITLE}.",
                    own=own,
                    other=rivals[0],
                )
            )
        own = self.found.get("record_id") or own
        if key(own) in words.NOTIFICATION:
            return PROBLEM, next((title for title in numbers if key(title) in words.ORDER), None)
        if key(own) in words.ORDER:
            return SOLUTION, next((title for title in numbers if key(title) in words.NOTIFICATION), None)
        return "", None

    def take_times(self, date: str, time: str) -> None:
        """Take a column of dates, a complete one if there are several, and the column of times that goes with it."""
        if date == "datetime" and len(self._free(TITLES[date])) > 1:
            self.take(date, TITLES[date], lambda title: self._holds_dates(title) and self.contents.are_all_dated(title))
        self.take(date, TITLES[date], self._holds_dates)
        title = self.found.get(date, "")
        if title and self.contents.come_with_clocks(title):
            return
        known, following = words.TIME_OF.get(key(title), TITLES[time]), self._neighbour(title, +1)
        is_namesake = key(following)[:4] == key(title)[:4]  # `Start date`, `Start time`
        if following and (is_namesake or key(following) in known):
            self.take(time, (key(following),), lambda each: each == following and self._holds_clocks(each))
        self.take(time, known, self._holds_clocks)

    def take_text(self) -> None:
        """Take the text: a short text before a description, and that before a remark."""
        for known in (words.SHORT_TEXT, words.DESCRIPTION + words.PROBLEM_TEXT, words.REMARK):
            titles = [] if "text" in self.found else self._free(known)
            if titles:
                self.found["text"] = max(titles, key=self._richness) if titles[1:] else titles[0]
            if others := [title for title in titles[:_LISTED] if title != self.found["text"]]:
                self.doubts.append(
                    Message(
                        "the text is taken from {title!r}, not {others!r}. {profile.columns:text=TITLE} changes that.",
                        title=self.found["text"],
                        others=others,
                    )
                )

    def take_long_text(self) -> None:
        """Take the text's continuation. Beside a short text, a description is one unless it describes a location."""
        self.take("long_text", TITLES["long_text"], self.contents.are_words)
        if key(self.found.get("text", "")) in words.SHORT_TEXT:
            self.take("long_text", words.DESCRIPTION, lambda title: not self._follows_code(title))

    def _free(self, known: tuple[str, ...]) -> list[str]:
        """Return the unassigned columns with one of these titles, surest first and empty ones last."""
        titles = [title for title in self.titles if key(title) in known and title not in self.found.values()]
        if len(titles) < 2:
            return titles
        return sorted(titles, key=lambda title: (self.contents.values(title).empty, known.index(key(title))))

    def _holds_dates(self, title: str) -> bool:
        return key(title) in ("date", "datum") or self.contents.are_dates(title)

    def _holds_clocks(self, title: str) -> bool:
        """Return whether a column holds clock times. `Zeit` may as well be the minutes that a job took."""
        return key(title) == "uhrzeit" or self.contents.are_clocks(title)

    def _identifies(self, title: str, own_number: str) -> bool:
        """Return whether a column can be the id. A counter or order number that repeats belongs to something else."""
        if key(title) in words.NOTIFICATION + words.ORDER and title != own_number:
            return False
        may_repeat = key(title) in words.COUNTER + words.ORDER + words.TICKET
        if may_repeat and self.contents.often_repeat(title, self.found.get("tenant_id")):
            self.doubts.append(
                Message(
                    "the column {title!r} repeats its values, so it was not taken as the id. "
                    "If it ties a problem to its solutions, use {profile.columns:chain_id={title}}.",
                    title=title,
                )
            )
            return False
        return True

    def _is_own_number(self, title: str) -> tuple[int, int]:
        """Return a sort key for how likely a notification or order number is the list's own.

        A list has its own number in every row, and columns that only its kind has. Failing that, it comes first.
        """
        signs = words.ONLY_IN_NOTIFICATIONS if key(title) in words.NOTIFICATION else words.ONLY_IN_ORDERS
        return len(self.contents.values(title)), sum(key(each) in signs for each in self.titles)

    def _richness(self, title: str) -> tuple[int, bool, int]:
        """Return a sort key for how likely a column is the text, mainly by its number of distinct values.

        SAP repeats `Description` after the location and the equipment, whose names recur.
        """
        is_repeated = sum(key(each) == key(title) for each in self.titles) > 1
        values = self.contents.values(title)
        return values.nunique(), not (is_repeated and self._follows_code(title)), values.str.len().sum()

    def _follows_code(self, title: str) -> bool:
        return key(self._neighbour(title, -1)) in TITLES["funcloc"]

    def _neighbour(self, title: str, step: int) -> str:
        padded = ["", *self.titles, ""]
        return padded[padded.index(title) + step] if title else ""


NATIVE = ("record_id", "tenant_id", "chain_id", "datetime", "type", "text", "funcloc", "funcloc_path", "shift_id",
          "author", "craft")  # fmt: skip
OUTPUT = ("link_status", "linked_to", "candidate_id", "skip_reason")
SHAPING = ("action", "action_datetime", "action_time", "reference")
"""The fields that make records and links out of rows. In an output that work is done."""


@dataclass(frozen=True)
class Layout:
    """The column of each field, and what the titles say about the records."""

    columns: dict[str, str]
    is_output: bool
    type: str = ""
    """The type of a list whose only text is titled as a fault, or as an action."""
    kind: str = ""
    """`problem` for a list of notifications and `solution` for one of orders, if it comes with its counterpart."""
    counterpart: str | None = None
    """The column in which such a list names the other."""
    doubts: tuple[str, ...] = ()


def recognise(table: pd.DataFrame, profile: Profile, as_output: bool = False) -> Layout:
    """Detect a table's layout. In an earlier output the native columns outrank the profile, which made them."""
    matcher = ColumnMatcher(table, profile)
    is_output = as_output or matcher.has_links()
    if is_output:
        matcher.take_native(NATIVE + OUTPUT)
    if is_output and "linked_to" in matcher.found:
        matcher.take_native(("confidence", "reason"))
    matcher.take_given(skip=SHAPING if is_output else ())
    matcher.take_native((*NATIVE, "original_chain_id"))
    if is_output or ("type_source" in table and as_text(table["type_source"]).isin(["given", "inferred", ""]).all()):
        matcher.take_native(TYPING_COLUMNS)
    if is_output and all(words.find_title(matcher.titles, name) for name in STATE_COLUMNS):
        matcher.take_native(STATE_COLUMNS)
    native = {field for field, title in matcher.found.items() if title in (field, STAND_IN + field)}
    for field in ("tenant_id", "chain_id", "funcloc", "shift_id", "author", "craft"):
        matcher.take(field, TITLES[field])
    matcher.take_type()
    kind, counterpart = matcher.take_id()
    matcher.take_times("datetime", "time")
    matcher.take_text()
    if "text" not in native:
        matcher.take_long_text()
    if not is_output:
        _take_shape(matcher, native)
    columns = {field: title for field, title in matcher.found.items() if title}
    for field, companion in (("datetime", "time"), ("text", "long_text")):
        if is_output and field in native:
            columns.pop(companion, None)
    implied = _settle_lone_columns(columns)
    return Layout(columns, is_output, implied, kind, counterpart, tuple(matcher.doubts))


def _take_shape(matcher: ColumnMatcher, native: set[str]) -> None:
    """Take the reference and action columns. In the native layout, `action` or `closed` is only a remark."""
    matcher.take("reference", TITLES["reference"])
    if not {"type", "text"} <= native:
        matcher.take("action", TITLES["action"], matcher.contents.are_words)
    if "datetime" not in native or matcher.found.get("action"):
        matcher.take_times("action_datetime", "action_time")


def _settle_lone_columns(columns: dict[str, str]) -> str:
    """Let the action's columns serve where they are the only ones, and return the type that the titles imply."""
    if "datetime" not in columns and "action_datetime" in columns:
        columns["datetime"] = columns.pop("action_datetime")
        if "action_time" in columns:
            columns["time"] = columns.pop("action_time")
    if "text" not in columns and "action" in columns:
        columns["text"] = columns.pop("action")
        return SOLUTION
    return PROBLEM if fold(columns.get("text", "")) in words.PROBLEM_TEXT else ""
