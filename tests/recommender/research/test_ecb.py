import json
import re

import pytest

from recommender import InputError
from recommender.research.ecb import EventMention, read_ecb
from tests.ecb import write_part

DOCUMENT = [
    "Ann/HUM7 Lee/HUM7 fell/INTRA_ACT_3 today/Singleton_TIM_2",
    "her/HUM7 fall/INTRA_ACT_3 it/INTRA_UNK_9 here/LOC4",
]


def test_mentions_are_counted_over_the_document_and_no_chain_id_comes_through(tmp_path):
    corpus, _ = write_part(tmp_path, "dev", [DOCUMENT, ["nothing happened"]])
    corpus.write_bytes(corpus.read_bytes().replace(b"fell", b"fell\t").replace(b"\n", b"\r\n"))
    document, quiet = read_ecb(tmp_path, "dev")
    assert document.sentences == (("Ann", "Lee", "fell", "today"), ("her", "fall", "it", "here"))
    assert document.events == (EventMention(2, 2, 1, "event"), EventMention(5, 5, 1, "event"))
    assert document.entities == (
        EventMention(0, 1, 0, "participant"),
        EventMention(3, 3, 2, "time"),
        EventMention(4, 4, 0, "participant"),
        EventMention(6, 6, 3, "participant"),
        EventMention(7, 7, 4, "place"),
    )
    assert (quiet.name, quiet.events, quiet.entities) == ("d1", (), ())


@pytest.mark.parametrize(
    ("file", "old", "new", "line", "cause"),
    [
        (0, b"\tfell\t", b" fell ", 3, "expected document"),
        (0, b"2\t1\tfall", b"2\t5\tfall", 7, "token 5 stands where token 1"),
        (0, b"today", b"to\xffday", 4, "not UTF-8"),
        (1, b"[1]", b"[1, 4]", 3, "tokens 1 to 4 are out of range"),
        (1, b"[2]", b"[-1]", 2, "out of range"),
        (1, b"[1]", b"[]", 3, "no valid tokens_number"),
        (1, b'"sent_id": 2', b'"sent_id": 1', 3, "no sentence 1 of d0"),
        (1, b"[1]", b"[" + b"1" * 5000 + b"]", 1, "too long"),
        (1, b"[1]", b"[1", 3, "not JSON"),
        (1, b"\n]", b",\n\n[7]]", 5, "no valid fields"),
    ],
)
def test_a_fault_is_named_by_file_and_line(file, old, new, line, cause, tmp_path):
    path = write_part(tmp_path, "train", [DOCUMENT])[file]
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=rf"{re.escape(path.name)}, line {line}: .*{cause}"):
        read_ecb(tmp_path, "train")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*ECB_Test_corpus\.txt"):
        read_ecb(tmp_path, "test")


def test_a_mention_that_is_listed_twice_is_refused(tmp_path):
    path = write_part(tmp_path, "train", [DOCUMENT])[1]
    path.write_text(json.dumps(json.loads(path.read_text()) * 2))
    with pytest.raises(InputError, match="a mention twice"):
        read_ecb(tmp_path, "train")
