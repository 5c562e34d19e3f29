# ruff: noqa: F811
import hashlib
import shutil
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

from agefm.flows.nightly import nightly_flow
from agefm.infra.dest.destination import Destination
from agefm.infra.dest.retry_queue import queued
from agefm.infra.jobs.nightly.request import NightlyRequest
from agefm.infra.storage import open_storage
from agefm.schemas.nightly import HISTORY, NightFailed, NightlySettings
from agefm_core.errors import UsageError
from tests.support.small_result import archive  # noqa: F401

# Added after the photos were protected. At this threshold it matches only a face that has not been changed.
NEWCOMER = {"recognisers": {"edgeface-xxs": "held_out"}, "thresholds": {"edgeface-xxs": 0.98}}


def night(archive, **settings):
    """Tonight's rows."""
    passed = False
    with suppress(NightFailed):
        passed = nightly_flow(str(archive.dest), NightlySettings(pack="builtin", workers=1, **settings)).passed
    table = pq.read_table(max(archive.dest.glob("evaluations/history/*")))
    assert table.schema.equals(HISTORY) and set(table["passed"].to_pylist()) == {passed}
    return table.to_pylist()


def picked(row, columns):
    return [row[column] for column in columns.split()]


def test_a_drop_fails_every_night_until_it_is_accepted(archive, model_dir):
    with Destination(str(archive.dest)).claim():  # as a protection run does
        (first,) = night(archive, **NEWCOMER)
    assert picked(first, "recogniser verdict photos faces matched_photos") == ["edgeface-xxs", "first", 5, 6, 0]

    shutil.copytree(archive.source, archive.dest / "photos", dirs_exist_ok=True)
    archive.edit("photos", lambda row: row["output_path"] and {"output_sha256": row["source_sha256"]})
    (dropped,) = night(archive, queue=True, **NEWCOMER)
    assert picked(dropped, "passed verdict matched_photos matched_faces queued") == [False, "dropped", 5, 6, 5]
    assert {(one.path, one.source_sha256) for file in queued(open_storage(archive.dest)).values() for one in file} == {
        (file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in archive.source.glob("*.png")
    }
    (accepted,) = night(archive, accept=True, **NEWCOMER)
    assert picked(accepted, "passed verdict baseline_night") == [True, "accepted", first["night"]]
    assert picked(night(archive, **NEWCOMER)[0], "verdict baseline_night") == ["steady", accepted["night"]]


def test_files_that_are_not_the_recorded_ones_are_counted_and_a_changed_copy_fails_the_night(archive, model_dir):
    (archive.source / "150.png").write_bytes((archive.source / "160.png").read_bytes())
    shutil.copy(archive.source / "170.png", archive.dest / "photos")
    (row,) = night(archive, **NEWCOMER)
    assert picked(row, "passed photos matched_photos source_changed output_changed") == [False, 3, 0, 1, 1]


def test_a_night_that_can_score_nothing_fails_and_sets_no_baseline(archive):
    (row,) = night(archive, accept=True)
    assert picked(row, "passed verdict recogniser is_baseline") == [False, "unscored", None, False]
    assert "every recogniser of the builtin pack had a part" in row["reason"]


def test_a_missing_source_fails_the_night_and_the_labelled_set_is_still_measured(archive, model_dir, tmp_path):
    for person, names in {"a": ("150.png", "160.png"), "b": ("170.png", "180.png")}.items():
        (tmp_path / "people" / person).mkdir(parents=True)
        for name in names:
            shutil.move(archive.source / name, tmp_path / "people" / person)
    sample, labelled = night(archive, dataset=str(tmp_path / "people"), **NEWCOMER)
    assert picked(sample, "passed verdict source_gone is_baseline") == [False, "unscored", 4, False]
    assert picked(labelled, "scope verdict photos matched_photos") == ["labelled", "first", 2, 0]


def test_a_folder_that_is_no_result_is_refused_and_left_alone(tmp_path):
    with pytest.raises(UsageError, match="not a result"):
        NightlyRequest(str(tmp_path), NightlySettings())
    assert not list(tmp_path.iterdir())
