from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from markdown_it import MarkdownIt
from prefect.runtime import flow_run

from agefm.flows.artifacts import summary_markdown
from agefm.flows.protect import _new_summary
from agefm.flows.text.summary import summary_text
from agefm.infra.jobs.protect.fid import FidSample, measure_fid
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.schemas.outcome import Entry, Outcome
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Fid, Summary
from agefm_core.metrics.distribution import Moments
from agefm_core.results import FaceResult, PhotoResult, Score


def outcome(status, held_out_similarity, path="a.jpg"):
    scores = (
        Score("facenet", "surrogate", 0.4, 0.3, 0.0, 0.9, 0.0),
        Score("xxs", "held_out", 0.2, None, held_out_similarity, 0.5 - held_out_similarity, 0.0),
    )
    return Outcome(Entry(path, 1, ""), PhotoResult(status, faces=(FaceResult((0, 0, 1, 1), 1, status, scores=scores),)))


def test_black_box_figures_come_from_held_out_models_and_released_faces_alone():
    run = {"run_id": "r", "source": "in", "dest": "out", "started_at": datetime.now(UTC)}
    summary = Summary(**run, pack="standard", keep_faceless=False, on_weak="withhold")
    for similarity in (0.0, 0.1, 0.1, 0.4):
        summary.add(outcome("protected", similarity))
    summary.add(outcome("weak", 0.9, "\x1b[2J.jpg"))
    text = summary_text(summary)
    assert "xxs still matches 1 of this run's 4 changed faces to the original." in text
    assert "--on-weak cover" in text
    assert not any(word in text for word in ("facenet", "\x1b", "No independent", "ASR", "FID"))
    summary.has_target, summary.fid = True, Fid(reason="Inception failed", failed=True)
    assert "75% of them for the target (ASR), against 0% before.\nNo FID: Inception failed." in summary_text(summary)


def test_file_names_stay_text_in_the_artifact():
    name = "```\n# <img src=x onerror=alert(1)> ![a](b)\r|~~~.jpg"
    run = {"run_id": "r", "source": name, "dest": name, "started_at": datetime.now(UTC)}
    summary = Summary(**run, pack="standard", keep_faceless=False, on_weak="withhold", state="stopped", error=name)
    summary.add(outcome("weak", 0.9, name))
    (block,) = MarkdownIt().parse(summary_markdown(summary))
    assert (block.type, block.content.count("<img src=x onerror=alert(1)> ![a](b)")) == ("code_block", 4)


def test_a_scheduled_run_that_starts_after_its_deadline_does_not_take_the_next_days(tmp_path, monkeypatch):
    due = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=9)
    monkeypatch.setitem(flow_run.FIELDS, "scheduled_start_time", lambda: due)
    (tmp_path / "a.jpg").write_bytes(b"a photo")
    settings = Settings(pack="builtin", deadline=f"{due + timedelta(hours=8):%H:%M:%S} UTC")
    assert _new_summary(ProtectRequest(str(tmp_path), str(tmp_path / "out"), settings)).deadline == due + timedelta(
        hours=8
    )


def test_fid_merges_shards_or_says_why_it_cannot(tmp_path, monkeypatch):
    monkeypatch.setenv("AGEFM_MODEL_DIR", str(tmp_path))
    monkeypatch.setenv("AGEFM_CACHE_DIR", str(tmp_path))
    sample = FidSample(photos=100)
    assert "agefm models fetch --fid" in measure_fid(sample).reason
    sample.obstacle = None
    first, second = np.random.default_rng(0).normal(size=(2, 30, 4))
    sample.add(Moments.of(first), Moments.of(first + 3))
    assert (measure_fid(sample).value, measure_fid(sample).reason) == (None, "too few faces: 30 of the 50 it takes")
    sample.add(Moments.of(second), Moments.of(second + 3))
    assert measure_fid(sample).value == pytest.approx(4 * 3**2)
