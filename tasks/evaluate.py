"""The tasks of `agefm evaluate`."""

from agefm.infra.jobs.evaluate import copies, distances, facepp, measure, results, sheet
from agefm.tasks.wrappers import plain_task, shard_task

commit_copies = shard_task(copies.commit_copies)
read_references = shard_task(measure.read_references)
read_targets = shard_task(measure.read_targets)
enrol = plain_task(measure.enrol)
measure_copies = shard_task(measure.measure_copies)
read_features = shard_task(distances.read_features)
add_distances = plain_task(distances.add_distances)
facepp_comparisons = plain_task(facepp.facepp_comparisons)
write_results = plain_task(results.write_results)
draw_sheet = plain_task(sheet.draw_sheet)
