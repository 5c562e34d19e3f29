"""The tasks of `agefm nightly`."""

from agefm.infra.jobs.nightly import counts, verdict
from agefm.tasks.wrappers import plain_task, shard_task

draw_sample = plain_task(counts.draw_sample)
rescore = shard_task(counts.rescore)
close_night = plain_task(verdict.close_night)
