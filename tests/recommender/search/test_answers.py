from datetime import date

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recommender import InputError, NotFoundError, Store
from tests.builders import log_of, planted_log


def ids(answer):
    return [fix.record_id for fix in answer.results]


def chains(answer):
    return [{source.chain_id for source in fix.sources} for fix in answer.results]


def test_like_fixes_are_one_result_with_their_sources(north):
    seal, gland, *_ = north.search("pump leaks at the shaft", funcloc="N-10-P101A").results
    assert {(s.chain_id, s.link, s.problem.record_id) for s in seal.sources} == {
        (name, "known", f"{name}-p") for name in ("seal1", "seal2", "seal3")
    }
    assert (seal.count, seal.at_funcloc, seal.last_used.date()) == (3, 2, date(2024, 4, 23))
    assert seal.summary == "3 times, 2 times at this location, last there on 23 Apr 2024; held for 110 days"
    assert (gland.record_id, gland.count) == ("gland-s0", 1)


def test_a_fix_is_marked_only_if_the_same_problem_soon_came_back_there(north):
    seal, gland, *_ = north.search("pump leaks at the shaft").results
    assert seal.came_back == 0  # The leak returned after 50 days, and the motor's fault is another problem.
    assert (gland.came_back, gland.sources[0].came_back.date()) == (1, date(2024, 8, 6))
    assert gland.summary.endswith("the problem came back after 4 days")


def test_a_discouraged_fix_does_not_win_by_frequency(own):
    assert own.search("palletiser gate interlock fault").results[0].count == 3
    mark = own.mark("gate1-s0", "discouraged")
    for since in (None, "2024-04-01"):  # The mark holds even where the marked solution is not found.
        results = own.search("palletiser gate interlock fault", since=since).results
        assert [(fix.record_id == "gate4-s0", fix.discouraged) for fix in results] == [(True, False), (False, True)]
        assert [[note.record_id for note in fix.marked] for fix in results] == [[], ["gate1-s0"]]
    own.undo(mark)
    assert own.search("palletiser gate interlock fault").results[0].count == 3


def test_a_fix_that_helped_goes_before_its_equal(tmp_path):
    store = Store.open(tmp_path, create=True)
    rows = [(f"p{n}", n, "problem", "Drum is stuck", {"chain_id": str(n)}) for n in range(2)]
    fixes = [(f"s{n}", 5, "solution", text, {"chain_id": str(n)}) for n, text in enumerate(["Oiled", "Rebooted"])]
    store.ingest(log_of(*rows, *fixes))
    second = ids(store.search("Drum is stuck"))[1]
    store.mark(second, "helped")
    assert [(fix.record_id, fix.helped) for fix in store.search("Drum is stuck", k=1).results] == [(second, 1)]


@pytest.mark.parametrize(
    ("funcloc", "first"), [("N-10-P101A", "seal"), ("n 20 p205", "seal3"), ("P205", "seal3"), ("N-20-P299", "seal3")]
)
def test_a_nearby_funcloc_ranks_higher_and_hides_nothing(north, funcloc, first):
    answer = north.search("Pump is leaking at the shaft", funcloc=funcloc)
    assert ids(answer)[0].startswith(first)
    assert (ids(answer)[0] == "seal3-s0") == (first == "seal3")
    assert chains(answer)[:2] == [{"seal1", "seal2", "seal3"}, {"gland"}]


@pytest.mark.parametrize("tag", ["P-101A", "p101a", "P 101 A", "N-10-P101A"])
def test_a_tag_alone_gives_the_equipments_history(north, tag):
    answer = north.search(tag)
    assert answer.equipment == tag
    assert chains(answer) == [{"hum"}, {"seal1", "seal2"}]


def test_a_tag_is_found_in_texts_and_tells_a_pump_from_its_spare(north):
    assert ids(north.search("f-330")) == ["text-s0"]
    assert (ids(answer := north.search("P-101B")), answer.message) == ([], "Nothing was found about P-101B.")


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Dichtung", "ring-s0"),
        ("Ruehrer", "ring-s0"),
        ("comrpessor overheats", "comp-s0"),
        ("power failure in the workshop", "power-s0"),
        ("Kompressor wird zu heiß", "comp-s0"),
        ("F330 noise", "text-s0"),
    ],
)
def test_compounds_typos_tags_and_the_other_language_find_their_match(north, query, first):
    assert ids(north.search(query))[0] == first


