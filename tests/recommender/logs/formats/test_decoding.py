import pytest

from recommender import InputError

LOG = "Datum;Text\r\n01.03.2024;{}\r\n"
GERMAN = "Rührwerk läuft heiß, Öl geprüft"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_the_encoding_is_told_from_the_bytes(read, encoding):
    assert read(LOG.format(GERMAN).encode(encoding), again=False).records["text"].tolist() == [GERMAN]


@pytest.mark.parametrize("text", ["Ø 25 – „undicht“", "it’s 40 °C", "5 µm, 20 €", "ÖL FEHLT", "‘A’ — “B”", "½ Zoll"])
def test_a_few_windows_characters_do_not_look_like_another_code_page(read, text):
    assert read(LOG.format(text).encode("cp1252"), again=False).records["text"].tolist() == [text]


@pytest.mark.parametrize("text", ["Leichtflüssigkeitsabscheider leer", "µ", "Насос не работает", "泵泄漏", "😀"])
def test_odd_utf8_is_not_taken_for_cp1252(read, text):
    assert read(LOG.format(text).encode(), again=False).records["text"].tolist() == [text]


@pytest.mark.parametrize("encoding", ["cp1250", "cp850", "mac_roman", "utf-16-le", "utf-16-be", "utf-8-sig", "latin-1"])
def test_the_given_encoding_wins(read, encoding):
    assert read(LOG.format(GERMAN).encode(encoding), encoding=encoding).records["text"][0] == GERMAN


@pytest.mark.parametrize(("written", "given"), [("cp1252", "utf-8"), ("cp850", None)])
def test_bytes_of_another_encoding_name_the_option(read, written, given):
    with pytest.raises(InputError, match=r"log\.csv: it is not .* Set .*encoding="):
        read(LOG.format(GERMAN).encode(written), encoding=given)
