import os
from datetime import UTC, datetime, timedelta

import pytest

from agefm.flows.text.status import status_text
from agefm.infra.dest.runs.heartbeat import heartbeat_now
from agefm.infra.dest.runs.status import latest_run
from agefm.infra.storage import open_storage
from agefm.schemas.summary import Summary
from agefm_core.errors import UsageError


def recorded(root, run_id="2", **pulse):
    now = datetime.now(UTC)
    run = {"run_id": run_id, "source": "in", "dest": root, "started_at": now, "deadline": now + timedelta(hours=1)}
    work = {
        "processed": 10_000,
        "remaining": 30_000,
        "photos_a_second": 5,
        "pulse": heartbeat_now().model_copy(update=pulse),
    }
    summary = Summary(**run, **work, pack="builtin", keep_faceless=False, on_weak="withhold")
    open_storage(root).write(f"runs/{run_id}/summary.json", summary.model_dump_json().encode())
    return latest_run(root)


def test_the_latest_run_with_its_time_left(root):
    recorded(root)
    text = status_text(recorded(root, run_id="1"))
    for part in (
        "Run 2 is running",
        "10,000 of 40,000 files (25%)",
        "5.0 photos/s",
        "about 1:40:00",
        "leaves about 12,",
    ):
        assert part in text


def test_a_dead_run_is_told_from_a_live_one(tmp_path):
    root, now = str(tmp_path), datetime.now(UTC)
    assert recorded(root, pid_space="elsewhere", pid=2**22 + 1, at=now - timedelta(seconds=30)).state == "running"
    assert recorded(root, pid_space="elsewhere", pid=os.getpid(), at=now - timedelta(minutes=3)).state == "crashed"
    assert recorded(root, pid=2**22 + 1).state == "crashed"
    assert recorded(root, at=now - timedelta(days=400)).state == "crashed"  # its id has gone to a younger process


def test_a_folder_without_a_run_or_with_a_damaged_one(root):
    with pytest.raises(UsageError, match="holds no run"):
        latest_run(root)
    open_storage(root).write("runs/1/summary.json", b"{")
    with pytest.raises(UsageError, match="is damaged"):
        latest_run(root)
