"""Publishes a shard's checked files and records its rows."""

from functools import partial

from agefm.infra.bench import Bench
from agefm.infra.ledger import Ledger
from agefm.schemas.outcome import Outcome
from agefm.tasks.stages import Step, shard_task


class Committed:
    """Wraps the outcomes, since Prefect keeps a note of every item in a list that a task returns."""

    def __init__(self, step: Step, outcomes: list[Outcome]) -> None:
        self.step = step
        self.outcomes = outcomes


@shard_task
def commit(step: Step, ledger: Ledger) -> Committed:
    verdicts = step.call("commit", Bench.verdicts)
    return Committed(step, ledger.commit(step.shard.name, verdicts, partial(step.call, "commit", Bench.publish)))