def test_a_glossary_works_both_ways(own):
    queries = {"Gertrud": "ring-s0", "Grauer Kumpel": "cabinet-s0"}
    assert not any(fix in ids(own.search(query)) for query, fix in queries.items())
    own.set_glossary({"Gertrud": "Gleitringdichtung", "USV": "grauer Kumpel"})
    assert {query: ids(own.search(query))[0] for query in queries} == queries


def test_corrections_are_told_and_matching_words_pointed_at(north):
    answer = north.search("comrpessor overheating")
    problem = answer.results[0].sources[0].problem
    assert answer.corrections == (("comrpessor", "compressor"),)
    assert [problem.text[start:end] for start, end in problem.matches] == ["Compressor", "overheats"]


def test_loose_solutions_information_and_open_problems_are_found_as_what_they_are(north):
    (source,) = north.search("conveyor rollers squeak").results[0].sources
    assert (source.record_id, source.link, source.problem) == ("loose", "none", None)
    assert [note.record_id for note in north.search("compressor").information] == ["note"]
    answer = north.search("loose handrail")
    assert (ids(answer), [note.record_id for note in answer.unsolved]) == ([], ["rail-p"])


@pytest.mark.parametrize("query", ["recipe for chocolate cake", "asdf qwer zxcv", "???", "' OR 1=1 --"])
def test_it_says_so_when_nothing_is_similar(store, query):
    answer = store.search(query)
    assert (answer.results, answer.information, answer.message) == ((), (), "No similar problem was found.")


def test_a_period_limits_the_solutions_and_includes_its_last_day(north):
    assert chains(north.search("pump leaks at the shaft", since="2024-04-01", until="2024-06-12")) == [
        {"seal2", "seal3"}
    ]


def test_an_inferred_link_is_told_from_a_known_one(tmp_path):
    store = Store.open(tmp_path, create=True)
    assert store.search("leak").results == ()
    store.ingest(planted_log(30, gap=48).drop(columns="chain_id"))
    store.link(rerank="never")
    source = store.search("leak").results[0].sources[0]
    assert (source.link, source.problem.text.split()[0]) == ("inferred", "leak")
    assert 0.4 <= source.confidence <= 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": " \n"}, "empty"),
        ({"text": "leak " * 3000}, "15,000 characters"),
        ({"text": "leak", "k": 0}, "1 to 100"),
        ({"text": "leak", "tenant": "west"}, "no tenant 'west'"),
        ({"text": "leak", "since": "soon"}, "no time"),
        ({"text": "leak", "since": "2025-01-01", "until": "2024-01-01"}, "Swap"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(store, arguments, cause):
    with pytest.raises(InputError, match=cause):
        store.search(**arguments)


@given(st.text(min_size=1).filter(str.strip) | st.sampled_from(["pump \udcff", "P-1\udcff", "a" * 9999]), st.text())
@settings(max_examples=40)
def test_any_text_gets_an_answer(store, text, funcloc):
    answer = store.search(text, funcloc=funcloc, k=2)
    assert 0 < len(answer.results) <= 2 or answer.message


def test_many_queries_are_answered_like_single_ones(store):
    queries = pd.DataFrame({"query_id": [7, 8], "text": "pump leaks", "tenant_id": ["south", None], "funcloc": "N-30"})
    assert store.search_many(queries) == {
        "7": store.search("pump leaks", tenant="south", funcloc="N-30"),
        "8": store.search("pump leaks", funcloc="N-30"),
    }
    with pytest.raises(NotFoundError, match="Query '7': There is no tenant"):
        store.limited_to("north").search_many(queries)
    with pytest.raises(InputError, match="twice"):
        store.search_many(queries.assign(query_id="1"))
    with pytest.raises(InputError, match="no column text"):
        store.search_many(queries.drop(columns="text"))
