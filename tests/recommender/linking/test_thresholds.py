import pytest

import recommender


def test_the_outlook_is_what_each_threshold_gives(sample):
    linking = recommender.link(sample, rerank="never")
    for threshold in (0, 0.05, 0.4, 0.57, 0.99):
        actual, outlook = linking.with_threshold(threshold), linking.outlook.loc[threshold]
        linked, counts = actual.frame[actual.frame["link_status"] == "linked"], actual.counts
        assert outlook[["linked", "review", "unlinked"]].tolist() == [
            counts[s] for s in ("linked", "review", "unlinked")
        ]
        assert outlook["precision"] == pytest.approx(linked["confidence"].mean())
        assert outlook["coverage"] == pytest.approx(len(linked) / (sum(counts.values()) - counts["known"]))
        candidates = linking.candidates.set_index("record_id")["problem_record_id"]
        assert candidates[linked["record_id"]].tolist() == linked["linked_to"].tolist()
