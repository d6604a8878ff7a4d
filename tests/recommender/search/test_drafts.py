import pytest

from data import books
from recommender import Store

BOOK = books.read_book("corrugated-en")
SO_FAR = 200


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store.open(tmp_path_factory.mktemp("drafts"), create=True)
    store.ingest(BOOK[books.VISIBLE][:SO_FAR])
    store.link(rerank="never")
    return store


def test_the_follow_ups_of_logged_problems_find_them(store):
    chains = BOOK[:SO_FAR].query("type == 'problem'").set_index("record_id")["chain_id"]
    drafts = BOOK[SO_FAR:].query("chain_id != '' and chain_id in @chains and type != 'information'")
    found = [
        draft.chain_id in {chains[each.record_id] for each in suggested.problems}
        for draft in drafts.itertuples()
        for suggested in [store.suggest(draft.text, funcloc=draft.funcloc, at=draft.datetime, k=3)]
    ]
    assert (len(found) >= 5, sum(found) / len(found) >= 0.8) == (True, True)


def test_a_fault_that_is_back_gets_the_fix_that_worked(store):
    firsts = BOOK[:SO_FAR].query("chain_id != ''").pivot_table("text", "chain_id", "kind", "first")
    problem, fix = firsts[["problem", "fix"]].dropna().iloc[0]
    assert fix in [source.text for each in store.suggest(problem).fixes for source in each.sources]


def test_nothing_is_suggested_from_after_the_draft_or_from_no_records(store):
    assert store.suggest("belt broken", at="2000-01-01").problems == ()
    assert store.limited_to(["elsewhere"]).suggest("belt broken").problems == ()
