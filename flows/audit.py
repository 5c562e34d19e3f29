"""The audit as a flow, for a schedule to run and an automation to watch."""

from prefect import flow, get_run_logger

from agefm.flows.text.audit import audit_text
from agefm.infra.storage import names
from agefm.schemas.audit import Audit, AuditFailed, Floors, Share
from agefm.tasks.audit import audit


@flow(name="agefm-audit", persist_result=False)
def audit_flow(
    dest: str,
    min_release_rate: Share | None = None,
    max_held_out_match: Share | None = None,
    min_ssim: Share | None = None,
    output: str | None = None,
) -> Audit:
    """Checks the manifest of `dest` against itself, the files and the floors. Fails if any check does."""
    floors = Floors(min_release_rate=min_release_rate, max_held_out_match=max_held_out_match, min_ssim=min_ssim)
    result = audit(names.unescape(dest), floors, output)
    if not result.ok:
        raise AuditFailed(audit_text(result))
    get_run_logger().info("%s", audit_text(result))
    return result
