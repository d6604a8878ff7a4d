"""Which column holds which field: as the user says, as the native layout says, or by its title and values."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import pandas as pd

from index.messages import Message
from recommender.logs import scoring
from recommender.logs import vocabulary as words
from recommender.logs.cells import ROUNDED_ID, as_text
from recommender.logs.contents import HANDFUL, Column
from recommender.logs.log import LINK_STATUSES, PROBLEM, SOLUTION, STAND_IN, STATE_COLUMNS, TYPING_COLUMNS
from recommender.logs.profile import Profile
from recommender.logs.sheet import Sheet
from recommender.logs.vocabulary import TITLES, find_title, fold, key, type_words

_LISTED = 10


class ColumnMatcher:
    """Hands out each column to at most one field. A field that the user says has no column maps to ''."""

    def __init__(self, table: pd.DataFrame, profile: Profile) -> None:
        self.titles: list[str] = list(table.columns)
        self.table, self.profile = table, profile
        self.columns = {title: Column(table[title]) for title in self.titles}
        self.found: dict[str, str] = {}
        self.doubts: list[str] = []
        self.scores = True
        """Whether columns may be chosen by their scores. In the native layout and in an output, names decide."""
        self.scored: list[str] = []
        """The fields whose columns were chosen so."""
        self.rivals: dict[str, list[str]] = {}
        """For a field that is needed, the columns among which nothing decides."""

    def has_links(self) -> bool:
        """Return whether the table is an earlier output."""
        if not (status := find_title(self.titles, "link_status")):
            return False
        with_others = any(find_title(self.titles, name) for name in ("linked_to", "candidate_id"))
        return with_others or bool(self.columns[status].values.str.lower().isin(LINK_STATUSES).any())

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
            is_foreign = not {"datetime", "text"} <= set(self.titles) and not self.has_links()
            is_overruled = field == "type" and (self.profile.type or (is_foreign and not self._holds_types(title)))
            if field not in ("type", "text") or title == STAND_IN + field or (title == field and not is_overruled):
                self.found.setdefault(field, title)

    def take(self, field: str, known: tuple[str, ...], fits: Callable[[str], bool] = bool) -> None:
        """Take the first column with a known title whose values fit."""
        if field not in self.found and (title := next(filter(fits, self._free(known)), None)):
            self.found[field] = title

    def take_best(self, field: str, score: Callable[[str, Column], float], *, mention: bool = True) -> None:
        """Take the free column with the best score, if that is enough. One that comes close is mentioned."""
        if field in self.found or not (ranked := self._ranked(score)):
            return
        (best, top), *others = ranked
        close = [title for title, each in others if top - each < scoring.CLOSE and not self._same(title, best)]
        if close and field in ("datetime", "text") and not any(map(_hints_at_a_field, [best, *close])):
            self.rivals[field] = [best, *close[:2]]
            return
        self.found[field] = best
        self.scored.append(field)
        if close and mention:
            self._mention(field, close[:2])

    def take_type(self) -> None:
        """Take a column of types, but not one of trades or work types under the same title."""
        self.take("type", TITLES["type"], self._holds_types)
        self.take_best("type", lambda title, _: scoring.ENOUGH * self._holds_both_types(title))

    def doubt_unused(self) -> None:
        """Warn of a column of types that was not understood, and of prose that no field has taken."""
        for title, column in self.columns.items():
            is_free = self.scores and title not in self.found.values() and not scoring.names_something(title)
            if is_free and column.filled >= 0.25 and column.is_prose and column.words >= 3 and column.variety > 0.5:
                self.doubts.append(
                    Message(
                        "the text in {column} is not used. If it tells of the problem, choose "
                        "{profile.columns:long_text={title}}; if of the fix, {profile.columns:action={title}}.",
                        column=self.shown(title),
                        title=title,
                    )
                )
        if self.scores and (text := self.found.get("text")) and self.columns[text].filled < 0.5 < len(self.table) - 1:
            self.doubts.append(
                Message("most texts in {title!r} are empty. See {profile.columns:text=TITLE}.", title=text)
            )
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
        titles = [title for title in self._free(TITLES["record_id"]) if not self.columns[title].is_sentences]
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
        self.take_best("record_id", partial(scoring.record_id_score, first=self.titles[:1]), mention=False)
        own = self.found.get("record_id") or own
        if key(own) in words.NOTIFICATION:
            return PROBLEM, next((title for title in numbers if key(title) in words.ORDER), None)
        if key(own) in words.ORDER:
            return SOLUTION, next((title for title in numbers if key(title) in words.NOTIFICATION), None)
        return "", None

    def take_times(self, date: str, time: str) -> None:
        """Take a column of dates, a complete one if there are several, and the column of times that goes with it."""
        if date == "datetime" and len(self._free(TITLES[date])) > 1:
            self.take(date, TITLES[date], lambda title: self._holds_dates(title) and self.columns[title].is_all_dated)
        self.take(date, TITLES[date], self._holds_dates)
        if date == "datetime":
            self._yield_to_better(date, scoring.datetime_score, self._is_weak_date)
            self.take_best(date, scoring.datetime_score)
        elif self.found.get("action"):
            self.take_best(date, scoring.action_datetime_score, mention=False)
        title = self.found.get(date, "")
        if title and self.columns[title].has_clock:
            return
        known, following = words.TIME_OF.get(key(title), TITLES[time]), self._neighbour(title, +1)
        is_namesake = key(following)[:4] == key(title)[:4]  # `Start date`, `Start time`
        if following and (is_namesake or key(following) in known) and date not in self.scored:
            self.take(time, (key(following),), lambda each: each == following and self._holds_clocks(each))
        if date not in self.scored:
            self.take(time, known, self._holds_clocks)
        if title:
            self.take_best(time, partial(scoring.time_score, date_title=title))

    def take_text(self) -> None:
        """Take the text: a short text before a description, and that before a remark, unless another is far better."""
        for known in (words.SHORT_TEXT, words.DESCRIPTION + words.PROBLEM_TEXT, words.REMARK):
            if titles := [] if "text" in self.found else self._free(known):
                self.found["text"] = max(titles, key=self._richness) if titles[1:] else titles[0]
                self._yield_to_better("text", scoring.text_score, self._is_weak_text)
                self.take_best("text", scoring.text_score)
                if "text" not in self.scored and (
                    others := [each for each in titles if each != self.found.get("text")]
                ):
                    self._mention("text", others[:_LISTED])
        self.take_best(
            "text", lambda title, column: scoring.text_score(title, column) * (key(title) not in TITLES["action"])
        )

    def take_funcloc(self) -> None:
        """Take the equipment, if no known title has given it, or if that column only names a hall or two."""
        title, ranked = self.found.get("funcloc"), self._ranked(scoring.funcloc_score)
        if (
            title
            and title != "funcloc"
            and "funcloc" not in self.profile.columns
            and not self.columns[title].is_hierarchy
        ):
            places = self.columns[title].sample.nunique()
            finer = [each for each, _ in ranked if self.columns[each].sample.nunique() > 2 * places]
            if places <= HANDFUL and finer and scoring.says(finer[0], scoring.MACHINE):
                self.found["funcloc"] = finer[0]
        self.take_best("funcloc", scoring.funcloc_score, mention=False)

    def take_long_text(self) -> None:
        """Take the text's continuation. Beside a short text, a description is one unless it describes a location."""
        self.take("long_text", TITLES["long_text"], lambda title: self.columns[title].is_words)
        text = self.found.get("text", "")
        if key(text) in words.SHORT_TEXT or ("text" in self.scored and scoring.says(text, scoring.SHORT)):
            self.take("long_text", words.DESCRIPTION, lambda title: not self._follows_code(title))
        self.take_best("long_text", scoring.long_text_score, mention=False)

    def shown(self, title: str) -> Message:
        return Message("{title!r} ({examples!r})", title=title, examples=self.columns[title].examples)

    def _mention(self, field: str, others: list[str]) -> None:
        self.doubts.append(
            Message(
                "{title} was taken, and not {others}. {profile.columns:{field}=TITLE} changes that.",
                title=self.shown(self.found[field]),
                others=[self.shown(title) for title in others],
                field=field,
            )
        )

    def _ranked(self, score: Callable[[str, Column], float]) -> list[tuple[str, float]]:
        free = [title for title in self.titles if self.scores and title not in self.found.values()]
        scores = [(title, score(title, self.columns[title])) for title in free]
        return sorted((each for each in scores if each[1] >= scoring.ENOUGH), key=lambda each: -each[1])

    def _yield_to_better(
        self, field: str, score: Callable[[str, Column], float], is_weak: Callable[[str, str], bool]
    ) -> None:
        """Give up a column that was taken by its title, if `is_weak` says so of it and the best other one."""
        title, ranked = self.found.get(field), self._ranked(score)
        if not (title and ranked) or field in self.profile.columns or title == field:
            return
        if is_weak(title, ranked[0][0]) and ranked[0][1] > score(title, self.columns[title]):
            del self.found[field]

    def _is_weak_date(self, title: str, other: str) -> bool:
        planned = key(title) in words.PLANNED_START and scoring.says(other, scoring.OPENING)
        return planned or (self.columns[title].filled < 0.5 and not self.columns[title].has_each_day_once)

    def _is_weak_text(self, title: str, other: str) -> bool:
        column, is_titled = self.columns[title], scoring.says(other, scoring.PROBLEM + scoring.DESCRIBING)
        if key(other) == key(title) or scoring.says(other, scoring.LONG):
            return column.filled < 0.5
        is_title = key(title) in words.DESCRIPTION and scoring.says(other, scoring.SHORT)
        is_code = is_titled and not column.is_prose and (column.is_status or column.words < 1.2)
        return column.filled < 0.5 or is_title or is_code or (key(title) in words.REMARK and is_titled)

    def _same(self, title: str, other: str) -> bool:
        return self.columns[title].sample.equals(self.columns[other].sample)

    def _holds_types(self, title: str) -> bool:
        """Return whether most values are types. `repair` among `paint` and `replace` is a kind of work instead."""
        known, column = type_words(self.profile.type_values), self.columns[title]
        kinds = {known.get(fold(value)) for value in column.sample.unique()}
        return column.is_among(known) and (kinds != {SOLUTION, None} or bool(self.profile.type_values))

    def _holds_both_types(self, title: str) -> bool:
        known, values = type_words(self.profile.type_values), self.columns[title].sample.unique()
        kinds = {known.get(fold(value)) for value in values[: 2 * HANDFUL]}
        return {PROBLEM, SOLUTION} <= kinds and None not in kinds and not scoring.says(title, scoring.WORK)

    def _free(self, known: tuple[str, ...]) -> list[str]:
        """Return the unassigned columns with one of these titles, surest first and empty ones last."""
        titles = [title for title in self.titles if key(title) in known and title not in self.found.values()]
        if len(titles) < 2:
            return titles
        return sorted(titles, key=lambda title: (self.columns[title].values.empty, known.index(key(title))))

    def _holds_dates(self, title: str) -> bool:
        return key(title) in ("date", "datum") or self.columns[title].may_be_dates

    def _holds_clocks(self, title: str) -> bool:
        """Return whether a column holds clock times. `Zeit` may as well be the minutes that a job took."""
        return key(title) == "uhrzeit" or self.columns[title].is_clock

    def _identifies(self, title: str, own_number: str) -> bool:
        """Return whether a column can be the id. A counter or order number that repeats belongs to something else."""
        if key(title) in words.NOTIFICATION + words.ORDER and title != own_number:
            return False
        tenants = self.table[tenant] if (tenant := self.found.get("tenant_id")) else None
        may_repeat = key(title) in words.COUNTER + words.ORDER + words.TICKET
        may_repeat |= self.scores and not self.columns[title].share(ROUNDED_ID) and not self.table.duplicated().any()
        if may_repeat and self.columns[title].often_repeats(tenants):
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
        return len(self.columns[title].values), sum(key(each) in signs for each in self.titles)

    def _richness(self, title: str) -> tuple[int, bool, int]:
        """Return a sort key for how likely a column is the text, mainly by its number of distinct values.

        SAP repeats `Description` after the location and the equipment, whose names recur.
        """
        is_repeated = sum(key(each) == key(title) for each in self.titles) > 1
        values = self.columns[title].values
        return values.nunique(), not (is_repeated and self._follows_code(title)), values.str.len().sum()

    def _follows_code(self, title: str) -> bool:
        return key(self._neighbour(title, -1)) in TITLES["funcloc"]

    def _neighbour(self, title: str, step: int) -> str:
        padded = ["", *self.titles, ""]
        return padded[padded.index(title) + step] if title else ""


