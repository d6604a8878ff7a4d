from hypothesis import given
from hypothesis import strategies as st

from index import checksums


def test_the_list_is_that_of_sha256sum(tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b" / "größe").write_bytes(b"abc")
    checksums.write(tmp_path)
    listed = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  a b/größe\n"
    assert ((tmp_path / "SHA256SUMS").read_bytes(), checksums.damage(tmp_path)) == (listed.encode(), "")


@given(listing=st.binary(max_size=80) | st.text(" ab/\n\0", max_size=12).map(str.encode))
def test_a_garbled_list_is_damage(listing, tmp_path):
    (tmp_path / "a").write_text("one")
    (tmp_path / checksums.FILE).write_bytes(listing)
    assert checksums.damage(tmp_path)
