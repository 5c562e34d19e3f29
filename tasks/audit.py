"""The audit as one task: its checks share a single pass over the manifest."""

from agefm.infra.audit import full
from agefm.tasks.wrappers import plain_task

audit = plain_task(full.audit)
