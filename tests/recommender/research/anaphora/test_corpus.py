import json
import logging

import pytest

from recommender import InputError
from recommender.research.anaphora.corpus import as_line, read_corpus, read_text
from recommender.research.anaphora.documents import COREFERENCE, Link, Span
from recommender.research.anaphora.evaluation import evaluate
from tests.recommender.research.anaphora.planted import PATTERNS, planted

GOOD = {"doc_key": "a", "sentences": [["Drain", "the", "tank", "."], ["Flush", "it", "."]], "author": "day shift"}
LINK = [[[5, 5]], [[1, 2]]]


def corpus(folder, *lines):
    content = [line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines]
    (folder / "train.jsonl").write_bytes(b"\r\n".join(content))
    return folder / "train.jsonl"


def test_what_is_written_is_read_again(tmp_path):
    documents = [planted(seed) for seed in range(5)]
    corpus(tmp_path, *(as_line(document, PATTERNS).encode() for document in documents))
    assert read_corpus(tmp_path, "train") == documents


def test_mentions_that_are_empty_or_in_pieces_are_left_out_with_a_warning(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("recommender"), "propagate", True)
    file = corpus(
        tmp_path, b"\xef\xbb\xbf", GOOD | {"coreference": [LINK, [[], [[1, 2]]], [[[5, 5]], [[0, 0], [2, 2]]]]}
    )
    assert read_corpus(file, "train")[0].links == {Link(Span(5, 5), Span(1, 2), COREFERENCE)}
    assert "left out: 2, the first in line 2" in caplog.text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"doc_key": "b", "sen', "no JSON object"),
        (b'{"doc_key": "\xfc", "sentences": []}', "no JSON object in UTF-8"),
        ([1, 2], "no JSON object"),
        ({"sentences": []}, "doc_key is missing"),
        (GOOD | {"sentences": ["Drain it."]}, "sentences is missing or malformed"),
        (GOOD | {"Coreference": "none"}, "'Coreference' is no list"),
        (GOOD, "line 1 has the doc_key 'a' too"),
        (GOOD | {"Part": [LINK, [[5, 5], [1, 2]]]}, "link 2 of 'Part' is malformed"),
        (GOOD | {"Part": [[[[5, 5.5]], [[1, 2]]]]}, "link 1 of 'Part' is malformed"),
        (GOOD | {"Part": [[[[5, 7]], [[1, 2]]]]}, r"span \[5, 7\] of 'Part' is out of range, .* 7 words"),
        (GOOD | {"Part": [[[[5, 5]], [[-1, 2]]]]}, "out of range"),
        (GOOD | {"Part": [[[[5, 5]], [[2, 1]]]]}, "out of range"),
    ],
)
def test_a_fault_is_named_by_file_and_line(line, message, tmp_path):
    with pytest.raises(InputError, match=rf"train\.jsonl, line 3: .*{message}"):
        read_corpus(corpus(tmp_path, GOOD, b"", line), "train")


def test_a_missing_part_or_an_empty_file_is_named(tmp_path):
    with pytest.raises(InputError, match="is empty"):
        read_corpus(corpus(tmp_path, b" "), "train")
    with pytest.raises(InputError, match="no files named like test"):
        read_corpus(tmp_path, "test")


def test_a_folder_of_ecb_links_each_mention_to_the_one_before_it_in_its_chain(tmp_path):
    tokens = [("Pump", "NON1"), ("broke", "ACT1"), ("it", "NON1"), ("failed", "ACT1"), ("it", "NON1"), ("so", "-")]
    lines = [f"1_1ecb\t0\t{at}\t{word}\t{chain}\n" for at, (word, chain) in enumerate(tokens)]
    events = [{"doc_id": "1_1ecb", "sent_id": 0, "tokens_number": [at], "coref_chain": "ACT1"} for at in (1, 3)]
    (tmp_path / "ECB_Dev_corpus.txt").write_text("".join(lines))
    (tmp_path / "ECB_Dev_Event_gold_mentions.json").write_text(json.dumps(events))
    links = read_corpus(tmp_path, "dev")[0].links
    assert {(link.anaphor.start, link.antecedent.start) for link in links} == {(2, 0), (3, 1), (4, 2)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_plain_text_keeps_tags_and_numbers_whole(encoding, tmp_path):
    (tmp_path / "job.txt").write_text("Öl an P-101A prüfen (3,5 l). Dann füllen\n\nFertig!", encoding=encoding)
    sentences = [" ".join(sentence) for sentence in read_text(tmp_path / "job.txt").sentences]
    assert sentences == ["Öl an P-101A prüfen ( 3,5 l ) .", "Dann füllen", "Fertig !"]


@pytest.mark.parametrize(("content", "message"), [(b" \n", "is empty"), (b"PK\3\4\0\0 zipped", "no plain text")])
def test_a_file_without_text_is_refused(content, message, tmp_path):
    (tmp_path / "job.docx").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / "job.docx")


def test_a_type_of_link_that_is_no_list_on_one_line_is_refused(tmp_path):
    file = corpus(tmp_path, GOOD | {"Made_from": [LINK]}, GOOD | {"doc_key": "b", "Made_from": "oops"})
    with pytest.raises(InputError, match="line 2: 'Made_from' is a list on some lines only"):
        read_corpus(file, "train")


def test_predictions_are_two_way_even_if_they_have_found_no_bridging(tmp_path):
    gold = corpus(tmp_path, GOOD | {"Transformed": [LINK]}).rename(tmp_path / "gold.jsonl")
    setting, scores = evaluate(gold, corpus(tmp_path, GOOD | {"Coreference": [LINK], "Bridging": []}))
    assert (setting, scores.overall.relation.f1) == ("2-way", 1)
