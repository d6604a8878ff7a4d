"""Which column holds which field: as the user says, as the native layout says, or by its title and values."""

from dataclasses import dataclass

import pandas as pd

from recommender.logs import vocabulary as words
from recommender.logs.cells import as_text, tidy, without_placeholders
from recommender.logs.dates import date_text, has_clock
from recommender.logs.log import LINK_COLUMNS, LINK_STATUSES, PROBLEM, SOLUTION, TYPING_COLUMNS
from recommender.logs.profile import Profile
from recommender.logs.vocabulary import TITLES, fold, key

NATIVE = ("record_id", "tenant_id", "chain_id", "datetime", "type", "text", "funcloc", "funcloc_path", "shift_id")
OUTPUT = (*LINK_COLUMNS[1:], "skip_reason")
SHAPING = ("action", "action_datetime", "action_time", "reference")
"""The fields that make records and links out of rows. In an output that work is done."""
STAND_IN = "normalised_"
"""Goes before a field's name in an output where a column of the user's has that name."""

SAMPLE = 2_000
_CLOCK = r"(?i)\d\d?[:.]\d\d(?:[:.]\d\d)?(?: ?(?:uhr|h|[ap]m))?"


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
    """The layout of a table. In an earlier output the native columns outrank the profile, which made them."""
    search = _Search(table, profile)
    is_output = as_output or search.has_links()
    if is_output:
        search.take_native(NATIVE + OUTPUT)
    search.take_given(skip=SHAPING if is_output else ())
    search.take_native(NATIVE + TYPING_COLUMNS)
    native = {field for field, title in search.found.items() if title in (field, STAND_IN + field)}
    for field in ("tenant_id", "chain_id", "type", "funcloc", "shift_id"):
        search.take(field, TITLES[field])
    kind, counterpart = search.take_id()
    search.take_times("datetime", "time")
    search.take_text(with_long_text="text" not in native)
    if not is_output:
        search.take("reference", TITLES["reference"])
        search.take_times("action_datetime", "action_time")
        if not {"type", "text"} <= native:
            search.take("action", TITLES["action"])
    columns = {field: title for field, title in search.found.items() if title}
    for field, companion in (("datetime", "time"), ("text", "long_text")):
        if is_output and field in native:
            columns.pop(companion, None)
    implied = _settle_lone_columns(columns)
    return Layout(columns, is_output, implied, kind, counterpart, tuple(search.doubts))


def find_title(table: pd.DataFrame, wanted: str) -> str | None:
    """The column of that title, exactly or else without regard to spelling."""
    alike = (title for title in table.columns if fold(title) == fold(wanted) != "")
    return wanted if wanted in table else next(alike, None)


def type_words(profile: Profile) -> dict[str, str]:
    """The type that each folded word stands for."""
    return words.TYPE_WORDS | {fold(word): kind for word, kind in profile.type_values.items()}


def _settle_lone_columns(columns: dict[str, str]) -> str:
    """Let the action's columns serve where they are the only ones, and return the type that the titles imply."""
    if "datetime" not in columns and "action_datetime" in columns:
        columns["datetime"] = columns.pop("action_datetime")
        if "action_time" in columns:
            columns["time"] = columns.pop("action_time")
    if "text" not in columns and "action" in columns:
        columns["text"] = columns.pop("action")
        return SOLUTION
    return PROBLEM if key(columns.get("text", "")) in words.PROBLEM_TEXT else ""


