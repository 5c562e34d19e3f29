"""Works out what a run would do, and writes nothing."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from agefm.infra.dest.plan.plan import Plan
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.schemas.errors import as_usage_error
from agefm.schemas.recipe import Recipe
from agefm.schemas.settings import Settings
from agefm.schemas.summary import PlanSummary
from agefm_core.errors import ModelError
from agefm_core.models.packs import files_for


class Estimate(NamedTuple):
    settings: Settings  # with those that DEST remembers
    plan: PlanSummary
    has_models: bool


def estimate(source: str, dest: str, settings: Settings, show: Callable[[str, str], None] | None = None) -> Estimate:
    """`show` gets the reason and the path of each file that the run would change."""
    request = ProtectRequest(source, dest, settings)
    try:
        recipe, has_models = request.recipe, True
    except ModelError:  # taken to be the published files
        expected = {file.name: file.sha256 or "" for file in files_for(request.settings.options)}
        recipe, has_models = Recipe.of(request.settings, request.target, expected), False
    with (
        as_usage_error(),
        closing(Plan(request.source, request.dest.storage, recipe, settings.prune, settings.decided)) as plan,
    ):
        if show:
            for why, path in plan.listing():
                show(why, path)
        return Estimate(request.settings, request.described(plan), has_models)
