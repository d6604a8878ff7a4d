"""What the grammar and the common words of maintenance say about a text, in German and English.

A sentence encoder knows the topic, which a fault shares with its fix. These cues know the difference.
The patterns run on lower-case text in Arrow's regex engine, whose word boundary knows no umlauts.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_REPAIRED = (
    "replaced|repaired|renewed|changed|swapped|exchanged|installed|fitted|removed|fixed|rectified|corrected|"
    "resolved|remedied|restored|rebuilt|overhauled|serviced|cleaned|cleared|flushed|washed|purged|drained|bled|"
    "unblocked|freed|lubricated|greased|oiled|filled|topped|adjusted|aligned|calibrated|tuned|tightened|torqued|"
    "tensioned|welded|soldered|glued|sealed|patched|painted|wired|connected|assembled|seated|packed"
)
_REPARIERT = (
    "tauscht|wechselt|ersetzt|erneuert|repariert|instand ?gesetzt|behoben|beseitigt|entfernt|ueberholt|gereinigt|"
    "gesaeubert|gespuelt|geputzt|entkalkt|entlueftet|geschmiert|gefettet|geoelt|gefuellt|eingestellt|nachgestellt|"
    "justiert|kalibriert|gerichtet|korrigiert|angepasst|nachgezogen|festgezogen|angezogen|gespannt|befestigt|fixiert|"
    "geschweisst|geloetet|geklebt|gedichtet|geschliffen|gebaut|eingesetzt|montiert|zerlegt|angeschlossen|gangbar"
)
_FAULT = (
    r"fault|fail|defect|broke|damage|leak|crack|corro|\bworn|\bloose|\bstuck|\bjam|\bblock|clog|seiz|\btrip|"
    r"malfunction|inop|missing|\blost\b|\bloss\b|nois|vibrat|smell|smok|overheat|error|alarm|erratic|intermittent|"
    r"defekt|kaputt|stoerung|fehl|ausfall|ausgefallen|undicht|leck|tropf|riss|bruch|gebrochen|beschaedigt|"
    r"verschl[ei]+ss|\block?er|\blose\b|klemmt|haengt|blockiert|verstopft|verschmutzt|schwergaengig|wack[el]|"
    r"geraeusch|\blaut\b|geruch|rauch\b|problem"
)

CUES = {
    "repair": rf"\b(?:re-?)?(?:{_REPAIRED})\b|(?:{_REPARIERT})\b",
    "stopgap": (
        r"\b(?:re-?set|re-?started|rebooted|isolated|secured|bypassed|switched|diverted|reduced)\b|"
        r"zurueckgesetzt|quittiert|neu ?gestartet|abgesperrt|ueberbrueckt|umgestellt|umgeschaltet|reduziert"
    ),
    "opens with a repair": rf"^\W*(?:re-?)?(?:{_REPAIRED})\b",
    "opens with a past verb": r"^\W*[a-z]{2,}[^e\W]ed\b",
    "done again": r"\bre-?[a-z]{3,}ed\b|\bnach(?:ge[a-z]{3,}t|[a-z]+iert)\b",
    "weak participle ends a clause": r"\b[a-z]*(?:ge[a-z]{3,}[^hs]t|iert)\s*(?:[.,;]|und\b|$)",
    "weak participle": r"\b(?:ab|an|auf|aus|bei|durch|ein|fest|frei|nach|um|zu|zurueck|zusammen)ge[a-z]{3,}t\b",
    "does not work": (
        r"\b(?:geht|laeuft|funktioniert|dreht|startet|reagiert|schaltet|heizt|foerdert|oeffnet|schliesst|bleibt|laesst)"
        r"\b.{0,30}\b(?:nicht|kein|nur|aus\b|ab\b|stehen)|\bnicht mehr\b|\b(?:keine|ohne) funktion|"
        r"\b(?:not|n't|fail(?:s|ed)? to|unable to) (?:work|run|start|open|clos|stop|hold|respond|operat|mov|turn)"
    ),
    "diagnosis": r"ursache|diagnose|fehlersuche|\bwar(?:en)?\b|empf[eo]hl|troubleshoot|traced|diagnos|recommend",
    "spare parts": r"ersatzteil|bestell|beschaff|besorg|lieferbar|\b(?:ordered|on order|spares?)\b",
    "passive": r"\b(?:was|were|been) (?:[a-z]+ly )?[a-z]+ed\b|\bwurden?\b",
    "repair as a noun": r"\b(?:repairs?|replacement)\b|reparatur|austausch\b|wechsel\b|reinigung|ersatz",
    "new part": r"\b(?:new|spare|neu(?:e[mnrs]?)?)\b",
    "checked": r"\b(?:checked|tested|inspected|verified|performed|completed)\b|prueft|getestet|durchgefuehrt|erledigt",
    "well again": r"\b(?:ok|okay|good|satisfactory|i\. ?o|in ordnung|wieder|jetzt|now|back (?:in|on|to))\b",
    "purpose": r"\b(?:in order to|so that|to (?:prevent|stop|limit|avoid|ensure|restore|reduce)|damit)\b",
    "fault": _FAULT,
    "negation": r"\b(?:not|no|cannot|unable|won'?t|nicht|kein(?:e[mnrs]?)?|ohne|nur|kaum)\b|n't\b",
    "excess": r"\b(?:too|high|low|excessive|hoch|niedrig|wenig|schwach|schlecht|stark|sehr)\b",
    "cause": r"\b(?:due to|because|caus(?:ed|ing)|result(?:ed|ing)|led to|wegen|aufgrund|infolge)\b",
    "noticed": r"\b(?:found|noticed|observed|discovered|detected|reported|festgestellt|entdeckt|bemerkt)\b",
    "still to do": r"\b(?:needs?|requires?|must|should|muss|muessen|muesste|sollte)\b|\?",
    "calendar": (
        r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun|to)day|tomorrow|next|week(?:end)?|planned|scheduled|expected|"
        r"(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch|heute|morgen|naechste[mnrs]?|woche(?:nende)?|geplant)\b"
    ),
    "running the plant": (
        r"\b(?:shift|handover|hand(?:ed)? over|meeting|training|audit|visit|permit|deliver|stock|production|fyi|info)|"
        r"schicht|uebergabe|besprechung|schulung|besuch|lieferung|bestand|produktion|hinweis"
    ),
}


_NOT_DONE = (
    r"\b(?:will|to|must|should|shall|can(?:not|'t)?|could)(?: not)? be \w+|\bnot(?: yet| been)* \w+ed\b|"
    r"\b(?:wird|werden|muss|muessen|soll(?:te|en)?|kann)\b[^.,;]*|\bnicht \w+t\b"
)
_NOT_MENDING = (
    r"\b(?:changed|swapped) (?:over|to)\b|\bauf [^.,;]* gewechselt|"
    r"\b(?:drained|purged|restored|reduced|restarted|returned|responded|recovered|resumed|released)\b"
)

_DEEDS = {
    "mended": CUES["repair"],
    "opens with mending": CUES["opens with a repair"],
    "renewed": (
        r"replaced|repaired|renewed|\brepairs? (?:w\w+ |ha\w+ been )?(?:made|completed|done|carried)|\br ?[&/] ?r\b|"
        r"tauscht|ersetzt|erneuert|repariert"
    ),
    "mending as a noun": r"\b(?:replacement of|change)\b|austausch|tauschen|wechsel\b|reinig(?:ung|en)|schmierung",
    "done again": CUES["done again"],
    "participle": r"\b[a-z]*ge[a-z]{3,}[^hs]t\b|\b(?:an|ein|nach)ge\w+en\b",
    "new part": CUES["new part"],
}
"""They count only where the text does not say that the work is planned, or was left undone."""

_STEPS = {
    "for now": (
        r"temporar|stopgap|makeshift|interim|workaround|\bfor now|meantime|\buntil\b|"
        r"provisorisch|notduerftig|behelf|vorerst|vorlaeufig|voruebergehend|uebergangs|\berst ?mal|\bbis (?:auf|zum?)\b"
    ),
    "stopped": (
        r"isolat|\bshut|\bstop|\bblocked in|\b(?:locked|taken) out|depress|de-?energi|deactivat|\bvent(?:ed|ing)|"
        r"\bcontain|abgesperrt|abgeschiebert|abgefahren|abgestellt|still(?:gesetzt|gelegt)|entleert|ausser betrieb"
    ),
    "worked round": (
        r"bypass|standby|back-?up|\b(?:re-?)?rout(?:ed|ing)|divert|switched|\b(?:changed|swapped) (?:over|to)\b|"
        r"in manual|ueberbrueckt|reserve|um(?:gestellt|geschaltet|geleitet)|auf hand|notbetrieb"
    ),
    "eased": (
        r"\b(?:reduc|lower(?:ed|ing)|rais|increas|throttl|minimi[sz]|mitigat|stabili[sz])|\bto (?:limit|keep)|"
        r"reduziert|gedrosselt|gesenkt|angehoben|erhoeht|begrenzen"
    ),
    "restarted": r"\bre-?(?:set|start|boot)|\bstart[- ]?up|zurueckgesetzt|quittiert|neu ?(?:ge)?start|angefahren",
    "responded": (
        r"immediate|as \w+ as possible|\brespon(?:ded|se)|\b(?:actions?|steps|measures|efforts|procedures?)\b|"
        r"\b(?:operat(?:ions|ors|ed)|personnel|staff|crew)\b|sofort|umgehend|massnahmen"
    ),
    "looked": (
        r"inspect|examin|investigat|troublesh|traced|diagnos|measured|\breview|\b(?:found|looked|checked)\b|"
        r"prueft|pruefung|kontrolliert|untersucht|messen|messung|suche\b|gefunden|geoeffnet"
    ),
    "surmise": r"\b(?:cause|probabl|suspect|likely|recommend)|ursache|vermutl|wahrscheinlich|evtl|eventuell|empf[eo]hl",
    "faulty": CUES["fault"] + r"|\bdef\b|(?:durchge|ver)brannt|schaden|gerissen|burnt",
    "still to do": (
        r"\b(?:needs?|needed|required?|ordered|on order|waiting|postponed|not yet)\b|\b(?:will|to) be\b|"
        r"\b(?:wird|muss|muessen)\b|noetig|notwendig|erforderlich|ersatzteil|bestell|beschaff|besorg|angefragt|termin\b"
    ),
    "in vain": r"\b(?:not|cannot|unable|but|nicht|aber|kein(?:e[mnrs]?)?)\b|n't\b",
    "well": (
        r"\b(?:ok(?:ay)?|good|fine|satisfactor\w+|passed|normal\w*|stable|correct|in spec|within|no (?:more|leaks))\b|"
        r"\b(?:i\. ?o|in ordnung|dicht|stabil|ruhig|bestanden|erfolgreich|funktioniert|laeuft)\b|\bkeine? \w+ mehr"
    ),
    "again": r"\b(?:again|now|since|once|back (?:in|on|to)|returned to|wieder|jetzt|seit)\b",
    "closed": r"\b(?:complete|can be closed|released|handed back|erledigt|freigegeben|abnahme)\b",
    "tried out": r"test\b|\bre(?:check|sampl|test)|verified|follow-up|probelauf|nach(?:probe|kontrolle)",
}


def plain(texts: Sequence[str]) -> pd.Series:
    """Return the texts in lower case, with umlauts spelt out as people without them on their keyboard do."""
    lower = pd.Series(texts, dtype="str").str.lower()
    for letter, spelt in (("ä", "ae"), ("ö", "oe"), ("ü", "ue"), ("ß", "ss")):
        lower = lower.str.replace(letter, spelt)
    return lower


def cues(texts: Sequence[str]) -> np.ndarray:
    """Return (texts, cues): 1 where the text has the cue."""
    said = pa.array(plain(texts))
    done = pc.replace_substring_regex(said, f"{_NOT_DONE}|{_NOT_MENDING}", " ")
    found = [_matches(said, cue) for cue in (*CUES.values(), *_STEPS.values())]
    return np.column_stack(found + [_matches(done, cue) for cue in _DEEDS.values()]).astype(np.float32)


def has_cue(texts: Sequence[str], *names: str) -> np.ndarray:
    """Return whether each text has any of these `CUES`."""
    return _matches(pa.array(plain(texts)), "|".join(CUES[name] for name in names))


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Return which texts match a pattern, by Arrow's regex engine.

    pandas would hand any pattern with a word boundary to Python's engine, which takes ten times as long.
    """
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
