"""The tasks of `agefm study`."""

from agefm.infra.jobs.study import results, scores
from agefm.tasks.wrappers import plain_task, shard_task

draw_edits = shard_task(scores.draw_edits)
read_references = shard_task(scores.read_references)
score_edits = shard_task(scores.score_edits)
study_results = plain_task(results.study_results)
