"""The settings that made the published photos, and the terms of their models."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from agefm.infra.dest.batch import Rows
from agefm.infra.dest.recipes import Recipes
from agefm.schemas.recipe import Recipe
from agefm_core.errors import UsageError
from agefm_core.models.packs import files_for
from agefm_core.models.weights import WeightFile


class UsedSettings:
    def __init__(self, recipes: Recipes) -> None:
        self._recipes = recipes
        self.photos: Counter[Recipe | None] = Counter()  # None where DEST has no record

    def add(self, photos: Rows) -> None:
        published = photos.table.filter(photos.has("output_path"))
        for group in published.group_by("settings_key").aggregate([([], "count_all"), ("run_id", "max")]).to_pylist():
            self.photos[self._recipes.find(str(group["settings_key"]), group["run_id_max"])] += group["count_all"]

    @property
    def has_own_thresholds(self) -> bool:
        """Whether a user's figure has replaced an independent recogniser's calibrated one."""
        return any(one.roles.get(name) == "held_out" for one in self.photos if one for name in one.options.thresholds)

    @property
    def terms(self) -> dict[str, list[str]]:
        """The model files by their terms, the restricted ones first."""
        files = defaultdict(list)
        for licence, name in sorted({(file.licence, file.name) for file in self._files()}):
            files[licence].append(name)
        return dict(sorted(files.items(), key=lambda item: not is_restricted(item[0])))

    def _files(self) -> Iterator[WeightFile]:
        for recipe in filter(None, self.photos):
            with suppress(UsageError):  # it names a model that this version lacks
                yield from files_for(recipe.options)


def is_restricted(terms: str) -> bool:
    """All but a plain, permissive licence: a condition beside it, or terms that are not known, need a reader."""
    return terms not in ("MIT", "Apache-2.0", "CC0-1.0", "BSD-3-Clause")
