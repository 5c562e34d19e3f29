"""Resume, naming and crashes on real storage."""

import json
import os
import shutil
from itertools import count

import duckdb
import pandas
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agefm.infra.dest.manifest import Manifest
from agefm.infra.storage import open_storage
from agefm.schemas.manifest import TABLES
from agefm_core.errors import UsageError
from tests.support.failing_storage import Crash, Failing
from tests.support.results import assert_rows_are_true, consistent, published
from tests.support.runs import fill, run


def test_a_rerun_does_only_what_is_new_changed_failed_or_missing(root):
    source = fill(root, "same", "touched", "changed", "missing", "replaced", "gone", "clip.mp4")
    dest = open_storage(f"{root}/out")
    source.write("failed", b"bad")
    assert len(run(root)) == 8
    assert run(root) == {"failed"}

    fill(root, "touched", "new")
    source.write("changed", b"CHANGED")
    source.delete("gone")
    dest.delete("photos/missing")
    dest.write("photos/replaced", b"an unprotected original")
    dest.write("photos/sub/stranger.jpg", b"not ours")
    assert run(root) == {"new", "changed", "failed", "missing", "replaced"}
    photos = consistent(dest.uri)
    assert photos["touched"]["source_version"] == source.stat("touched").version
    assert dest.read("photos/changed") == b"oneCHANGED"
    assert dest.read("photos/gone") == b"onegone"
    assert {dest.read(file.name) for file in dest.walk("set-aside/")} == {b"an unprotected original", b"not ours"}

    source.delete("failed")
    assert run(root) == set()
    assert photos.keys() - consistent(dest.uri).keys() == {"failed"}
    assert run(root, prune=True, include=["new"]) == set()
    assert photos.keys() - consistent(dest.uri).keys() == {"failed", "gone"}
    assert run(root, key="two") == consistent(dest.uri).keys() - {"clip.mp4"}


@pytest.mark.parametrize("is_full", [False, True], ids=["a crash", "a full disk"])
def test_a_fault_at_any_step_of_a_redo_costs_no_copy(tmp_path, monkeypatch, is_full):
    monkeypatch.setattr(os, "fsync", lambda file: None)
    source = fill(tmp_path, "a.jpg", "b.png", "c.png", "gone.jpg", "old name.png")
    run(tmp_path)
    source.delete("gone.jpg")
    fill(tmp_path, "aa.jpg")
    for steps in count():
        dest = Failing(shutil.copytree(tmp_path / "out", tmp_path / str(steps)), steps, is_full)
        try:
            run(tmp_path, "two", prune=True, format="png", dest=dest)
            break
        except (Crash, OSError):
            photos, _ = assert_rows_are_true(dest.uri)
        assert {"a", "b", "c", "old name"} <= {name.partition(".")[0] for name in published(dest.uri)}
        if is_full:  # nor a row
            assert {"a.jpg", "b.png", "c.png", "old name.png"} <= photos.keys()
        # Other settings, so that the stopped run's files are not simply written over.
        run(tmp_path, "one", prune=True, dest=open_storage(dest.uri))
        assert consistent(dest.uri).keys() == {"a.jpg", "aa.jpg", "b.png", "c.png", "old name.png"}
        assert not list(dest.walk("set-aside/"))
    assert steps > 25


def test_a_journal_of_the_first_release_is_undone_as_it_was_meant(tmp_path):
    fill(tmp_path, "a.jpg", "b.jpg")
    run(tmp_path)
    dest = open_storage(tmp_path / "out")
    (part, _) = Manifest(dest).parts("photos")
    journal = {"part": "dead", "old": [["a.jpg", part, "photos/a.jpg"]], "outputs": ["photos/a.jpg"]}
    dest.write(".agefm/journal/dead.json", json.dumps(journal).encode())
    dest.write("photos/a.jpg", b"newa.jpg")  # of the old size, so that only the journal tells
    assert run(tmp_path) == {"a.jpg"}
    assert published(dest.uri) == {"a.jpg": b"onea.jpg", "b.jpg": b"oneb.jpg"}


def outputs(root):
    return {path: row["output_path"] for path, row in consistent(f"{root}/out").items()}


def test_converted_photos_get_plain_names_where_they_can(tmp_path):
    fill(tmp_path, "a.jpg", "a.png", "a.jpg.png", "b.JPG", "c.jpg", "c.webp", "d.jpg", "d.png/e.png", "f")
    run(tmp_path, format="png")
    assert outputs(tmp_path) == {
        "a.jpg": "a.jpg-2.png",
        "a.png": "a.png",
        "a.jpg.png": "a.jpg.png",
        "b.JPG": "b.png",
        "c.jpg": "c.jpg.png",
        "c.webp": "c.webp.png",
        "d.jpg": "d.jpg.png",
        "d.png/e.png": "d.png/e.png",
        "f": "f.png",
    }


nights = st.sets(
    st.lists(st.sampled_from([".jpg", ".png", ".jpg-2"]), max_size=3).map(lambda ends: "a" + "".join(ends))
)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(nights, nights)
def test_no_two_photos_share_an_output_as_the_archive_grows(tmp_path_factory, first, second):
    root = tmp_path_factory.mktemp("names")
    for paths in (first, second):
        fill(root, "a.png", *paths)
        run(root, format="png")
    named = outputs(root)
    assert named.keys() == {"a.png", *first, *second}
    assert all(
        (root / "out/photos" / name).read_bytes().removesuffix(b" as png") == f"one{path}".encode()
        for path, name in named.items()
    )


