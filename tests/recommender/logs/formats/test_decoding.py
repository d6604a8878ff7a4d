import pytest

from recommender import InputError

LOG = "Datum;Text\r\n01.03.2024;{}\r\n"
GERMAN = "Rührwerk läuft heiß, Öl geprüft"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp850", "mac_roman"]
)
def test_the_encoding_is_told_from_the_bytes(read, encoding):
    assert read(LOG.format(GERMAN).encode(encoding), again=False).records["text"].tolist() == [GERMAN]


@pytest.mark.parametrize("text", ["Ø 25 – „undicht“", "it’s 40 °C", "5 µm, 20 €", "ÖL FEHLT", "‘A’ — “B”", "½ Zoll"])
def test_a_few_windows_characters_do_not_look_like_another_code_page(read, text):
    assert read(LOG.format(text).encode("cp1252"), again=False).records["text"].tolist() == [text]


def test_a_guessed_encoding_is_a_doubt(read):
    text = "Насос не работает, заменили подшипник и проверили давление масла в системе охлаждения"
    log = read(LOG.format(text).encode("cp1251"))
    assert log.records["text"].tolist() == [text]
    assert "--encoding" in log.doubts[0]


def test_the_given_encoding_wins(read):
    assert read(LOG.format("wyciek płynu").encode("cp1250"), encoding="cp1250").records["text"][0] == "wyciek płynu"


def test_two_exports_pasted_together_keep_their_umlauts(read):
    data = LOG.format("Lüfter").encode() + "02.03.2024;Kühler\r\n".encode("cp1252")
    assert read(data).records["text"].tolist() == ["Lüfter", "Kühler"]


def test_a_wrong_given_encoding_names_the_line(read):
    with pytest.raises(InputError, match=r"log\.csv: line 2 is not utf-8"):
        read(LOG.format(GERMAN).encode("cp1252"), encoding="utf-8")
