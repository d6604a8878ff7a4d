"""What columns and types are called in English and German. In each list the surer title comes first."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from recommender.logs.log import INFORMATION, PROBLEM, SOLUTION


@lru_cache(maxsize=4096)
def fold(title: str) -> str:
    """Return a title without case, spaces, punctuation and umlaut spelling: `Störung` and `STOERUNG` are one."""
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", title.replace("_x000D_", "")).casefold())
    return re.sub("(?<=[aou])e", "", letters)


def _words(listed: str) -> tuple[str, ...]:
    return tuple(fold(word) for word in listed.split(","))


NOTIFICATION = _words("Notification, Notifictn, Notification no., Meldung, Meldungsnummer, Meldungsnr., QMNUM")
ORDER = _words("Order, Order no., Work order, WONUM, Auftrag, Auftragsnummer, Auftragsnr., AUFNR")
COUNTER = _words("Nr., No., Nummer, Lfd. Nr.")
ID = _words("ID, Number, Record, Record no., Entry ID, Entry no., Eintrag Nr., Log ID")
TICKET = _words("Ticket, Ticket ID, Ticket no.")
TYPE = _words("Type, Typ, Art, Record type, Entry type, Eintragsart, Eintragstyp")

SHORT_TEXT = _words("Kurztext, Short text, Short description, Opr. short text, Kurzbeschreibung, Summary, QMTXT, KTEXT")
DESCRIPTION = _words("Description, Beschreibung, Text, Entry, Log entry, Eintrag, Meldungstext, Ereignis, Event")
PROBLEM_TEXT = _words(
    "Problem, Problem description, Fault, Fault description, Issue, Defect, Störung, Störungsbeschreibung, "
    "Beschreibung der Störung, Problembeschreibung, Fehler, Fehlerbeschreibung, Schaden, Mangel"
)
REMARK = _words("Message, Comment, Comments, Remark, Remarks, Note, Notes, Bemerkung, Bemerkungen, Kommentar, Meldung")

TITLES = {
    "tenant_id": _words(
        "Tenant, MaintPlant, Maintenance plant, Standortwerk, Plant, Werk, SITEID, Site, Standort, SWERK, "
        "Planning plant, Planungswerk, Mandant"
    ),
    "chain_id": _words("Chain, Kette"),
    "type": TYPE + _words("Kind, Category, Kategorie, Meldungsart, Notifictn type, Notification type"),
    "funcloc": _words(
        "Functional Loc., Functional location, Func. loc., FLOC, Techn. Platz, Technischer Platz, TPLNR, KKS, "
        "Location, Equipment, ASSETNUM, Asset, cmdb_ci, Configuration item, Anlage, Anlagenteil, Maschine, Machine, M/C"
    ),
    "shift_id": _words("Shift, Schicht"),
    "author": _words(
        "Author, Autor, Verfasser, Written by, Logged by, Entered by, Erfasst von, Erfasser, Created by, Ersteller, "
        "Erstellt von, Angelegt von, ERNAM"
    ),
    "craft": _words("Craft, Trade, Discipline, Gewerk"),
    "work_type": _words("Work type, Order type, Maintenance type, Job type, Auftragsart, AUART, Arbeitsart"),
    "reference": _words("Problem ID, Refers to, zu Meldung, Bezug, ORIGRECORDID, Originating record"),
    "datetime": _words(
        "Timestamp, Zeitstempel, Zeitpunkt, Datum/Uhrzeit, Datum/Zeit, Date and time, Datum und Uhrzeit, Notif.date, "
        "Notification date, Meldungsdatum, Meldedatum, QMDAT, Malfunct. start, Malfunction start, Störungsbeginn, "
        "REPORTDATE, Reported date, Date reported, Reported, Gemeldet am, opened_at, Opened, Date, Datum, Created on, "
        "Angelegt am, Erstellt am, Erfasst am, Entered on, ERDAT, Created, created_at, sys_created_on, Start date, "
        "Bas. start date, Basic start date, Eckstarttermin, Start, Beginn, Time, Zeit"
    ),
    "time": _words(
        "Notif. Time, Notification time, Meldezeit, Meldungsuhrzeit, MZEIT, Start Malfn (T), Uhrzeit, Time, Zeit, "
        "Start time, Beginn, Start, von"
    ),
    "long_text": _words("Long text, Langtext, Long description, DESCRIPTION_LONGDESCRIPTION, Details"),
    "action": _words(
        "Action taken, Actions taken, Corrective action, close_notes, Resolution notes, Maßnahme, Maßnahmen, "
        "Durchgeführte Maßnahme, Maßnahmentext, Behebung, Abhilfe, Lösung, Solution, Resolution, Remedy, Fix, Action"
    ),
    "action_datetime": _words(
        "Malfunct.end, Störungsende, Actual Finish, ACTFINISH, Istende, resolved_at, Resolved, Behoben am, "
        "Erledigt am, Abschlussdatum, Completion date, Date completed, Completed, Action date, Fixed on, closed_at, "
        "Closed, End date, End, Ende"
    ),
    "action_time": _words("Malfunction end, Abschlusszeit, Completion time, Action time, End time, End, Ende, bis"),
    "record_id": ID + NOTIFICATION + ORDER + TICKET + COUNTER,
    "text": SHORT_TEXT + DESCRIPTION + PROBLEM_TEXT + REMARK,
}

TIME_OF = {
    date: _words(times)
    for dates, times in {
        "Notif.date, Notification date, Meldungsdatum, Meldedatum, QMDAT": "Notif. Time, Notification time, Meldezeit, "
        "Meldungsuhrzeit, MZEIT, Uhrzeit, Time, Zeit",
        "Malfunct. start, Malfunction start, Störungsbeginn": "Start Malfn (T), Störungsbeginn (U), Uhrzeit, Time",
        "Created on, Angelegt am, ERDAT": "Created at, Angelegt um, ERZEIT, Uhrzeit, Time, Zeit",
    }.items()
    for date in _words(dates)
}
"""An SAP list can have several dates, each with a time of its own."""

PLANNED_START = _words("Start date, Bas. start date, Basic start date, Eckstarttermin, Start, Beginn, Time, Zeit")
"""These give way to a column that says when the entry was made."""

ONLY_IN_NOTIFICATIONS = _words(
    "Notif.date, Notif. Time, Notifictn type, Notification type, Malfunct. start, Meldungsdatum, Meldungsart, "
    "Meldezeit, Störungsbeginn"
)
ONLY_IN_ORDERS = _words(
    "Order type, Bas. start date, Basic fin. date, Actual finish, Opr. short text, Auftragsart, Eckstarttermin, Istende"
)

_TYPE_WORDS = {
    word: kind
    for kind, words in {
        PROBLEM: "problem, problems, fault, failure, issue, defect, malfunction, breakdown, incident, P, Störung, "
        "Störungen, Störmeldung, Probleme, Fehler, Defekt, Schaden, Mangel, Ausfall",
        SOLUTION: "solution, solutions, fix, action, repair, remedy, resolution, corrective action, S, Lösung, "
        "Lösungen, Maßnahme, Maßnahmen, Reparatur, Behebung, Abhilfe, Instandsetzung",
        INFORMATION: "information, info, note, notice, remark, comment, I, Informationen, Hinweis, Notiz, Bemerkung, "
        "Mitteilung",
    }.items()
    for word in _words(words)
}

NOTHING_DONE = ("open", "offen", "pending", "tbd", "keine", "noch offen")
STATUS_WORDS = _words(
    "Done, Fixed, Resolved, Solved, Closed, Complete, Completed, Open, New, Pending, In progress, On hold, Cancelled, "
    "Canceled, Rejected, Declined, Duplicate, Unresolved, Incomplete, Won't do, Won't fix, Cannot reproduce, OK, "
    "Erledigt, Behoben, Offen, Neu, In Arbeit, In Bearbeitung, Abgeschlossen, Geschlossen, Storniert, Abgelehnt, i.O."
)
_PLANNED = re.compile(
    r"(?i)(?:p?pm|pdm|pm0[25]|ya02|yba2|prev|insp|cal|lub)\b|.*\b(?:prevent|predict|planned|scheduled|routine|inspect"
    r"|calibrat|lubric|wartung|inspektion|vorbeug|präventiv|geplant|prüfung|kalibrier|schmier|rundgang|turnus)"
)
_CORRECTIVE = re.compile(r"(?i)correct|repair|breakdown|instandsetz|repar|stör|\b(?:not|non|nicht)\b")

_KNOWN = {*(fold(field) for field in TITLES), *(title for titles in TITLES.values() for title in titles)}


@lru_cache(maxsize=4096)
def key(title: str) -> str:
    """Fold a title. An unknown one is tried without its additions: `Datum (TT.MM.JJ)`, `Störung / Problem`."""
    whole, stem = fold(title), fold(re.split(r"[(\[/]|\.\d+$", title)[0])
    return stem if whole not in _KNOWN and stem in _KNOWN else whole


def find_title(titles: Collection[str], wanted: str) -> str | None:
    """Return the title that matches `wanted`, exactly or else without regard to spelling, or None."""
    alike = (title for title in titles if fold(title) == fold(wanted) != "")
    return wanted if wanted in titles else next(alike, None)


def title_of(field: str, titles: Collection[str]) -> str | None:
    """Return the title that is surest to hold a field, if there is one."""
    known = [title for title in titles if key(title) in TITLES[field]]
    return min(known, key=lambda title: TITLES[field].index(key(title)), default=None)


def type_words(own: Mapping[str, str]) -> dict[str, str]:
    """Return the type that each folded word stands for, with a plant's own words."""
    return _TYPE_WORDS | {fold(word): kind for word, kind in own.items()}


def is_planned(work_type: str) -> bool:
    """Return whether a work type is one of planned work, such as `PM`, `Wartung` or SAP's `PM02`."""
    return _PLANNED.match(work_type) is not None and _CORRECTIVE.search(work_type) is None


def count_titles(cells: Iterable[str]) -> int:
    """Count the different known titles among the cells."""
    return len({key(cell) for cell in cells if len(cell) < 80} & _KNOWN)
