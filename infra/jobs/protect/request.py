"""A request to protect, checked before any work starts."""

from functools import cached_property
from typing import Any

from agefm.infra.dest.destination import Destination
from agefm.infra.facepp.account import check_facepp
from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.source.listing import Source, read_file
from agefm.schemas.errors import as_usage_error
from agefm.schemas.recipe import key_of, recipe_of
from agefm.schemas.settings import Settings
from agefm_core.models import weights
from agefm_core.models.packs import files_for
from agefm_core.pipeline.request import check_request


class ProtectRequest:
    """Making one checks the paths. It writes nothing and downloads nothing."""

    def __init__(self, source: str, dest: str, settings: Settings) -> None:
        self.settings = settings
        with as_usage_error():
            self.source = Source(source, settings.include, settings.exclude, settings.key_list)
            self.dest = Destination(dest)
            self.dest.check(self.source)
            self.source.check(self.dest.storage)
            self.target = read_file(settings.target) if settings.target else None

    def prepare(self, announce: bool = False) -> None:
        """Gets the models, and checks the options and the target against them."""
        check_facepp(self.settings)
        fetch_missing(files_for(self.settings.options), announce)
        check_request(self.settings.options, self.target)

    @cached_property
    def models(self) -> dict[str, str]:
        return {file.name: weights.digest(file) for file in files_for(self.settings.options)}

    @cached_property
    def recipe(self) -> dict[str, Any]:
        return recipe_of(self.settings.options, self.target, self.models.values())

    @property
    def key(self) -> str:
        return key_of(self.recipe)
