"""The tasks around the stages of `agefm protect`."""

from agefm.infra.audit import closing
from agefm.infra.jobs.protect import facepp, fid, prepare, shards
from agefm.tasks.wrappers import plain_task, shard_task

plan = plain_task(prepare.plan)
tidy = plain_task(prepare.tidy)
commit = shard_task(shards.commit)
fid_features = shard_task(fid.fid_features)
measure_fid = plain_task(fid.measure_fid)
ask_facepp = plain_task(facepp.ask_facepp)
closing_checks = plain_task(closing.closing_checks)
