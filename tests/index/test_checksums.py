import pytest
from hypothesis import given
from hypothesis import strategies as st

from index.checksums import QUICK, SHA256


def test_the_list_is_that_of_sha256sum(tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b" / "größe").write_bytes(b"abc")
    SHA256.write(tmp_path)
    listed = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  a b/größe\n"
    assert ((tmp_path / "SHA256SUMS").read_bytes(), SHA256.damage(tmp_path)) == (listed.encode(), "")


@pytest.mark.parametrize("checksums", [SHA256, QUICK], ids=["sha256", "quick"])
@given(listing=st.binary(max_size=80) | st.text(" ab/\n\0", max_size=12).map(str.encode))
def test_a_garbled_list_is_damage(checksums, listing, tmp_path):
    (tmp_path / "a").write_text("one")
    (tmp_path / checksums.file).write_bytes(listing)
    assert checksums.damage(tmp_path)
