"""The last step of a run: the audit's cheap checks."""

from agefm.infra.audit.closing import closing_checks
from agefm.tasks.stages import plain_task

check = plain_task(closing_checks)
