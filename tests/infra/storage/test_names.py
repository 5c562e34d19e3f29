import os

import pytest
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


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [
        ("*.jpg", True),
        ("raw", True),
        ("raw/", True),
        ("2020/raw", True),
        ("./2020/*", True),
        ("2020/**/*.jpg", True),
        ("**/2020/raw/*", True),
        ("été [1].jpg", True),
        ("*.png", False),
        ("/raw", False),
        ("raw/*", False),
        ("202", False),
    ],
)
def test_patterns(pattern, fits):
    assert names.matches("2020/raw/E\u0301te\u0301 [1].JPG", [pattern]) is fits
