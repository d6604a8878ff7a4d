from dataclasses import astuple
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rerank.metrics import ABSENT, coreference, without_singletons


def scored(true, predicted):
    """Score two lists of chains, each chain a collection of mentions."""
    sides = [{mention: number for number, chain in enumerate(side) for mention in chain} for side in (true, predicted)]
    mentions = sorted({*sides[0], *sides[1]})
    return coreference(*(np.array([side.get(each, ABSENT) for each in mentions], dtype=int) for side in sides))


def test_the_worked_example_of_pradhan_et_al():
    result = scored(["abc", "defg"], ["ab", "cd", "fghi"])
    assert astuple(result.muc) == pytest.approx((0.40, 0.40, 0.40))
    assert astuple(result.b_cubed) == pytest.approx((0.50, 35 / 84, 5 / 11))
    assert astuple(result.ceaf_e) == pytest.approx((1.3 / 3, 0.65, 0.52))
    assert round(result.conll, 2) == 0.46
    # 2 right of 8 predicted and 9 true pairs within chains; 8 right of 20 and 12 across them.
    assert astuple(result.blanc) == pytest.approx(((2 / 8 + 8 / 20) / 2, (2 / 9 + 8 / 12) / 2, (4 / 17 + 16 / 32) / 2))
    assert astuple(result.lea)[:2] == pytest.approx(((2 + 0 + 4 / 6) / 8, (3 / 3 + 4 / 6) / 7))


def test_ceaf_gives_up_the_best_pair_for_a_better_alignment():
    # abcde with abcfg is worth 0.6 and leaves the others no partner; crosswise is worth 4/7 twice.
    assert scored(["abcde", "fg"], ["abcfg", "de"]).ceaf_e.f1 == pytest.approx(4 / 7)


def test_blanc_uses_the_only_kind_of_pair_that_the_truth_has():
    assert astuple(scored(["abc"], ["ab", "c"]).blanc) == pytest.approx((1, 1 / 3, 0.5))
    assert astuple(scored(["a", "b", "c"], ["ab", "c"]).blanc) == pytest.approx((1, 2 / 3, 0.8))


@pytest.mark.parametrize(("true", "predicted"), [([], []), (["ab"], []), ([], ["ab"]), (["ab"], ["cd"])])
def test_nothing_in_common_scores_zero(true, predicted):
    result = scored(true, predicted)
    assert (result.conll, result.lea.f1, result.blanc.f1) == (0, 0, 0)


def test_singletons_become_absent():
    assert without_singletons(np.array([7, 3, 7, ABSENT, 5])).tolist() == [7, ABSENT, 7, ABSENT, ABSENT]


def test_a_large_log_whose_chains_all_overlap_is_aligned():
    # Pairs against the same pairs shifted by one: a single component, in which the two ends are singletons.
    mentions = np.arange(20_000)
    result = coreference(mentions // 2, (mentions + 1) // 2)
    assert result.ceaf_e.recall == pytest.approx((2 * 2 / 3 + 9_998 / 2) / 10_000)


def share(part, whole):
    return part / whole if whole else 0


def plain_recalls(key, response):
    """MUC, B³, CEAF-e and LEA recall, straight from their definitions on sets."""
    found = set().union(*response)
    parts = [sum(bool(k & r) for r in response) + len(k - found) for k in key]
    muc = share(sum(len(k) - n for k, n in zip(key, parts, strict=True)), sum(len(k) - 1 for k in key))
    b_cubed = share(sum(len(k & r) / len(k) for k in key for m in k for r in response if m in r), sum(map(len, key)))
    partners = permutations([*response, *[set()] * (len(key) - len(response))], len(key))
    ceaf = max(sum(2 * len(k & r) / (len(k) + len(r)) for k, r in zip(key, rs, strict=True)) for rs in partners)
    lea = sum(len(k) * len(links(k) & set().union(*map(links, response))) / len(links(k)) for k in key)
    return muc, b_cubed, share(ceaf, len(key)), share(lea, sum(map(len, key)))


def links(chain):
    return set(combinations(sorted(chain), 2)) or {tuple(chain)}


def plain_blanc(key, response):
    def kinds(side):
        within = {pair for chain in side for pair in combinations(sorted(chain), 2)}
        return within, set(combinations(sorted(set().union(*side)), 2)) - within

    f1 = [2 * len(k & r) / (len(k) + len(r)) for k, r in zip(kinds(key), kinds(response), strict=True) if k]
    return share(sum(f1), len(f1))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(st.integers(-1, 4), st.integers(-1, 4)), max_size=14))
