# ruff: noqa: F811
import json
import subprocess

from prefect.client.orchestration import get_client

from tests.infra.facepp.stand_in import KEY, SECRET, error, stand_in  # noqa: F401
from tests.support.command import AGEFM
from tests.support.photos import write
from tests.support.results import assert_rows_are_true
from tests.support.small_result import heads


def test_protect_asks_facepp_only_on_request_and_an_outage_loses_nothing(servers, stand_in, tmp_path):
    write(tmp_path, {"in/a.png": heads("astronaut"), "target.png": heads("hopper")})
    dest, said = tmp_path / "out", []

    def protect(*flags, secret=SECRET):
        keys = {"FACEPP_URL": stand_in.url, "FACEPP_API_KEY": KEY, "FACEPP_API_SECRET": secret}
        call = [AGEFM, "protect", "in", "out", "--pack", "builtin", "--target", "target.png", *flags]
        done = subprocess.run(call, cwd=tmp_path, env=servers | keys, capture_output=True, text=True, timeout=400)
        said.append(done.stdout + done.stderr)
        return done.returncode

    assert protect("--facepp", secret="") == 2 and "FACEPP_API_SECRET" in said[-1] and not dest.exists()

    stand_in.script = {1: error(503, f"DOWN {KEY} {SECRET}")}
    assert protect("--facepp") == 1 and "STOPPED" in said[-1]
    before = assert_rows_are_true(dest)[0]["a.png"]
    assert (before["status"], before["facepp_confidence"]) == ("protected", None)

    assert protect() == 0 and stand_in.calls == 1
    assert protect("--facepp") == 0 and "mean confidence" in said[-1] and stand_in.calls == 2
    summary = json.loads(max(dest.glob("runs/*/summary.json")).read_text())
    confidence = summary["facepp"]["against"]["target"]["mean_confidence"]
    assert assert_rows_are_true(dest)[0]["a.png"] == before | {"facepp_confidence": confidence}

    with get_client(sync_client=True) as prefect:
        said.append(repr([prefect.read_flow_runs(), prefect.read_logs(sort="TIMESTAMP_DESC")]))
    stored = b"".join(file.read_bytes() for file in dest.rglob("*") if file.is_file()) + "".join(said).encode()
    assert KEY.encode() not in stored and SECRET.encode() not in stored
