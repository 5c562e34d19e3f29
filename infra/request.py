"""A request to protect, checked before any work starts."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from rich.console import Console

from agefm.infra.destination import Destination
from agefm.infra.facepp_account import check_facepp
from agefm.infra.source import Source, read_file
from agefm.schemas.errors import describe
from agefm.schemas.settings import Settings
from agefm_core.errors import ModelError, UsageError
from agefm_core.methods.version import ALGORITHM_VERSION
from agefm_core.models import weights
from agefm_core.models.directions import directions_digest
from agefm_core.models.packs import by_content, files_for
from agefm_core.options import Options
from agefm_core.request import check_request


class Request:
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


def recipe_of(options: Options, target: bytes | None, model_digests: Iterable[str]) -> dict[str, Any]:
    """All that decides a result, apart from the photo."""
    chosen = by_content(options) | {"directions": directions_digest(options)}
    return {
        # Without those that are off, so that adding an option does not make every archive be done again.
        "options": {name: value for name, value in chosen.items() if value},
        "target_sha256": target and hashlib.sha256(target).hexdigest(),
        "models": sorted(model_digests),
        "algorithm_version": ALGORITHM_VERSION,
    }


def key_of(recipe: object) -> str:
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:32]


def fetch_missing(files: Iterable[weights.WeightFile], announce: bool) -> None:
    for file in files:
        try:
            weights.locate(file)
        except ModelError:
            Console(stderr=True, quiet=not announce).out(f"Fetching {file.name} ({file.licence})", highlight=False)
            weights.fetch(file)


@contextmanager
def as_usage_error() -> Iterator[None]:
    """Before the work starts, a path that cannot be used makes a wrong call."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot use {describe(error)}") from error