NATIVE = ("record_id", "tenant_id", "chain_id", "datetime", "type", "text", "funcloc", "funcloc_path", "shift_id",
          "author", "craft", "work_type")  # fmt: skip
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
    scored: tuple[str, ...] = ()
    """The fields whose columns have no known title, and were chosen by their words and values."""
    rivals: Mapping[str, list[Message]] = dataclasses.field(default_factory=dict)
    """For a missing field, the columns that would suit it equally, with some of their values."""

    fills_dates: bool = False
    """Whether an empty date stands for the one above."""

    @property
    def rests_on_values(self) -> bool:
        """Whether nothing but its values speaks for the column of the date or the text."""
        return any(not _hints_at_a_field(self.columns[each]) for each in ("datetime", "text") if each in self.scored)


@dataclass(frozen=True)
class Part:
    """A file, sheet or frame, with its layout and the profile as it applies to it."""

    sheet: Sheet
    layout: Layout
    profile: Profile
    is_continued: bool = False
    """Whether it holds the rows that were added or changed on a sheet since that was linked."""
    inherited_ids: pd.Series | None = None
    """For such rows, the id that each had then, or a blank."""


def _hints_at_a_field(title: str) -> bool:
    dates = scoring.DATE + scoring.OPENING + scoring.STARTING
    return scoring.says(title, dates + scoring.PROBLEM + scoring.DESCRIBING + scoring.SHORT + scoring.ACTION)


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
    matcher.scores = not is_output and not {"datetime", "text"} <= native
    for field in ("tenant_id", "chain_id", "funcloc", "shift_id", "author", "craft", "work_type"):
        matcher.take(field, TITLES[field])
    matcher.take_best("tenant_id", scoring.tenant_id_score, mention=False)
    matcher.take_type()
    kind, counterpart = matcher.take_id()
    matcher.take_times("datetime", "time")
    matcher.take_text()
    if "text" not in native:
        matcher.take_long_text()
    if not is_output:
        _take_shape(matcher, native)
    matcher.take_funcloc()
    matcher.take_best("author", scoring.author_score, mention=False)
    matcher.doubt_unused()
    matcher.take_best("work_type", scoring.work_type_score, mention=False)
    columns = {field: title for field, title in matcher.found.items() if title}
    for field, companion in (("datetime", "time"), ("text", "long_text")):
        if is_output and field in native:
            columns.pop(companion, None)
    implied = _settle_lone_columns(columns)
    rivals = {field: list(map(matcher.shown, titles)) for field, titles in matcher.rivals.items()}
    scored = tuple(field for field in matcher.scored if field in columns)
    fills = matcher.scores and "datetime" in columns and matcher.columns[columns["datetime"]].has_each_day_once
    if fills and not profile.fill_dates:
        matcher.doubts.append(Message("each date is written once, so an empty one is read as the one above."))
    return Layout(columns, is_output, implied, kind, counterpart, tuple(matcher.doubts), scored, rivals, fills)


def _take_shape(matcher: ColumnMatcher, native: set[str]) -> None:
    """Take the reference and action columns. In the native layout, `action` or `closed` is only a remark."""
    matcher.take("reference", TITLES["reference"])
    if not {"type", "text"} <= native:
        columns = matcher.columns
        matcher.take(
            "action", TITLES["action"], lambda title: columns[title].is_words and not _says_nothing(columns[title])
        )
        matcher.take_best("action", scoring.action_score)
    if "datetime" not in native or matcher.found.get("action"):
        matcher.take_times("action_datetime", "action_time")


def _says_nothing(action: Column) -> bool:
    """Return whether a column titled as the fix holds a status instead. "Open" alone only says that none is there."""
    return action.is_status and not action.sample.str.lower().isin(words.NOTHING_DONE).all()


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
