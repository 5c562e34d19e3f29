"""Each fault happens for real, and the result is compared with that of an undisturbed run."""

import json
import random
import signal
import time

import pyarrow.parquet as pq
import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter

import agefm
from agefm.infra.storage import open_storage
from tests.support.archive import FILES, FLAGS, SETTINGS, made_by, result
from tests.support.command import Command, states, status
from tests.support.photos import write
from tests.support.results import assert_rows_are_true, consistent

pytestmark = pytest.mark.usefixtures("servers")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write(tmp_path_factory.mktemp("archive"), FILES)


@pytest.fixture(scope="module")
def first(source, tmp_path_factory, servers):
    dest = tmp_path_factory.mktemp("undisturbed")
    with pytest.MonkeyPatch.context() as patch:  # so that this counts as a big run
        patch.setattr("agefm.tasks.wrappers.SHARDS_SHOWN", 1)
        agefm.protect(source, dest, workers=1, **SETTINGS)
    with get_client(sync_client=True) as client:
        return dest, max(client.read_flow_runs(), key=lambda run: run.created).id


@pytest.fixture(scope="module")
def undisturbed(first):
    found = result(first[0])
    assert (found.keys(), found["20-face.jpg"][::3]) == (FILES.keys(), ("protected", True))
    return found


@pytest.fixture
def start(source, tmp_path, servers):
    def started(*flags):
        args = ("protect", source, "out", *FLAGS, "--workers", "1", *flags)
        return Command(*args, folder=tmp_path, environment=servers)

    return started


def goes_on(source, dest, undisturbed):
    """The next run does the rest, and nothing that was committed."""
    assert_rows_are_true(dest)
    before = made_by(dest)
    assert 0 < len(before) < len(FILES)
    summary = agefm.protect(source, dest, workers=1, **SETTINGS)
    assert (summary.ok, summary.processed, summary.set_aside) == (True, len(FILES) - len(before), 0)
    assert result(dest) == undisturbed
    assert before.items() <= made_by(dest).items()


def test_prefect_sees_the_first_shards_by_stage_then_the_progress_and_the_summary(first):
    dest, flow_run = first
    with get_client(sync_client=True) as client:
        for _ in range(120):  # the server records task runs in the background
            tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [flow_run]}))
            if "measure_fid" in [task.task_key.split("-")[0] for task in tasks]:
                break
            time.sleep(0.5)
        artifacts = {each.key: each.data for each in client.read_artifacts() if each.flow_run_id == flow_run}
    assert [task.name for task in tasks if task.name.startswith("attack")] == ["attack-000001"]
    assert len(set(pq.read_table(next(dest.glob("runs/*/history.parquet")))["shard"].to_pylist())) == 2
    assert (artifacts["agefm-summary"].split()[:2], artifacts["agefm-progress"]) == (["39", "files"], 100)


def test_sigkill_at_random_moments(start, source, tmp_path, undisturbed, arm, servers):
    dest, moments, committed = tmp_path / "out", random.Random(3), {}
    for _ in range(3):
        arm("kill-driver", after=moments.randrange(8, 34))  # files written, by the driver and its worker together
        command = start()
        arm("driver").write_text(str(command.process.pid))
        assert command.finish()[0] == -signal.SIGKILL
        assert_rows_are_true(dest)
        assert committed.items() <= (committed := made_by(dest)).items()
    code, text = status(dest, servers)
    assert (code, "is dead" in text) == (1, True), text
    goes_on(source, dest, undisturbed)
    assert states(dest) == ["crashed"] * 3 + ["finished"]


def test_status_of_a_live_run_and_then_ctrl_c(start, source, tmp_path, undisturbed, arm, faults, servers):
    dest, gate, command = tmp_path / "out", arm("24-gate"), start("--deadline", "8h")
    command.watch(until=lambda: any('"processed": 17' in file.read_text() for file in dest.glob("runs/*/summary.json")))
    code, text = status(dest, servers)
    assert code == 0, text
    for part in ("is running", "17 of 39 files (43%)", "Rate:", "Time left: about 0:", "Deadline:"):
        assert part in text
    command.process.send_signal(signal.SIGINT)
    assert command.finish()[0] == 1
    code, text = status(dest, servers, "--json")
    assert (code, json.loads(text)["state"], json.loads(text)["remaining"]) == (1, "interrupted", 22)
    consistent(dest)
    gate.unlink()
    goes_on(source, dest, undisturbed)


def test_the_deadline_ends_a_run_whose_worker_is_still_busy(start, source, tmp_path, undisturbed, arm):
    gate = arm("24-gate")
    code, output = start("--deadline", "12s").finish()
    assert (code, "Stopped at the deadline" in output) == (1, True), output
    assert states(tmp_path / "out") == ["out_of_time"]
    consistent(tmp_path / "out")
    gate.unlink()
    goes_on(source, tmp_path / "out", undisturbed)


def test_a_full_disk(start, source, tmp_path, undisturbed, arm):
    full = arm("full-disk", after=36)  # amid the second shard's copies
    code, output = start().finish()
    assert (code, "No space left on device" in output) == (1, True), output
    full.unlink()
    goes_on(source, tmp_path / "out", undisturbed)


def test_an_s3_outage(tmp_path, undisturbed, arm, faults, servers, bucket):
    source, dest = f"s3://{bucket}/in", f"s3://{bucket}/out"
    for name, data in FILES.items():
        open_storage(source).write(name, data)
    command = Command("protect", source, dest, *FLAGS, "--workers", "1", folder=tmp_path, environment=servers)
    while len(made_by(dest)) < 17 and command.process.poll() is None:
        time.sleep(0.05)
    outage = arm("s3-outage", after=4)
    code, output = command.finish()
    assert (code, "Stopped: s3://" in output) == (1, True), output
    outage.unlink()
    goes_on(source, dest, undisturbed)


def test_a_killed_worker_costs_nothing_and_a_photo_that_kills_or_hangs_fails_alone(tmp_path, undisturbed, arm):
    kept = ["00.jpg", "01.jpg", "02.jpg", "03.jpg"]
    source = write(tmp_path / "in", {name: FILES[name] for name in kept})
    write(source, {"a/poison.jpg": FILES["00.jpg"], "b/hang.jpg": FILES["00.jpg"]})
    killing = arm("kill-worker", after=1)  # between two copies
    agefm.protect(source, tmp_path / "out", patience=0.5, workers=2, **SETTINGS)
    assert not killing.exists()
    causes = {path: row["cause"] for path, row in consistent(tmp_path / "out").items() if row["status"] == "failed"}
    assert causes == {"a/poison.jpg": "worker_died", "b/hang.jpg": "timeout"}
    assert [result(tmp_path / "out")[name] for name in kept] == [undisturbed[name] for name in kept]
