"""A request for a nightly evaluation, checked before any work starts."""

from functools import cached_property

from agefm.infra.dest import layout
from agefm.infra.dest.destination import Destination
from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.jobs.evaluate.request import EvaluationRequest
from agefm.infra.storage import open_storage
from agefm.schemas.errors import as_usage_error
from agefm.schemas.evaluation import EvaluationSettings
from agefm.schemas.nightly import NightlySettings
from agefm_core.errors import UsageError
from agefm_core.models import weights
from agefm_core.models.packs import pack_for
from agefm_core.pipeline.request import check_request


class NightlyRequest:
    """Making one checks the paths. It writes nothing and downloads nothing."""

    def __init__(self, dest: str, settings: NightlySettings) -> None:
        self.settings, self.pack = settings, pack_for(settings.options)
        if settings.people and not settings.dataset:
            raise UsageError("--people chooses among those of --dataset: give both.")
        with as_usage_error():
            result = Destination(dest)
            if result.storage.kind() != "folder" or not (last_source := result.last_source):
                raise UsageError(f"{result.uri} is not a result of `agefm protect`.")
            self.dest, self.source = result.storage, open_storage(settings.source or last_source)
            # The last SOURCE may have gone, which makes a failed night. One that was typed is a wrong call.
            if settings.source and self.source.kind() != "folder":
                raise UsageError(f"{settings.source} is not a folder.")
        self.labelled_dest = self.dest.resolve(layout.LABELLED)

    def prepare(self, announce: bool = False) -> None:
        fetch_missing(self.pack.files, announce)
        check_request(self.settings.options.model_copy(update={"method": "age-plus"}))  # nothing is protected here
        if self.settings.dataset:
            if "held_out" not in self.pack.roles.values():
                raise UsageError(f"--dataset needs a held-out recogniser, which the {self.pack.name} pack lacks.")
            EvaluationRequest(self.settings.dataset, self.labelled_dest, self.labelled_settings).prepare(announce)

    @property
    def labelled_settings(self) -> EvaluationSettings:
        """The protection's options, but not its patterns, which are for SOURCE, and never Face++."""
        shared = {*self.settings.options.model_dump(), "target", "workers", "patience"}
        chosen = self.settings.model_dump(include=shared)
        return EvaluationSettings(**chosen, people=self.settings.people, linked=0)

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: weights.digest(spec.weights) for name, spec in self.pack.recognisers.items()}

    @cached_property
    def thresholds(self) -> dict[str, float]:
        return {name: spec.threshold() for name, spec in self.pack.recognisers.items()}
