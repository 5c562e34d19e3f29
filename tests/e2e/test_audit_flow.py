from agefm.flows.audit import audit_flow
from tests.infra.audit.results import FIRST, Result


def test_the_flow_run_fails_when_the_audit_does(tmp_path, servers):
    dest = Result(tmp_path).run({"first": FIRST}).dest
    assert audit_flow(dest, min_ssim=0.8).passed
    state = audit_flow(dest, min_ssim=0.9, return_state=True)
    assert state.is_failed()
    assert "trip/group.png, face 0: Its SSIM is 0.85" in state.message
    assert len(list(tmp_path.glob("out/audits/*/findings.parquet"))) == 2
