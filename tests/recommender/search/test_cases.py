"""Search and the report on a small model-written log with routine work, stopgaps and relapses."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from index.postings import terms
from index.thesaurus import FUNCTION_WORDS
from recommender import NotFoundError, Store
from recommender.search.grouping import opposed
from tests.builders import log_of
from tests.recommender.search.conftest import DAY, alone, case

LEAK = "Pumpe undicht an der Welle"
LOG = log_of(
    *case("a", 0, "W-70-P701", LEAK, "Gleitringdichtung getauscht"),
    *case("b", 90, "W-70-P702", LEAK, "Gleitringdichtung getauscht"),
    *case("b2", 96, "W-70", "P-702 wieder undicht an der Welle"),
    *case("valve", 10, "W-20-X201", "Zellenradschleuse steht, Meldung 10048812", "Fremdkörper entfernt, läuft"),
    *case("valve2", 70, "W-30-X301", "Zellenradschleuse macht Geräusche", "Lager erneuert"),
    *case("lye", 20, "W-40-B401", "Natronlauge tritt am Flansch aus", "Flachdichtung erneuert"),
    *case("belt", 25, "W-50-H501", "Förderband läuft schief", "Umlenktrommel ausgerichtet"),
    *case("drive", 30, "W-50-H502", "Frequenzumrichter fällt aus", "Lüfter im Umrichter getauscht"),
    *case("door1", 35, "W-60-A601", "Schutztür meldet Störung", "Türschalter überbrückt"),
    *case("door2", 45, "W-60-A602", "Schutztür meldet Störung", "Türschalter geprüft, nicht überbrückt"),
    *case("door3", 55, "W-60-A603", "Schutztür meldet Störung", "Türschalter erneuert"),
    *(row for n in range(3) for row in case(f"clog{n}", 40 + 8 * n, "W-80-F801", "Düse verstopft", "Düse gespült")),
    *case("clog3", 64, "W-80-F801", "Düse verstopft", "Sieb vor der Düse eingebaut"),
    *case("fresh", 119, "W-10-K101", "Kompressor wird heiß", "Ölkühler gereinigt"),
    *alone("round", 60, "solution", "Tägliche Probenahme am Rührwerk durchgeführt, ohne Befund"),
    *alone("weld", 65, "solution", "Gebrochene Konsole am Silo geschweißt"),
    *alone("end", 120, "information", "Kantine bleibt Freitag geschlossen"),
    *case("door1", 35, "S-60", "Schutztür meldet Störung", "Türschalter überbrückt", tenant="south"),
)
LOG["craft"] = LOG["record_id"].map({"drive-s0": "Elektro", "b2-p": "Mechanik"}).fillna("")


@pytest.fixture(scope="module")
def works(tmp_path_factory):
    store = Store.open(tmp_path_factory.mktemp("works"), create=True)
    store.ingest(LOG)
    return store


@pytest.fixture
def store(works):
    return works


def ids(answer):
    return [fix.record_id for fix in answer.results]


def shown(answer):
    uses = [use for fix in answer.results for use in fix.sources]
    steps = [step for fix in answer.results for step in fix.steps]
    records = [*uses, *steps, *filter(None, (use.problem for use in uses))]
    return {each.record_id for each in (*records, *answer.unsolved, *answer.information, *answer.routine)}


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Lauge", "lye-s0"),
        ("ronla", "lye-s0"),
        ("10048812", "valve-s0"),
        ("0010048812", "valve-s0"),
        ("H501", "belt-s0"),
        ("h 501 Band", "belt-s0"),
        ("conveyor belt off track", "belt-s0"),
        ("FU defekt", "drive-s0"),
        ("VSD u/s", "drive-s0"),
        ("caustic leak", "lye-s0"),
        ("Konsole Silo", "weld"),
    ],
)
def test_parts_of_words_numbers_tags_and_the_trades_words_find_their_case(north, query, first):
    assert ids(north.search(query))[0] == first


def test_a_number_matches_only_exactly(north):
    assert not shown(north.search("10048813")) | shown(north.search("1004881"))


@pytest.mark.parametrize("word", ["fest", "qwertz", "Mondschein"])
def test_a_word_that_the_log_lacks_removes_no_hit(north, word):
    assert {"valve-s0", "valve2-s0"} <= set(ids(north.search(f"Zellenradschleuse {word}")))


_NORTH = LOG[LOG["tenant_id"] == "north"]
_WORDS = _NORTH.set_index("record_id")["text"].map(lambda text: [t for t in terms(text) if t.isalpha()]).explode()
_RARE = _WORDS[~_WORDS.duplicated(keep=False) & (_WORDS.str.len() > 3) & ~_WORDS.isin(FUNCTION_WORDS)]


@given(st.sampled_from(list(_RARE.items())), st.sampled_from(sorted(set(_WORDS))) | st.text(max_size=12), st.booleans())
@settings(max_examples=150)
def test_a_records_own_rare_word_finds_its_case_whatever_is_added(works, rare, other, first):
    (record_id, word), other = rare, "".join(other.split())
    assert record_id in shown(works.search(f"{word} {other}" if first else f"{other} {word}", tenant="north"))


def test_routine_work_is_found_but_never_offered_as_a_fix(north):
    for query in ("Rührwerk steht", "Probenahme"):
        answer = north.search(query)
        assert ("round" in ids(answer), [note.record_id for note in answer.routine]) == (False, ["round"])
    assert north.search("Rührwerk steht").message


def test_the_outcome_is_that_of_the_machine_that_was_asked_about(north):
    (ours,), (theirs,) = (north.search(f"{tag} undicht", k=1).results for tag in ("P-701", "P-702"))
    assert (ours.record_id, ours.outcome.kind, ours.outcome.days, ours.came_back) == ("a-s0", "held", 119, 0)
    assert ours.summary == "2 times, once at this location, last there on 4 Mar 2024; held for 119 days"
    assert (theirs.outcome.kind, theirs.outcome.days, theirs.outcome.relapse_id) == ("came_back", 5, "b2-p")
    assert "at W-70-P70" in north.search(LEAK, funcloc="W-10-K101").results[0].summary
    assert north.search("Kompressor heiß").results[0].outcome.kind == "too_recent"


def test_a_fix_that_held_goes_before_a_more_frequent_one_that_did_not(north):
    results = north.search("Düse verstopft").results[:2]
    assert [(fix.outcome.kind, fix.count) for fix in results] == [("held", 1), ("came_back", 3)]


def test_a_stopgap_is_called_one_and_follows_the_repair(north):
    outcomes = {fix.record_id: fix.outcome.kind for fix in north.search("Schutztür Störung", k=3).results}
    assert (next(iter(outcomes)), outcomes["door1-s0"]) == ("door3-s0", "stopgap")


def test_a_warning_reaches_neither_its_opposite_nor_another_tenant(own):
    mark = own.mark("door1-s0", "discouraged", tenant="north")
    results = own.search("Schutztür Störung", k=10).results
    assert [(fix.tenant_id, fix.record_id, fix.count) for fix in results if fix.discouraged] == [
        ("north", "door1-s0", 1)
    ]
    assert own.marks()[["decision_id", "text"]].to_numpy().tolist() == [[mark, "Türschalter überbrückt"]]
    assert own.limited_to("south").marks().empty
    own.undo(mark)
    assert own.marks().empty


def test_one_persons_helped_counts_once(own):
    for who in ({"by": "anna"}, {"by": "anna"}, {"voter": "tablet"}, {"voter": "tablet"}, {}, {}):
        last = own.mark("lye-s0", "helped", **who)
    assert own.search("Natronlauge").results[0].helped == 3
    own.undo(last)
    assert own.search("Natronlauge").results[0].helped == 2


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("Endschalter überbrückt", "Endschalter geprüft, nicht überbrückt", True),
        ("Endschalter überbrückt", "Überbrückung am Endschalter entfernt", True),
        ("Bypassed the interlock", "Interlock wasn't bypassed", True),
        ("Ventil geöffnet", "Ventil geschlossen", True),
        ("Increased the pressure", "Reduced the pressure", True),
        ("Reset hilft", "Reset hilft nicht", True),
        ("Seal replaced", "Changed the seal, no leak", False),
        ("Bypassed the interlock", "Interlock bypassed and line restarted, no spare switch", False),
    ],
)
def test_opposites(one, other, expected):
    assert opposed(one, other) == opposed(other, one) == expected


@pytest.mark.parametrize("name", ["P-702", "p 702", "W-70-P702"])
def test_search_history_and_report_agree_on_the_equipment(north, name):
    assert shown(north.search(name)) == {"b-p", "b-s0", "b2-p"}
    report = north.report(funcloc=name)
    assert report.recurring["record_ids"].tolist() == [("b-p", "b2-p")]
    assert report.equipment[["equipment", "problems", "days_between"]].to_numpy().tolist() == [["W-70-P702", 2, 6]]


def test_a_report_tells_the_news_and_still_lists_every_unresolved_problem(north):
    report = north.report(new_since="2024-06-01")
    assert report.new["record_id"].tolist() == ["b-p", "b2-p", "fresh-p"]
    assert report.fixed[["fix", "hours_to_fix"]].to_numpy().tolist() == [
        ["Gleitringdichtung getauscht", 1],
        ["Ölkühler gereinigt", 1],
    ]
    stopgap = report.open.set_index("record_id").loc["door1-p"]
    assert stopgap[["state", "age_days", "last_step"]].tolist() == ["stopgap", 85, "Türschalter überbrückt"]
    assert report.equipment.iloc[0][["equipment", "problems", "repeats"]].tolist() == ["W-80-F801", 4, 3]
    assert report.weeks["reported"].iloc[-1] == len(north.report().new) == 1


def test_a_report_keeps_to_a_craft(north):
    assert north.report(craft="elektro").equipment["equipment"].tolist() == ["W-50-H502"]
    with pytest.raises(NotFoundError, match=r"Choose from .*'Elektro'"):
        north.report(craft="Bau")


def test_a_fault_recurs_at_any_distance_and_is_known_by_its_fix(tmp_path):
    store, fix = Store.open(tmp_path, create=True), "Kondensatableiter war verstopft, Kondomat getauscht"
    others = [(f"o{n}", DAY * (n + 9), "problem", f"Meldung {n}", {"funcloc": "E1"}) for n in range(60)]
    first, second = case("x", 0, "E1", "Erhitzer bleibt kalt", fix), case("y", 400, "E1", "Leitung schlägt", fix)
    store.ingest(log_of(*first, *others, *second).assign(tenant_id="north"))
    assert ("x-p", "y-p") in store.report().recurring["record_ids"].tolist()