def test_every_metric_equals_its_plain_definition(mentions):
    key, response = (
        [chain for number in range(5) if (chain := {m for m, both in enumerate(mentions) if both[side] == number})]
        for side in (0, 1)
    )
    result = scored(key, response)
    scores = (result.muc, result.b_cubed, result.ceaf_e, result.lea)
    assert [score.recall for score in scores] == pytest.approx(plain_recalls(key, response))
    assert [score.precision for score in scores] == pytest.approx(plain_recalls(response, key))
    assert result.blanc.f1 == pytest.approx(plain_blanc(key, response))


# The cases of the CoNLL reference scorer (Pradhan et al. 2014), with a letter for each mention: key, response, and
# the F1 of MUC, B³, CEAF-e and BLANC by its version 8.01, and of LEA by CoVal.
REFERENCE = """
A1  | a bc def      | a bc def            | 100.00 100.00 100.00 100.00 100.00
A2  | a bc def      | a de                |  50.00  56.00  72.00  35.38  50.00
A3  | a bc def      | a bcg dhef i        |  75.00  67.48  75.92  59.72  61.54
A4  | a bc def      | a bcg di h          |  33.33  46.83  62.86  30.36  36.36
A5  | a bc def      | a gbch dj i         |  28.57  40.00  59.05  24.72  29.41
A6  | a bc def      | a bch gi dj         |  28.57  43.26  62.86  25.82  33.33
A10 | a bc def      | a b c d e f         |   0.00  66.67  48.15  42.31  16.67
A11 | a bc def      | abcdef              |  75.00  56.00  33.33  21.05  40.40
A12 | a bc def      | a g h c d e i       |   0.00  44.26  43.33  15.62  15.38
A13 | a bc def      | aghcdei             |  22.22  19.45  20.00   4.00   7.41
B1  | ac bde        | bcf de              |  33.33  47.82  60.00  29.17  26.67
C1  | ac bde fg     | bch de fg           |  50.00  62.89  73.33  51.25  48.98
D1  | abcde fg hijkl| abcde fghijkl       |  94.74  86.49  73.33  84.13  83.87
E1  | abcde fg hijkl| abcdehijkl fg       |  94.74  73.68  66.67  62.11  69.88
F1  | abcd          | ab cd               |  80.00  66.67  44.44  50.00  50.00
G1  | ab cd         | abcd                |  80.00  66.67  44.44  25.00  50.00
H1  | abcd          | abcd                | 100.00 100.00 100.00 100.00 100.00
J1  | abc           | ac                  |  66.67  61.54  80.00  50.00  50.00
K1  | abcdefg       | hab cdi efj         |  50.00  31.58  20.00  20.00  20.00
L1  | abc defg      | ab cd fgh           |  44.44  49.81  54.86  42.86  30.61
M1  | abcdef        | abcdef              | 100.00 100.00 100.00 100.00 100.00
M2  | abcdef        | a b c d e f         |   0.00  28.57   8.16   0.00   0.00
M3  | abcdef        | ab cde f            |  75.00  56.00  33.33  42.11  40.40
M4  | abcdef        | abcghi              |  40.00  25.00  50.00  20.00  20.00
M5  | abcdef        | a b c g h i         |   0.00  14.29   8.16   0.00   0.00
M6  | abcdef        | ab cgh i            |  25.00  20.47  25.00  10.53  11.11
N1  | a b c d e f   | a b c d e f         |   0.00 100.00 100.00 100.00 100.00
N2  | a b c d e f   | abcdef              |   0.00  28.57   8.16   0.00   0.00
N3  | a b c d e f   | ab cde f            |   0.00  66.67  48.15  84.62  16.67
N4  | a b c d e f   | a b c g h i         |   0.00  50.00  50.00  20.00  50.00
N5  | a b c d e f   | abcghi              |   0.00  14.29   8.16   0.00   0.00
N6  | a b c d e f   | ab cgh i            |   0.00  30.77  25.93  15.38   0.00
"""


@pytest.mark.parametrize("case", REFERENCE.strip().splitlines(), ids=lambda case: case.split()[0])
def test_the_cases_of_the_conll_reference_scorer(case):
    _, key, response, expected = (cell.split() for cell in case.split("|"))
    result = scored(key, response)
    scores = (result.muc, result.b_cubed, result.ceaf_e, result.blanc, result.lea)
    assert [100 * score.f1 for score in scores] == pytest.approx(list(map(float, expected)), abs=0.006)


def test_blanc_gives_no_credit_for_keeping_documents_apart():
    # Of six pairs within documents, two are links. One is found, so five are called apart, and four of them rightly.
    true, predicted = np.array([0, 0, 1, 2, 2, 3]), np.array([0, 0, 1, 2, 3, 4])
    blanc = coreference(true, predicted, documents=np.repeat([0, 1], 3)).blanc
    assert (blanc.precision, blanc.recall) == pytest.approx(((1 + 4 / 5) / 2, (1 / 2 + 1) / 2))
