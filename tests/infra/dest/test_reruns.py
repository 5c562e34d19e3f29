"""What a rerun keeps, what it redoes, and what it says."""

import json
import os
import shutil
from collections import Counter

import pytest

from agefm.flows.text.plan import plan_text
from agefm.flows.text.summary import summary_text
from agefm.infra.audit.full import audit
from agefm.infra.jobs.protect.estimate import estimate
from agefm.infra.storage import open_storage
from agefm.schemas.errors import RunStopped
from agefm.schemas.settings import Settings
from agefm_core.errors import UsageError
from tests.support.results import consistent, published, rows
from tests.support.runs import HELD_OUT, fill, night, refuse, stand_in_models

FACES = {"a.jpg", "b.png", "weak.jpg"}


@pytest.fixture
def dest(tmp_path):
    fill(tmp_path, *FACES, "view.jpg", "clip.mp4")
    night(tmp_path)
    return tmp_path / "out"


def test_links_whose_folder_is_away_keep_their_copies(tmp_path):
    fill(tmp_path, "own.jpg")
    (tmp_path / "disk").mkdir()
    for name in ("a.jpg", "b.jpg", "c.jpg"):
        (tmp_path / "disk" / name).write_text(name)
        (tmp_path / "in" / name).symlink_to(tmp_path / "disk" / name)
    night(tmp_path)
    before = consistent(tmp_path / "out")
    (tmp_path / "disk").rename(tmp_path / "away")
    summary = night(tmp_path, prune=True).summary
    assert consistent(tmp_path / "out") == before
    assert (summary.ok, summary.kept, summary.statuses["protected"]) == (False, 3, 4)
    assert "Published copies removed: none.\nEarlier copies kept: those of 3 files" in summary_text(summary)
    (tmp_path / "away").rename(tmp_path / "disk")
    assert night(tmp_path).done == set()


def test_a_file_that_goes_after_the_listing_keeps_its_copy_and_is_redone_when_it_is_back(tmp_path, dest):
    night(tmp_path, seed=1, before_shard=lambda: (tmp_path / "in/a.jpg").unlink(missing_ok=True))
    assert published(dest) == {"a.jpg": b"onea.jpg", "b.png": b"twob.png"}
    fill(tmp_path, "a.jpg")
    assert night(tmp_path).opened == ["a.jpg"]


def test_a_copy_that_cannot_be_written_leaves_the_old_one(tmp_path):
    fill(tmp_path, name := "x" * 255)
    night(tmp_path)
    assert night(tmp_path, format="png").summary.kept == 1
    assert published(tmp_path / "out").keys() == {name}


def test_a_wholly_unreadable_shard_stops_the_run_but_not_every_run(tmp_path, monkeypatch):
    fill(tmp_path, "a.jpg", "b.jpg", "c.jpg", "d.jpg")
    read = open_storage(tmp_path).read.__func__

    def denied(storage, name, limit=None):
        if name in ("a.jpg", "b.jpg") and not limit:
            raise PermissionError(13, "Permission denied")
        return read(storage, name, limit)

    monkeypatch.setattr("agefm.infra.storage.local.LocalStorage.read", denied)
    with pytest.raises(RunStopped, match=r"None of 2 photos in a row can be read, such as a\.jpg"):
        night(tmp_path)
    assert +Counter(night(tmp_path).summary.statuses) == {"protected": 2, "failed": 2}


def test_a_folder_of_copies_that_cannot_be_listed_stops_the_run(tmp_path, monkeypatch):
    fill(tmp_path, "trip/a.jpg")
    night(tmp_path)

    def scandir(path, real=os.scandir):
        if str(path).endswith("photos/trip"):
            raise OSError(5, "Input/output error")
        return real(path)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="photos/trip"):
        patch.setattr(os, "scandir", scandir)
        night(tmp_path)
    assert consistent(tmp_path / "out")["trip/a.jpg"]["output_path"]


def test_the_summary_says_how_many_copies_went_and_why(tmp_path):
    source = fill(tmp_path, "gone", "private", "changed", "view", "stubborn", "stays")
    night(tmp_path, keep_faceless=True)
    source.delete("gone")
    (tmp_path / "in/changed").write_bytes(b"bad")
    refuse(tmp_path, "stubborn")
    summary = night(tmp_path, keep_faceless=False, exclude="private", prune=True).summary
    assert summary.removed == {"gone": 1, "excluded": 1, "changed": 1, "no_face": 1, "refused": 1}
    assert "1 pruned, as excluded;" in summary_text(summary)
    assert published(tmp_path / "out").keys() == {"stays"}


