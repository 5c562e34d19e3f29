"""prefect.yaml on a real Prefect server, with a process worker."""

import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
import yaml

from agefm.flows import scheduled
from agefm.infra.dest.destination import Destination
from agefm.schemas.audit import AuditFailed
from agefm.schemas.errors import RunStopped
from agefm_core.errors import UsageError
from tests.support.photos import photo, write
from tests.support.results import consistent

PREFECT = [sys.executable, "-m", "prefect"]
ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
BUSY = "Another run is writing"


@contextmanager
def running(arguments, environment, folder):
    with (folder / f"{arguments[0]}.log").open("w") as log:
        process = psutil.Popen([*PREFECT, *arguments], env=environment, cwd=folder, stdout=log, stderr=log)
    try:
        yield
    finally:
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def eventually(question):
    give_up = time.monotonic() + 600
    while time.monotonic() < give_up:
        with suppress(httpx.TransportError):
            if answer := question():
                return answer
        time.sleep(1)
    pytest.fail("No answer: see the logs in the test's folder.")


class Patient(httpx.HTTPTransport):
    """Waits while the server starts, and while its SQLite is locked."""

    def handle_request(self, request):
        def attempt():
            response = super(Patient, self).handle_request(request)
            response.read()
            return response.status_code != 503 and response

        return eventually(attempt)


def test_a_night_that_overlaps_another_fails_and_the_next_completes(servers, tmp_path):
    write(tmp_path / "in", {"a.jpg": photo("hopper")})
    (tmp_path / "agefm.toml").write_text('pack = "builtin"\nworkers = 1')
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, password = f"http://127.0.0.1:{port}/api", secrets.token_hex(8)
    environment = servers | {
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_API_URL": url,
        "PREFECT_API_AUTH_STRING": f"test:{password}",
        "PREFECT_SERVER_API_AUTH_STRING": f"test:{password}",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2",
        "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS": "3",
        "PREFECT_WORKER_QUERY_SECONDS": "1",
        "AGEFM_SOURCE": str(tmp_path / "in"),
        "AGEFM_DEST": str(tmp_path / "out"),
        "AGEFM_CONFIG": str(tmp_path / "agefm.toml"),
    }
    with (
        running(["server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-ui"], environment, tmp_path),
        httpx.Client(base_url=url, auth=("test", password), timeout=60, transport=Patient()) as api,
    ):
        api.post("work_pools/", json={"name": "agefm", "type": "process"}).raise_for_status()

        def deploy(text):
            (tmp_path / "prefect.yaml").write_text(text)
            subprocess.run([*PREFECT, "--no-prompt", "deploy", "--all"], env=environment, cwd=tmp_path, check=True)
            return {each["name"]: each for each in api.post("deployments/filter").json()}

        worker = ["worker", "start", "--pool", "agefm", "--install-policy", "never", "--limit", "1"]
        with running(worker, environment, tmp_path):
            earlier = yaml.safe_load(shipped := (Path(__file__).parents[2] / "prefect.yaml").read_text())
            limit = {"concurrency_limit": {"limit": 1, "collision_strategy": "CANCEL_NEW"}}
            earlier["deployments"] = [earlier["deployments"][1] | limit]
            assert deploy(yaml.safe_dump(earlier))["nightly-protection"]["global_concurrency_limit"]["limit"] == 1
            deployments = deploy(shipped)
            assert not any(each["global_concurrency_limit"] for each in deployments.values())
            assert deployments.keys() == {"protect", "nightly-protection", "nightly-evaluation", "nightly-audit"}
            for name in deployments.keys() - {"protect"}:
                (schedule,) = deployments[name]["schedules"]
                assert schedule["active"] and schedule["schedule"]["cron"] and schedule["schedule"]["timezone"] == "UTC"
                api.patch(f"deployments/{deployments[name]['id']}/schedules/{schedule['id']}", json={"active": False})

            protection = deployments["nightly-protection"]
            cron = {"cron": "* * * * * */5", "timezone": "UTC"}  # every five seconds

            def runs(*states):
                return api.post("flow_runs/filter", json={"flow_runs": {"state": {"type": {"any_": states}}}}).json()

            with Destination(str(tmp_path / "out")).claim():
                api.post(f"deployments/{protection['id']}/schedules", json=[{"schedule": cron}]).raise_for_status()
                blocked = eventually(lambda: runs(*ENDED))[0]
            assert (blocked["state_type"], BUSY in blocked["state"]["message"]) == ("FAILED", True), blocked["state"]
            run = eventually(lambda: [run for run in runs(*ENDED) if BUSY not in (run["state"]["message"] or "")])[0]
    assert (run["state_type"], run["auto_scheduled"]) == ("COMPLETED", True), run["state"]["message"]
    assert run["parameters"] == {"settings": {"deadline": "8h"}}
    assert consistent(tmp_path / "out")["a.jpg"]["status"] == "protected"


def test_a_night_that_needs_attention_is_a_failed_run(servers, tmp_path, monkeypatch):
    source, dest = write(tmp_path / "in", {"clip.mp4": b"video"}), tmp_path / "out"
    monkeypatch.delenv("AGEFM_SOURCE", raising=False)
    monkeypatch.setenv("AGEFM_DEST", str(dest))

    def protection(**settings):
        return scheduled.protection(settings={"pack": "builtin"} | settings, return_state=True)

    with pytest.raises(UsageError, match="Set AGEFM_SOURCE"):
        protection().result()
    monkeypatch.setenv("AGEFM_SOURCE", str(source))
    assert protection().is_completed()

    (source / "broken.jpg").symlink_to("nowhere")
    state = protection()
    assert state.is_failed()
    with pytest.raises(RunStopped, match=r"broken\.jpg"):
        state.result()

    (source / "broken.jpg").unlink()
    write(source, {"late.jpg": photo("hopper")})
    assert protection(deadline="1s").is_failed()
    assert "late.jpg" not in consistent(dest)

    assert scheduled.audit().ok
    assert "Do not publish" not in (dest / "report.html").read_text()
    write(dest, {"photos/stranger.jpg": b"unchecked"})
    with pytest.raises(AuditFailed, match=r"stranger\.jpg"):
        scheduled.audit()
    assert "Do not publish" in (dest / "report.html").read_text()
