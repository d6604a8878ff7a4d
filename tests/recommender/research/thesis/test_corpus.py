import pandas as pd

from recommender.logs import read_log
from recommender.research.thesis.corpus import StudyLog
from tests.builders import log_of, planted_log


def test_each_tenant_is_split_by_its_own_time_and_no_chain_is_cut(encoder):
    log = pd.concat([planted_log(100).assign(tenant_id="long"), planted_log(50, 1, gap=1).assign(tenant_id="short")])
    corpus = StudyLog.of(read_log(log.sample(frac=1, random_state=0)), encoder)
    chains = corpus.records.assign(part=corpus.parts).groupby(["tenant_id", "chain_id"])
    assert (chains["part"].nunique() == 1).all()
    in_order = chains.agg({"datetime": "min", "part": "first"}).sort_values("datetime")["part"]
    assert in_order["long"].tolist() == ["train"] * 80 + ["dev"] * 10 + ["test"] * 10
    assert in_order["short"].tolist() == ["train"] * 40 + ["dev"] * 5 + ["test"] * 5


def test_without_overlap_only_links_of_one_entry_and_one_funcloc_go(encoder):
    def entry(name, hours, funcloc="A-1"):
        return (
            name,
            hours,
            "problem" if name[0] == "p" else "solution",
            "leak",
            {"chain_id": name[1], "funcloc": funcloc},
        )

    log = log_of(
        *(entry("p1", 0), entry("s1", 0)),
        *(entry("p2", 1.1), entry("s2", 1.1, "A-2")),
        *(entry("p3", 2.2), entry("s3", 2.2), entry("s3-later", 3.3)),
    )
    corpus = StudyLog.of(read_log(log), encoder).without_overlap()
    assert corpus.records["record_id"][corpus.mentions.index].tolist() == ["p2", "s2", "p3", "s3-later"]
    assert len(corpus.slices()[0].known) == 2
