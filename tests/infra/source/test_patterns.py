import pytest

from agefm.infra.source.listing import Source
from agefm.infra.storage import open_storage
from agefm_core.errors import UsageError

FILES = ("2019/private/a.jpg", "2019/b.jpg", "c.jpg")


def left(address, pattern):
    source = Source(address, exclude=[pattern])
    return {entry.path for entry in source.entries() if source.wants(entry) and not entry.path.startswith(".")}


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    for name in FILES:
        open_storage(tmp_path / "Pictures").write(name, b"x")
    (tmp_path / "link").symlink_to(tmp_path / "Pictures")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / "Pictures"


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
def test_patterns(pictures, pattern, fits):
    assert Source("Pictures", exclude=[pattern]).exclude.matches("2020/raw/E\u0301te\u0301 [1].JPG") is fits


@pytest.mark.parametrize("address", ["Pictures", "link", "~/Pictures/"])
@pytest.mark.parametrize(
    "pattern",
    [
        "{top}/Pictures/2019/private",
        "{top}/link/2019/private/",
        "~/Pictures/2019/private/*",
        "Pictures/2019/private",
        "./pictures/2019/Private",
        "../{name}/Pictures/2019/private",
        "**/Pictures/2019/private",
        "2019\\private",
        ".\\2019\\private\\",
        "C:\\Users\\Ann\\Pictures\\2019\\private",
        "\\\\server\\share\\Pictures\\2019\\private",
        "2019/private ",
        " private",
        "2019 / private",
        "2019//private",
        '"2019/private"',
    ],
)
def test_an_exclusion_works_however_its_path_is_spelled(pictures, address, pattern):
    assert left(address, pattern.format(top=pictures.parent, name=pictures.parent.name)) == {"2019/b.jpg", "c.jpg"}


def test_and_on_s3(bucket):
    for name in FILES:
        open_storage(f"s3://{bucket}/Pictures").write(name, b"x")
    for pattern in (f"s3://{bucket}/Pictures/2019/private", "Pictures/2019/private"):
        assert left(f"s3://{bucket}/Pictures", pattern) == {"2019/b.jpg", "c.jpg"}


@pytest.mark.parametrize(
    "pattern", ["{top}/Other/2019", "../2019/private", "D:\\2019\\private", "s3://b/2019", "", " "]
)
def test_one_that_cannot_be_placed_is_refused(pictures, pattern):
    with pytest.raises(UsageError, match=r"outside|names nothing"):
        left("Pictures", pattern.format(top=pictures.parent))


def test_a_path_that_source_has_means_only_that(pictures):
    open_storage(pictures).write("Pictures/2019/d.jpg", b"x")
    assert left("Pictures", "Pictures/2019") == {*FILES}
    assert left("Pictures", f"{pictures}/2019") == {"c.jpg", "Pictures/2019/d.jpg"}