class _Search:
    """Hands out each column to at most one field. A field that is settled as having no column maps to ''."""

    def __init__(self, table: pd.DataFrame, profile: Profile) -> None:
        self.table, self.profile = table, profile
        self.found: dict[str, str] = {}
        self.doubts: list[str] = []
        self._values: dict[str, pd.Series] = {}

    def values(self, title: str) -> pd.Series:
        """The cells of a column that hold something."""
        if title not in self._values:
            text = without_placeholders(tidy(as_text(self.table[title])))
            self._values[title] = text[text != ""]
        return self._values[title]

    def share(self, title: str, pattern: str) -> float:
        sample = self.values(title).head(SAMPLE)
        return float(sample.str.fullmatch(pattern).mean()) if len(sample) else 0.0

    def free(self, known: tuple[str, ...]) -> list[str]:
        """The unclaimed columns with one of these titles, surest first and empty ones last."""
        titles = [title for title in self.table.columns if key(title) in known and title not in self.found.values()]
        return sorted(titles, key=lambda title: (self.values(title).empty, known.index(key(title))))

    def has_links(self) -> bool:
        if not (status := find_title(self.table, "link_status")):
            return False
        with_others = any(find_title(self.table, name) for name in ("linked_to", "candidate_id"))
        return with_others or bool(self.values(status).str.lower().isin(LINK_STATUSES).any())

    def take_given(self, skip: tuple[str, ...]) -> None:
        for field, wanted in self.profile.columns.items():
            titles = [title for each in wanted if (title := find_title(self.table, each))]
            if field not in skip and (titles or "" in wanted):
                self.found.setdefault(field, titles[0] if titles else "")

    def take_native(self, fields: tuple[str, ...]) -> None:
        for field in fields:
            title = STAND_IN + field if STAND_IN + field in self.table else find_title(self.table, field)
            if not title or field in self.found or title in self.found.values():
                continue
            is_sure = title in (field, STAND_IN + field) and not (field == "type" and self.profile.type)
            if field not in ("type", "text") or is_sure or (field == "type" and self._holds_types(title)):
                self.found[field] = title

    def take(self, field: str, known: tuple[str, ...]) -> None:
        if field in self.found:
            return
        fits = {"type": self._holds_types, "action": self._holds_words, "long_text": self._holds_words}
        if title := next(filter(fits.get(field, bool), self.free(known)), None):
            self.found[field] = title
        elif field == "type" and not self.profile.type and (titles := self.free(known[:3])):
            self.doubts.append(
                f"the column {titles[0]!r} was not used, since {self.values(titles[0]).iloc[0]!r} is no known type. "
                "If it tells problems from solutions, say how with --type-value WORD=TYPE."
            )

    def take_id(self) -> tuple[str, str | None]:
        """Take the id. Returns the kind of list that its title implies, and the column that names the other kind."""
        titles = [title for title in self.free(TITLES["record_id"]) if self.share(title, r"(?s).*[a-z]{3}.* .+") < 0.5]
        lists = [title for title in titles if key(title) in words.NOTIFICATION + words.ORDER]
        own = self.found.get("record_id") or max(lists, key=self._is_own_number, default="")
        if lists and key(titles[0]) not in words.ID:
            titles = [own, *(title for title in titles if title not in lists)]
        if "record_id" not in self.found and (title := next(filter(self._identifies, titles), None)):
            self.found["record_id"] = title
        own = self.found.get("record_id") or own
        for kind, ours, theirs in (
            (PROBLEM, words.NOTIFICATION, words.ORDER),
            (SOLUTION, words.ORDER, words.NOTIFICATION),
        ):
            if key(own) in ours:
                return kind, next((title for title in lists if key(title) in theirs), None)
        return "", None

    def take_times(self, date: str, time: str) -> None:
        """Take a column of dates, the fullest if there are several, and the column of times that goes with it."""
        titles = [title for title in self.free(TITLES[date]) if self._holds_dates(title)]
        if date not in self.found and titles:
            complete = (title for title in titles if (date_text(self.values(title)) != "").sum() == len(self.table))
            self.found[date] = next(complete, titles[0]) if date == "datetime" and len(titles) > 1 else titles[0]
        title = self.found.get(date, "")
        if time in self.found or (title and has_clock(self.values(title).head(SAMPLE))):
            return
        known = words.TIME_OF.get(key(title), TITLES[time])
        candidates = [each for each in self.free(known) if self._holds_clocks(each)]
        following = self._neighbour(title, +1)
        if following and following not in self.found.values() and self.share(following, r"\d\d?:\d\d(:\d\d)?") > 0.5:
            is_time = any(word in fold(following) for word in ("time", "zeit")) or key(following) == key(title)
            candidates.insert(0 if key(following) in known else len(candidates), following) if is_time else None
        if candidates:
            self.found[time] = candidates[0]

    def take_text(self, with_long_text: bool) -> None:
        for known in (words.SHORT_TEXT, words.DESCRIPTION + words.PROBLEM_TEXT, words.REMARK):
            titles = self.free(known)
            if "text" not in self.found and titles and not (known is words.REMARK and self.free(TITLES["action"])[1:]):
                self.found["text"] = best = max(titles, key=self._richness)
                if len(titles) > 1:
                    others = ", ".join(repr(title) for title in titles if title != best)
                    self.doubts.append(
                        f"the text is taken from {best!r}, not {others}. --column text=TITLE changes that."
                    )
        if with_long_text and "text" in self.found:
            self.take("long_text", TITLES["long_text"])
            described = [title for title in self.free(words.DESCRIPTION[:2]) if not self._follows_code(title)]
            if key(self.found["text"]) in words.SHORT_TEXT and len(described) == 1:
                self.found.setdefault("long_text", described[0])

    def _holds_types(self, title: str) -> bool:
        known, counts = type_words(self.profile), self.values(title).value_counts()
        return sum(count for word, count in counts.items() if fold(str(word)) in known) * 2 >= counts.sum()

    def _holds_words(self, title: str) -> bool:
        """Not a flag, as SAP's `Long text` is, and not numbers or dates."""
        return self.share(title, r"(?i).|[\d\W]+|ja|nein|yes|no|true|false") < 0.9

    def _holds_dates(self, title: str) -> bool:
        return self.share(title, _CLOCK + r"|\D*|\d{1,4}(?:[.,]\d+)?|\d{6}") < 0.5 or key(title) in ("date", "datum")

    def _holds_clocks(self, title: str) -> bool:
        """`Zeit` may as well be the minutes that a job took."""
        vague = key(title) in ("time", "zeit", "start", "beginn", "von", "end", "ende", "bis")
        return not vague or self.share(title, r".*\d[:.]\d\d.*|\d{4}|\d{6}|0[.,]\d+|\d\d? ?(?i:uhr|[ap]m)") > 0.5

    def _identifies(self, title: str) -> bool:
        """A counter or an order number that repeats belongs to something other than the record."""
        tenants = as_text(self.table[self.found["tenant_id"]]) if self.found.get("tenant_id") else ""
        repeats = (self.values(title) + "\0" + tenants).dropna().duplicated().sum()
        if key(title) not in words.COUNTER + words.ORDER or repeats <= len(self.values(title)) / 10:
            return True
        self.doubts.append(
            f"the column {title!r} repeats its values, so it was not taken as the id. "
            f"If it ties a problem to its solutions, use --column chain_id={title!r}."
        )
        return False

    def _is_own_number(self, title: str) -> tuple[int, int]:
        """A list has its own number in every row, and columns that only its kind has. Failing that, it comes first."""
        signs = words.ONLY_IN_NOTIFICATIONS if key(title) in words.NOTIFICATION else words.ONLY_IN_ORDERS
        return len(self.values(title)), sum(key(each) in signs for each in self.table.columns)

    def _richness(self, title: str) -> tuple[int, bool, int]:
        """SAP repeats `Description` after the location and the equipment, whose names recur."""
        repeated = sum(key(each) == key(title) for each in self.table.columns) > 1
        values = self.values(title)
        return values.nunique(), not (repeated and self._follows_code(title)), values.str.len().sum()

    def _follows_code(self, title: str) -> bool:
        return key(self._neighbour(title, -1)) in TITLES["funcloc"]

    def _neighbour(self, title: str, step: int) -> str:
        titles = ["", *self.table.columns, ""]
        return titles[titles.index(title) + step] if title else ""
