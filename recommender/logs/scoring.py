"""How well a column suits a field, by the words of its title and by its values, where no known title settles it."""

import re
from collections.abc import Mapping
from functools import lru_cache

from recommender.logs.contents import Column
from recommender.logs.vocabulary import fold, is_planned

ENOUGH = 2.0
"""The score from which a column is taken."""
CLOSE = 0.5
"""A runner-up within this distance is mentioned."""

_WORD = re.compile(r"[A-ZÄÖÜ]+(?![a-zäöüß])|[A-ZÄÖÜ]?[^\W\dA-ZÄÖÜ_]+|#")


def _stems(listed: str) -> tuple[str, ...]:
    return tuple(fold(stem) or stem for stem in listed.split())


OPENING = _stems(
    "report creat open rais request submit enter entry logged receiv occur notif initiat originat issued registr "
    "record added meld erfass erstell angelegt anlage eingang eintrag"
)
STARTING = _stems("start begin from von fail malf fault stör ausfall event incident call down")
CLOSING = _stems("clos complet finish resolv end done fixed repair erledig behob abschl ende fertig bis until")
PLANNING = _stems(
    "due target targ sched planned plan chang updat modif edit status last next requir expect estimat export install "
    "warrant respon assign approv sla print birth soll termin änder fällig geplant eckstart eckend "
    "wunsch liefer urlaub früh spät earliest latest projected"
)
DATE, CLOCK = _stems("date datum dat dt day tag when wann stamp ts"), _stems("time zeit uhr tim tm um")
DURATION = _stems("duration dauer downtime ausfallzeit stillstand hours hrs min minutes spent labor labour total zone")

PROBLEM = _stems(
    "problem fault issue symptom defect complain reason failure observ finding stör fehler schaden mangel "
    "ereignis vorkomm vorfall beanstand befund feststell happen passiert was what"
)
DESCRIBING = _stems("request desc descr text txt narrative entry message beschreib eintrag meldung")
SHORT = _stems("short summary subject title headline kurz betreff titel")
LONG = _stems("long detail lang ltxt")
REMARK = _stems("comment note remark bemerk kommentar notiz")
ACTION = _stems(
    "action resolution solution remedy repair fix perform done carried taken completion closing closure close "
    "technician feedback correct follow maßnahm beheb behob lösung abhilfe tätigkeit durchgeführ ausgeführ erledig "
    "rückmeld gemacht unternomm cure"
)

PLACE = _stems("functional floc funcloc location loc platz einbauort ort where")
MACHINE = _stems(
    "equip eq eqp eqpt asset machine mchn mach object obj device tag ci item "
    "akz bmk maschine anlage aggregat objekt gerät"
)
AREA = _stems(
    "line area unit system component building bldg facility room linie bereich station baugruppe gebäude raum"
)
SITE = _stems("site plant werk standort org organization organisation facility")
PERSON = _stems(
    "by who user person assign owner author reporter requester requestor caller supervisor contact vendor supplier "
    "customer employee crew team group department dept shop address street von wer "
    "arbeitsplatz mitarbeiter melder firma abteilung"
)
NAME = _stems("name bezeich label")
ATTRIBUTE = _stems("type typ status state class categ kategor prior critical cost code art kind kosten")

NUMBER = _stems("id no nr num number nummer key code ref # pk")
TICKET = _stems(
    "order work wo notif ticket job request fault issue incident event evt case task entry log record report meld "
    "auftrag eintrag stör vorgang lfd"
)
WORK = _stems("order work wo job maint auftrag")
NO_ID = _stems("parent part phone serial zip post invoice purchase cost origin material project tel durchwahl")


@lru_cache(maxsize=4096)
def words_of(title: str) -> tuple[str, ...]:
    """Return a title's words, folded: across camel case, underscores and any other mark.

    >>> words_of("WOCreation_date")
    ('wo', 'creation', 'date')
    """
    return tuple(fold(word) or word for word in _WORD.findall(title))


def says(title: str, stems: tuple[str, ...]) -> bool:
    """Return whether a title has one of these words. Longer ones count within a compound too."""
    return any(stem == word or (len(stem) > 3 and stem in word) for word in words_of(title) for stem in stems)


def _weighed(title: str, weights: Mapping[tuple[str, ...], float]) -> float:
    return sum(weight for stems, weight in weights.items() if says(title, stems))


def datetime_score(title: str, column: Column) -> float:
    """Score when an entry was written. A number counts as a date only if its title says so."""
    if not column.is_dated or (column.is_number and not says(title, (*DATE, *CLOCK, *OPENING))):
        return 0
    if column.is_number and says(title, (*NUMBER, *DURATION)):
        return 0
    worth = _weighed(
        title, {OPENING: 3, STARTING: 1, _stems("actual act ist iststart"): 0.6, CLOSING: -1.5, PLANNING: -1.9}
    )
    return max(4 * column.filled + worth, ENOUGH * (column.filled > 0.9 or (worth >= 0 and column.has_each_day_once)))