def test_awkward_local_files_each_get_their_row(tmp_path):
    long = "x" * 255
    fill(tmp_path, os.fsdecode(b"caf\xe9.jpg"), "caf\\xe9.jpg", long, ".DS_Store", "sub/._a.jpg", "Thumbs.db", "a.CR2")
    folder = tmp_path / "in"
    (folder / "loop").symlink_to(folder)
    (folder / "broken.jpg").symlink_to("nowhere")
    (folder / "link.jpg").symlink_to(long)
    os.mkfifo(folder / "pipe.jpg")
    with (folder / "huge.jpg").open("wb") as huge:
        huge.truncate(2**30 + 1)
    run(tmp_path, format="png")
    assert {path: row["cause"] or row["output_path"] for path, row in consistent(tmp_path / "out").items()} == {
        "caf\\xe9.jpg": "caf\\xe9.png",
        "caf\\x5cxe9.jpg": "caf\\x5cxe9.png",
        long: "unwritable",
        ".DS_Store": "litter",
        "sub/._a.jpg": "litter",
        "Thumbs.db": "litter",
        "a.CR2": "raw",
        "loop": "folder_link",
        "broken.jpg": "unlisted",
        "link.jpg": "link.png",
        "pipe.jpg": "special_file",
        "huge.jpg": "too_large",
    }
    assert run(tmp_path, format="png") == {long, "broken.jpg", "huge.jpg"}


def test_a_folder_that_cannot_be_listed_is_not_pruned(tmp_path):
    fill(tmp_path, "disk/a.jpg", "b.jpg")
    run(tmp_path)
    shutil.rmtree(tmp_path / "in/disk")
    (tmp_path / "in/disk").symlink_to("not mounted")
    run(tmp_path, prune=True)
    assert outputs(tmp_path) == {"disk/a.jpg": "disk/a.jpg", "b.jpg": "b.jpg", "disk": None}


def test_keys_with_dots_write_nothing(bucket, s3_server, tmp_path):
    from moto.s3.models import s3_backends

    for key in ("../../up.jpg", "/top.jpg", "a//b.jpg"):
        s3_backends["123456789012"]["aws"].put_object(bucket, f"in/{key}", b"x")
    run(f"s3://{bucket}", dest=open_storage(tmp_path / "out"))
    assert [row["cause"] for row in consistent(tmp_path / "out").values()] == ["unsafe_path"] * 3
    assert not list(tmp_path.rglob("*.jpg"))


@pytest.mark.parametrize(("paths", "faces"), [(["a.mp4"], 0), (["a.mp4", "b.jpg", "c.jpg", "d.jpg"], 3)])
def test_each_folder_opens_in_pyarrow_pandas_and_duckdb(tmp_path, paths, faces):
    fill(tmp_path, *paths)
    run(tmp_path)
    counts = {"photos": len(paths), "faces": faces, "scores": 4 * faces}
    for table, schema in TABLES.items():
        folder, expected = tmp_path / "out/manifest" / table, counts[table]
        assert pq.read_table(folder).schema.equals(schema, check_metadata=True)
        assert pandas.read_parquet(folder).shape == (expected, len(schema))
        assert duckdb.sql(f"FROM '{folder}/*.parquet'").shape == (expected, len(schema))


def test_a_damaged_part_is_named_and_its_remedy_works(tmp_path):
    fill(tmp_path, "a.jpg")
    run(tmp_path)
    (part,) = (tmp_path / "out/manifest/photos").glob("*-000001.parquet")
    part.write_bytes(b"PAR1")
    with pytest.raises(UsageError, match=f"delete {part}"):
        run(tmp_path)
    part.unlink()
    assert run(tmp_path) == consistent(tmp_path / "out").keys() == {"a.jpg"}


@pytest.mark.parametrize("left", [[], [".DS_Store"], ["README.txt", ".mounted"]])
def test_a_source_without_photos_prunes_nothing(tmp_path, left):
    source = fill(tmp_path, "a.jpg")
    run(tmp_path)
    source.delete("a.jpg")
    fill(tmp_path, *left)
    with pytest.raises(UsageError, match=r"holds no (files|photos)"):
        run(tmp_path, prune=True)
    assert outputs(tmp_path) == {"a.jpg": "a.jpg"}


def test_a_rewrite_changes_values_and_never_the_photos_of_a_part(tmp_path):
    fill(tmp_path, "a.jpg", "b.jpg")
    run(tmp_path)
    manifest = Manifest(open_storage(tmp_path / "out"))
    part, rows = next(manifest.read_all("photos"))
    manifest.rewrite(
        "photos", part, rows.drop_columns("facepp_confidence").append_column("facepp_confidence", [[1, 2]])
    )
    with pytest.raises(ValueError, match="not of the photos"):
        manifest.rewrite("photos", part, rows.slice(1))
    assert [row["facepp_confidence"] for row in consistent(tmp_path / "out").values()] == [1, 2]
    assert manifest.read("photos", part).schema.equals(TABLES["photos"], check_metadata=True)
