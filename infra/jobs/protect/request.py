"""A request to protect, checked before any work starts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from agefm.infra.dest.destination import Destination
from agefm.infra.dest.plan.plan import Plan
from agefm.infra.facepp.account import check_facepp
from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.source.listing import Source, read_file
from agefm.schemas.errors import as_usage_error
from agefm.schemas.recipe import Recipe
from agefm.schemas.settings import PHOTO_SETTINGS, Settings
from agefm.schemas.summary import PlanSummary
from agefm_core.errors import UsageError
from agefm_core.models import weights
from agefm_core.models.packs import files_for
from agefm_core.pipeline.request import check_request


class ProtectRequest:
    """Making one checks the paths. It writes nothing and downloads nothing."""

    def __init__(self, source: str, dest: str, settings: Settings) -> None:
        with as_usage_error():
            self.source = Source(source, settings.include, settings.exclude, settings.key_list)
            self.dest = Destination(dest)
            self.dest.check(self.source)
            self.source.check(self.dest.storage)
            self._last = self.dest.last_settings
        unnamed = set() if settings.reset else PHOTO_SETTINGS - settings.model_fields_set
        self._remembered = {name: value for name, value in self._last.items() if name in unnamed}
        with self._blaming_memory(), as_usage_error():
            self.settings = Settings.load(**settings.model_dump(exclude_unset=True) | self._remembered)
            self._remembered = {name: value for name, value in self.settings.photo_settings.items() if name in unnamed}
            self.target = read_file(self.settings.target) if self.settings.target else None

    def prepare(self, announce: bool = False) -> None:
        """Gets the models, and checks the options and the target against them."""
        with self._blaming_memory():
            check_facepp(self.settings)
            fetch_missing(files_for(self.settings.options), announce)
            check_request(self.settings.options, self.target)

    @cached_property
    def models(self) -> dict[str, str]:
        return {file.name: weights.digest(file) for file in files_for(self.settings.options)}

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.of(self.settings, self.target, self.models)

    @property
    def exclusions(self) -> Sequence[str]:
        """For DEST to remember. A run that only applies decisions lists nothing, and keeps the last ones."""
        return self._last.get("exclude", ()) if self.settings.decided else self.settings.exclude

    def described(self, plan: Plan) -> PlanSummary:
        forgotten = [pattern for pattern in self._last.get("exclude", ()) if pattern not in self.exclusions]
        return plan.summary().model_copy(update={"remembered": self._remembered, "forgotten": forgotten})

    @contextmanager
    def _blaming_memory(self) -> Iterator[None]:
        """The setting at fault may be one that the user did not give."""
        try:
            yield
        except UsageError as error:
            if not self._remembered:
                raise
            settings = ", ".join(self._remembered)
            raise type(error)(f"{error} DEST remembers {settings} from its last run; --reset drops that.") from error