def action_datetime_score(title: str, column: Column) -> float:
    fits = says(title, CLOSING + ACTION) and not says(title, PLANNING + DURATION + NUMBER) and column.is_dated
    return fits * (ENOUGH + column.filled - 0.6 * says(title, _stems("clos")))


def time_score(title: str, column: Column, date_title: str) -> float:
    """Score the time of day of a date. What its title says beyond "time" must be said of the date too."""
    if says(title, DURATION) or not column.is_clock or (column.is_dated and not column.is_number):
        return 0
    kinds = (OPENING, STARTING, CLOSING, PLANNING)
    own, dates = ({kind for kind in kinds if says(each, kind)} for each in (title, date_title))
    if (own - dates and (dates or own - {OPENING, STARTING})) or (CLOSING in dates and not own):
        return 0
    plainly = column.share(r"\d\d?:\d\d(?::\d\d)?(?: ?(?:uhr|[ap]m))?|PT\d.*") > 0.8
    if not (says(title, CLOCK) or (plainly and own)) or column.share(r"\d{1,3}(?:[.,]\d\d?)?") > 0.8:
        return 0
    return ENOUGH + len({word[:5] for word in words_of(title)} & {word[:5] for word in words_of(date_title)})


def text_score(title: str, column: Column) -> float:
    if not column.is_prose:
        return 0
    worth = min(_weighed(title, {PROBLEM: 2, DESCRIBING: 2, SHORT: 2.5, REMARK: 0.5}), 3)
    worth += _weighed(title, {LONG: -1, ACTION: -2.5, NAME: -1, ATTRIBUTE: -1}) - 4 * names_something(title)
    return column.filled * (2 * column.variety**0.5 + min(column.words, 8) / 4 + 1) + worth * (column.filled >= 0.5)


def names_something(title: str) -> bool:
    """Return whether a title is that of a name: of equipment, a place or a person."""
    if says(title, _stems("by von")):
        return True
    return says(title, PLACE + MACHINE + AREA + SITE + PERSON) and not says(title, PROBLEM + REMARK + ACTION)


def long_text_score(title: str, column: Column) -> float:
    fits = says(title, LONG) and not says(title, ACTION) and not names_something(title) and column.is_prose
    return fits * (ENOUGH + column.filled)


def action_score(title: str, column: Column) -> float:
    fits = says(title, ACTION) and not (names_something(title) or says(title, NAME + PLANNING)) and column.is_prose
    names = column.words < 2.5 and says(title, _stems("technician"))
    return (fits and not names) * (ENOUGH + column.filled + min(column.words, 8) / 4 - says(title, ATTRIBUTE))


def record_id_score(title: str, column: Column, first: list[str]) -> float:
    other = says(title, PLACE + MACHINE + AREA + SITE + PERSON + NO_ID + DATE + CLOCK + DURATION)
    if other or not (says(title, NUMBER) or says(title, TICKET)) or not column.is_key:
        return 0
    worth = _weighed(title, {NUMBER: 1.2, TICKET: 1.9, _stems("key"): 0.3, _stems("sys guid uuid"): -1})
    return worth + 0.9 * (title in first) + 0.2 * column.filled


def funcloc_score(title: str, column: Column) -> float:
    if says(title, PERSON + DURATION + CLOCK + PROBLEM) or says(title, ATTRIBUTE) > says(title, NUMBER):
        return 0
    if column.filled < 0.3 or (column.is_dated and not column.is_number) or column.words > 6 or not column.variety:
        return 0
    is_place = says(title, PLACE) or words_of(title) == ("wo",)
    worth = max(2.6 * is_place, 2.4 * says(title, MACHINE), 1.7 * says(title, AREA))
    is_tree = column.is_hierarchy and (worth > 0 or column.variety < 0.9)
    return worth + 1.8 * is_tree + 0.5 * column.filled - 0.3 * says(title, NAME + DESCRIBING) if worth or is_tree else 0


def tenant_id_score(title: str, column: Column) -> float:
    """Score a plant. No link crosses it, so its title must say nothing else."""
    allowed = (*SITE, *NUMBER, "name", "maint", "maintenance")
    plain = says(title, SITE) and all(word in allowed for word in words_of(title))
    return ENOUGH * (plain and column.filled > 0.9 and column.variety < 0.5)


def author_score(title: str, column: Column) -> float:
    by = says(title, _stems("by von")) and says(title, OPENING) and not says(title, PLANNING + CLOSING)
    named = says(title, _stems("author reporter melder kürzel")) and not says(title, NUMBER)
    return (by or named) * (column.filled > 0.5 and not column.is_dated) * (ENOUGH + column.filled)


def work_type_score(title: str, column: Column) -> float:
    fits = says(title, _stems("type typ art class categ kategor kind auart")) and not says(title, MACHINE)
    planned = fits and any(map(is_planned, column.sample.unique()[:100]))
    return planned * (ENOUGH + says(title, WORK))
