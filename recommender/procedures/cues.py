"""What the grammar and the common words of maintenance say about a step, in German and English.

Like the cues of `recommender.entries`, they run on `plain` text in Arrow's regex engine.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recommender.entries.cues import CUES as ENTRY_CUES

_NOT_DONE = (
    r"\b(?:will|to|must|should|shall|can(?:not|'t)?|could)(?: not)? be \w+|\bnot(?: yet| been)* \w+ed\b|"
    r"\b(?:wird|werden|muss|muessen|soll(?:te|en)?|kann)\b[^.,;]*|\bnicht \w+t\b"
)
_NOT_MENDING = (
    r"\b(?:changed|swapped) (?:over|to)\b|\bauf [^.,;]* gewechselt|"
    r"\b(?:drained|purged|restored|reduced|restarted|returned|responded|recovered|resumed|released)\b"
)

_DEEDS = {
    "mended": ENTRY_CUES["repair"],
    "opens with mending": ENTRY_CUES["opens with a repair"],
    "renewed": (
        r"replaced|repaired|renewed|\brepairs? (?:w\w+ |ha\w+ been )?(?:made|completed|done|carried)|\br ?[&/] ?r\b|"
        r"tauscht|ersetzt|erneuert|repariert"
    ),
    "mending as a noun": r"\b(?:replacement of|change)\b|austausch|tauschen|wechsel\b|reinig(?:ung|en)|schmierung",
    "done again": ENTRY_CUES["done again"],
    "participle": r"\b[a-z]*ge[a-z]{3,}[^hs]t\b|\b(?:an|ein|nach)ge\w+en\b",
    "new part": ENTRY_CUES["new part"],
}
"""They count only where the text does not say that the deed is planned, or was left undone."""

_OTHERS = {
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
    "faulty": ENTRY_CUES["fault"] + r"|\bdef\b|(?:durchge|ver)brannt|schaden|gerissen|burnt",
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


def cues(texts: pd.Series) -> np.ndarray:
    """A row per text and a column per cue: whether the text has it."""
    said = pa.array(texts)
    done = pc.replace_substring_regex(said, f"{_NOT_DONE}|{_NOT_MENDING}", " ")
    found = [pc.match_substring_regex(done, cue) for cue in _DEEDS.values()]
    found += [pc.match_substring_regex(said, cue) for cue in _OTHERS.values()]
    return np.column_stack([each.to_numpy(zero_copy_only=False) for each in found])
