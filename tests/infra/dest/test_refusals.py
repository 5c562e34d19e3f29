"""A refusal by the nightly evaluation belongs to the source's content."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from agefm.flows.text.summary import summary_text
from agefm.infra.dest.retry_queue import queued
from agefm.infra.jobs.nightly.history import NightlyHistory
from agefm.infra.storage import open_storage
from agefm.infra.storage.parquet import parquet_bytes
from tests.support.results import consistent, published, rows
from tests.support.runs import HELD_OUT, fill, night, refuse, run


def test_a_refused_photo_is_done_again_once_and_withheld_if_it_still_matches(root):
    fill(root, "mended", "untouched", "stubborn")
    run(root)
    dest = open_storage(f"{root}/out")
    with dest.lock():
        refuse(root, "mended", "stubborn")
    redo = night(root)
    assert (redo.opened, redo.summary.removed, queued(dest)) == (["mended", "stubborn"], {"refused": 1}, {})
    assert consistent(dest.uri)["stubborn"]["status"] == "weak"
    assert published(dest.uri) == {"mended": b"strong onemended", "untouched": b"oneuntouched"}
    roles = {row["path"]: row["role"] for row in rows(dest.uri, "scores") if row["recogniser"] == HELD_OUT}
    assert roles == {"mended": "checker", "stubborn": "checker", "untouched": "held_out"}
    assert {row["path"] for row in rows(dest.uri, "refusals")} == {"mended", "stubborn"}
    assert run(root) == set()


@pytest.fixture
def dest(tmp_path):
    fill(tmp_path, "a.jpg", "b.jpg", "stubborn.jpg")
    run(tmp_path)
    refuse(tmp_path, "a.jpg", "stubborn.jpg")
    return tmp_path / "out"


@pytest.mark.parametrize(
    "settings",
    [
        {"keep_faceless": True},
        {"seed": 1},
        {"format": "png"},
        {"on_weak": "keep"},
        {"seed": 1, "thresholds": {HELD_OUT: 0.9}},
        {"recognisers": {HELD_OUT: "off"}},
        {"pack": "builtin"},
    ],
    ids=str,
)
def test_no_setting_brings_a_withheld_photo_back(tmp_path, dest, settings):
    night(tmp_path)
    night(tmp_path, **settings)
    assert consistent(dest)["stubborn.jpg"]["status"] == "weak"


def test_a_cover_does(tmp_path, dest):
    night(tmp_path)
    assert night(tmp_path, on_weak="cover").opened == ["stubborn.jpg"]
    assert published(dest)["stubborn.jpg"].startswith(b"covered")


@pytest.mark.parametrize("is_filed", [False, True])
@pytest.mark.parametrize("name", ["stubborn.jpg", "renamed.jpg"])
def test_a_refusal_outlasts_an_absence_and_a_rename(tmp_path, dest, name, is_filed):
    if is_filed:
        run(tmp_path)
    (tmp_path / "in/stubborn.jpg").rename(tmp_path / "away")
    run(tmp_path, prune=True)
    (tmp_path / "away").rename(tmp_path / "in" / name)
    run(tmp_path)
    assert (consistent(dest)[name]["status"], published(dest).keys()) == ("weak", {"a.jpg", "b.jpg"})


def test_it_covers_the_same_content_under_other_names(tmp_path):
    fill(tmp_path, "stubborn.jpg", "b.jpg")
    shutil.copy(tmp_path / "in/stubborn.jpg", tmp_path / "in/twin.jpg")
    run(tmp_path)
    refuse(tmp_path, "stubborn.jpg")
    run(tmp_path)
    assert published(tmp_path / "out").keys() == {"b.jpg"}


def test_other_content_under_that_name_starts_afresh(tmp_path, dest):
    (tmp_path / "in/stubborn.jpg").write_bytes(b"another")
    run(tmp_path)
    assert published(dest)["stubborn.jpg"] == b"oneanother"


def test_a_mended_photo_keeps_its_stronger_change(tmp_path, dest):
    run(tmp_path)
    (dest / "photos/a.jpg").unlink()
    assert run(tmp_path) == {"a.jpg"}
    assert night(tmp_path, strength="subtle").opened == ["b.jpg"]
    run(tmp_path, key="two")
    assert published(dest) == {"a.jpg": b"strong twoa.jpg", "b.jpg": b"twob.jpg"}


def test_the_very_copy_that_matched_is_never_published_again(tmp_path, dest):
    run(tmp_path)
    refuse(tmp_path, "a.jpg")
    run(tmp_path)
    assert "gives that very copy" in consistent(dest)["a.jpg"]["reason"]


def test_only_the_recogniser_that_refused_can_pass_a_new_copy(tmp_path, dest):
    refuse(tmp_path, "b.jpg", recogniser="mobileface")
    run(tmp_path)
    assert "only mobileface can pass a new one" in consistent(dest)["b.jpg"]["reason"]
    assert night(tmp_path, recognisers={"mobileface": "held_out"}).opened == ["b.jpg", "stubborn.jpg"]
    assert published(dest)["b.jpg"] == b"strong oneb.jpg"


def test_a_refused_photo_in_which_no_face_is_found_is_not_copied(tmp_path):
    fill(tmp_path, "view.jpg")
    run(tmp_path, keep_faceless=True)
    refuse(tmp_path, "view.jpg")
    run(tmp_path, keep_faceless=True)
    assert published(tmp_path / "out") == {}


def test_a_refusal_outlives_a_try_that_failed_and_its_copy_does_not(tmp_path, dest):
    night(tmp_path, before_shard=lambda: (tmp_path / "in/a.jpg").unlink(missing_ok=True))
    assert (consistent(dest)["a.jpg"]["status"], published(dest).keys()) == ("failed", {"b.jpg"})
    fill(tmp_path, "a.jpg")
    run(tmp_path)
    assert published(dest)["a.jpg"] == b"strong onea.jpg"


def test_a_refused_copy_that_is_out_of_reach_is_named(tmp_path, dest):
    text = summary_text(night(tmp_path, exclude="stubborn.jpg").summary)
    assert "Matched by an evaluation, yet STILL PUBLISHED: 1 photo (stubborn.jpg)" in text


def test_a_key_list_need_not_name_a_refused_photo(tmp_path, dest):
    (tmp_path / "keys.csv").write_text("b.jpg")
    assert run(tmp_path, keys=f"{tmp_path}/keys.csv") == {"a.jpg", "stubborn.jpg"}


@pytest.mark.parametrize("is_away", [False, True])
@pytest.mark.parametrize("kept_in", ["queue", "history"])
def test_refusals_of_the_first_release_hold(tmp_path, kept_in, is_away):
    fill(tmp_path, "stubborn.jpg", "b.jpg")
    run(tmp_path)
    dest = open_storage(tmp_path / "out")
    match = {"path": "stubborn.jpg", "output_sha256": consistent(dest.uri)["stubborn.jpg"]["output_sha256"]}
    match["recogniser"] = HELD_OUT
    if is_away:
        (tmp_path / "in/stubborn.jpg").unlink()
        run(tmp_path, prune=True)
    shutil.rmtree(tmp_path / "out/manifest/refusals")
    if kept_in == "queue":
        dest.write(".agefm/queue/night.parquet", parquet_bytes(pa.Table.from_pylist([match])))
    else:
        NightlyHistory(dest).append("queued", [{"queued": 1}], [match | {"matches_original": True}])
        NightlyHistory(dest).append("only scored", [{"queued": 0}], [{"path": "b.jpg", "matches_original": True}])
    run(tmp_path)
    fill(tmp_path, "stubborn.jpg")
    run(tmp_path)
    assert published(dest.uri) == {"b.jpg": b"oneb.jpg"}
    assert pq.read_table(tmp_path / "out/manifest/refusals")["recogniser"].to_pylist() == [HELD_OUT]


def test_a_second_try_of_which_nothing_else_is_known_still_counts(tmp_path, dest):
    run(tmp_path)
    shutil.rmtree(dest / "manifest/refusals")
    run(tmp_path, "two")
    assert published(dest) == {"a.jpg": b"strong twoa.jpg", "b.jpg": b"twob.jpg"}