@pytest.mark.parametrize(
    ("settings", "redone"),
    [
        ({"keep_faceless": True}, {"view.jpg"}),
        ({"on_weak": "cover"}, {"weak.jpg"}),
        ({"cover_style": "blur"}, set()),
        ({"format": "png"}, {"a.jpg", "weak.jpg"}),
        ({"recognisers": {"mobileface": "held_out"}}, set()),
        ({"recognisers": {HELD_OUT: "off"}}, set()),
        ({"thresholds": {HELD_OUT: 0.25}}, set()),
        ({"hair_parser": "bisenet"}, set()),
        ({"seed": 1}, FACES),
        ({"strength": "strong"}, FACES),
        ({"method": "tip-im"}, FACES),
        ({"attributes": {"smile": 1}}, FACES),
        ({"generator": "e4e"}, set()),
        ({"recognisers": {"facenet": "held_out"}}, FACES),
        ({"thresholds": {"mobilefacenet": 0.2}}, FACES),
        ({"recognisers": {HELD_OUT: "checker"}}, FACES),
        ({"pack": "builtin"}, {*FACES, "view.jpg"}),
    ],
    ids=str,
)
def test_a_setting_redoes_only_what_it_can_change(tmp_path, dest, settings, redone):
    assert night(tmp_path, **settings).done == redone
    assert night(tmp_path, **settings).done == set()


@pytest.mark.parametrize(
    "steps",
    [
        [
            ({"max_side": 2000}, set()),
            ({"max_side": 1600}, {"big.png", "weak big.jpg"}),
            ({"max_side": 199}, {"a.jpg", "big.png", "titled.heic", "weak big.jpg"}),
            ({"max_side": 200}, {"a.jpg", "big.png", "titled.heic", "weak big.jpg"}),
            ({"reset": True}, {"big.png", "weak big.jpg"}),
        ],
        [
            ({"quality": 80}, {"a.jpg", "titled.heic", "weak big.jpg"}),
            ({"reset": True}, {"a.jpg", "titled.heic", "weak big.jpg"}),
        ],
        [({"keep_captions": True}, {"titled.heic"}), ({"keep_captions": False}, {"titled.heic"})],
        [
            ({"format": "web"}, {"titled.heic"}),
            ({"format": "jpeg"}, {"big.png"}),
            ({"format": "web"}, {"big.png"}),
            ({"reset": True}, {"titled.heic"}),
        ],
    ],
    ids=["max_side", "quality", "keep_captions", "web"],
)
def test_a_setting_for_the_copies_is_remembered_and_redoes_only_what_it_can_change(tmp_path, steps):
    fill(tmp_path, "a.jpg", "big.png", "titled.heic", "weak big.jpg", "view big titled.tif")
    night(tmp_path)
    for settings, redone in steps:
        assert night(tmp_path, **settings).done == redone, settings
        assert night(tmp_path).done == set()


def test_a_faceless_photo_that_is_published_follows_the_settings_for_the_copies(tmp_path):
    fill(tmp_path, name := "view big titled.tif")
    night(tmp_path, keep_faceless=True)
    for settings in ({"max_side": 1600}, {"keep_captions": True}, {"format": "web"}, {"quality": 80}):
        assert night(tmp_path, **settings).done == {name}
    assert published(tmp_path / "out").keys() == {"view big titled.jpg"}


@pytest.mark.parametrize("change", [{"on_weak": "withhold"}, {"cover_style": "blur"}])
def test_another_cover_or_none_redoes_only_the_covered(tmp_path, dest, change):
    night(tmp_path, on_weak="cover", seed=1)
    assert night(tmp_path, **change).opened == ["weak.jpg"]


def test_another_target_redoes_the_faces_and_a_moved_one_does_not(tmp_path, dest):
    (tmp_path / "target").write_text("a face")
    assert night(tmp_path, target=tmp_path / "target").done == FACES
    (tmp_path / "target").rename(tmp_path / "moved")
    with pytest.raises(UsageError, match=r"target does not exist\. DEST remembers target"):
        night(tmp_path)
    assert night(tmp_path, target=tmp_path / "moved").done == set()


def test_an_upgrade_redoes_everything_after_the_refused_and_the_new(tmp_path, dest, monkeypatch):
    monkeypatch.setattr("agefm.schemas.recipe.ALGORITHM_VERSION", 999)
    fill(tmp_path, "z.jpg")
    refuse(tmp_path, "b.png")
    assert night(tmp_path).opened == ["b.png", "z.jpg", "a.jpg", "view.jpg", "weak.jpg"]


def test_old_run_records_can_be_cleared_away(tmp_path, dest):
    shutil.rmtree(dest / "recipes")  # as the first release left it
    assert night(tmp_path, keep_faceless=True).done == {"view.jpg"}
    shutil.rmtree(dest / "runs")
    assert night(tmp_path).done == set()
    assert audit(str(dest)).ok


