import os

from hypothesis import given, settings
from hypothesis import strategies as st

from agefm.infra.storage import names

awkward = st.lists(st.sampled_from([b"\\", b"x", b"5c", b"e9", b"\xe9", "é".encode(), b"\\xe9", b"/", b"a", b"\xff"]))


@settings(derandomize=True, max_examples=300)
@given(awkward.map(b"".join) | st.binary())
def test_every_name_has_its_own_utf8_spelling(raw):
    spelling = names.escape(os.fsdecode(raw))
    assert os.fsencode(names.unescape(spelling.encode().decode())) == raw


def test_only_names_that_need_it_are_escaped():
    assert names.escape("Été/写真 [1]\\x.jpg") == "Été/写真 [1]\\x.jpg"
    assert names.escape(os.fsdecode(b"caf\xe9.jpg")) == "caf\\xe9.jpg"
