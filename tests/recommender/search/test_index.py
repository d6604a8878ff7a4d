import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from recommender import Store
from recommender.search import building
from recommender.store.snapshot import Snapshot

QUERIES = ["pump leaks at the shaft", "autoclvae pump", "zirconium", "P101A", "S-10-P101A", "compressor audit"]


def answers(store):
    return [store.search(text, funcloc=funcloc) for text in QUERIES for funcloc in ("", "P101A", "S-10")]


def derived_bytes(store):
    return b"".join(path.read_bytes() for path in (store.folder / "derived").rglob("*.npy"))


def test_a_tenant_is_answered_as_if_it_were_alone(own):
    own.mark("secret-s0", "discouraged")
    limited, reported = answers(own.limited_to("north")), own.limited_to("north").report()
    assert answers(own) != limited
    own.forget(tenant="south")
    assert answers(own) == limited
    assert own.report().recurring.equals(reported.recurring)
    assert own.report().open.equals(reported.open)


def test_an_update_reads_only_what_changed_and_equals_a_rebuild(own, plant, monkeypatch):
    read, terms = [], building.terms
    monkeypatch.setattr(building, "terms", lambda text: read.append(text) or terms(text))
    changed = plant.replace({"Swapped in the zirconium sleeve": "Swapped in a bronze sleeve", "hum-p": "hum-p2"})
    own.ingest(changed)
    assert set(read) == {"Motor hums and does not start", "N-10-P101A", "Swapped in a bronze sleeve", "S-10-P101A"}
    assert b"zirconium" not in derived_bytes(own)
    updated = answers(own)
    shutil.rmtree(own.folder / "derived")
    assert answers(Store.open(own.folder)) == updated


def test_a_reader_that_knew_a_forgotten_record_does_not_write_it_back(own):
    assert own.search("zirconium").results
    Store.open(own.folder).forget(tenant="south")
    shutil.rmtree(own.folder / "derived")
    assert not own.search("zirconium").results
    assert b"shaft" in derived_bytes(own)
    assert b"zirconium" not in derived_bytes(own)


@pytest.mark.parametrize("damage", ["cut", "missing", "unwritable"])
def test_a_damaged_index_is_made_again(own, store, damage):
    vectors = next((own.folder / "derived").rglob("vectors.npy"))
    if damage == "cut":
        vectors.write_bytes(vectors.read_bytes()[:200])
    elif damage == "missing":
        vectors.unlink()
    else:
        shutil.rmtree(own.folder / "derived")
        (own.folder / "derived").touch()
    assert own.search(QUERIES[0]) == store.search(QUERIES[0])
    assert damage == "unwritable" or len(np.load(vectors)) == len(store.history())


def test_a_mark_reads_no_records(own, monkeypatch):
    own.mark("gland-s0", "helped")
    monkeypatch.delattr(Snapshot, "history")
    assert sum(fix.helped for fix in own.search(QUERIES[0]).results) == 1


def test_threads_share_a_store(own, store):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(own.search, QUERIES * 2)) == [store.search(text) for text in QUERIES * 2]


def test_a_search_imports_none_of_the_slow_libraries(store):
    program = (
        "import sys, recommender; assert recommender.Store.open(sys.argv[1]).search('pump leaks').results;"
        "print(*{'lancedb', 'pandas', 'pyarrow', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, store.folder], text=True).strip() == ""