def test_a_renamed_source_keeps_its_copy_and_its_rows(root):
    source = fill(root, "a.jpg", "b.jpg", "c.jpg", "weak.jpg")
    night(root)
    before = rows(f"{root}/out", "scores")
    for old, new in (
        ("a.jpg", "x"),
        ("b.jpg", "a.jpg"),
        ("x", "b.jpg"),
        ("c.jpg", "trip/c.jpg"),
        ("weak.jpg", "w.jpg"),
    ):
        source.move(old, new)
    renamed = night(root, prune=True)
    assert (renamed.opened, renamed.summary.plan.work["renamed"].count) == ([], 4)
    assert published(f"{root}/out") == {"a.jpg": b"oneb.jpg", "b.jpg": b"onea.jpg", "trip/c.jpg": b"onec.jpg"}
    assert consistent(f"{root}/out").keys() == {"a.jpg", "b.jpg", "trip/c.jpg", "w.jpg"}
    assert len(rows(f"{root}/out", "scores")) == len(before)
    assert night(root).done == set()


def test_a_rename_does_not_pass_on_a_copy_that_was_altered(tmp_path, dest):
    (dest / "photos/a.jpg").write_bytes(b"original")  # of the same size
    (tmp_path / "in/a.jpg").rename(tmp_path / "in/z.jpg")
    assert night(tmp_path, prune=True).opened == ["z.jpg"]
    assert published(dest)["z.jpg"] == b"onea.jpg"


def test_dest_remembers_its_photo_settings_until_a_file_or_reset_states_them_all(tmp_path, dest):
    night(tmp_path, seed=1, on_weak="cover", exclude="nothing")
    again = night(tmp_path, keep_faceless=True)
    assert (again.done, again.summary.plan.remembered) == ({"view.jpg"}, {"on_weak": "cover", "seed": 1})
    assert "The last run excluded nothing, and this one does not." in summary_text(again.summary)
    (tmp_path / "agefm.toml").write_text("seed = 1\nsample = 50")
    assert night(tmp_path, config=tmp_path / "agefm.toml").done == {"view.jpg", "weak.jpg"}
    assert night(tmp_path, reset=True).done == FACES


@pytest.mark.parametrize("marker", [b"", b"[]", None, "of the first release"])
def test_what_the_marker_lacks_comes_from_the_last_run(tmp_path, dest, marker):
    night(tmp_path, seed=1)
    (dest / "agefm.json").unlink()
    if isinstance(marker, str):
        marker = json.dumps({"format_version": 1, "source": str(tmp_path / "in")}).encode()
    if marker is not None:
        (dest / "agefm.json").write_bytes(marker)
    assert audit(str(dest)).ok
    assert night(tmp_path).done == set()
    stored = json.loads((dest / "agefm.json").read_text())
    assert (stored["source"], stored["settings"]["seed"]) == (str(tmp_path / "in"), 1)


def test_a_call_that_is_refused_changes_nothing_that_dest_remembers(tmp_path, dest):
    fill(tmp_path / "other").write("a.jpg", b"another photo")
    with pytest.raises(UsageError, match="--moved"):
        night(tmp_path / "other", dest=open_storage(dest), seed=1)
    assert night(tmp_path).done == set()


def test_a_run_on_some_files_records_the_whole_archives_counts(tmp_path, dest):
    whole = night(tmp_path).summary.statuses
    some = night(tmp_path, include="a.jpg").summary
    assert +Counter(some.statuses) == +Counter(whole) == {"protected": 2, "weak": 1, "no_face": 1, "skipped": 1}
    assert summary_text(some).startswith("1 file in")
    assert "In all of DEST: 2 protected, 1 weak" in summary_text(some)


def test_a_dry_run_names_the_files_and_the_reasons(tmp_path, dest):
    fill(tmp_path, "new.jpg").delete("b.png")
    listed, before = [], sorted(dest.rglob("*"))
    settings = Settings(keep_faceless=True, prune=True)
    with stand_in_models():
        found = estimate(f"{tmp_path}/in", str(dest), settings, lambda *file: listed.append(file))
    assert listed == [("new", "new.jpg"), ("keep_faceless", "view.jpg"), ("prune", "b.png")]
    assert "1 affected by the change of keep_faceless (view.jpg)" in plan_text(found.plan)
    assert sorted(dest.rglob("*")) == before
    assert night(tmp_path, keep_faceless=True, prune=True).summary.plan == found.plan


def test_a_pattern_that_matched_nothing_and_excluded_photos_that_are_published_are_named(tmp_path, dest):
    text = summary_text(night(tmp_path, exclude=["a.jpg", "privat"]).summary)
    assert "The pattern 'privat' matched nothing." in text
    assert "'a.jpg' matched" not in text
    assert "Excluded, yet STILL PUBLISHED: 1 photo (a.jpg)" in text
