"""What decides a result, and the key that stands for it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from agefm.schemas.manifest import FORMAT_VERSION
from agefm.schemas.settings import Settings
from agefm_core.errors import UsageError
from agefm_core.methods.version import ALGORITHM_VERSION
from agefm_core.models.directions import directions_digest
from agefm_core.models.packs import by_content, pack_for
from agefm_core.models.weights import WeightFile
from agefm_core.options import Options

# The first release recorded no roles, and had only these packs.
_FIRST_ROLES: dict[str, dict[str, str]] = {
    "standard": dict.fromkeys(("facenet", "mobilefacenet", "edgeface-xs", "dlib"), "surrogate")
    | {"edgeface-xxs": "held_out"},
    "builtin": {"dlib": "surrogate"},
}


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


class Recipe:
    """What a run was told to do, and with which models. `record` is its stored form."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.record, self.key = dict(record), record["settings_key"]
        self.options = Options(
            **{name: value for name, value in record["settings"].items() if name in Options.model_fields}
        )
        is_first = (record.get("recipe") or {}).get("algorithm_version") == 1
        recorded = record.get("roles") or (is_first and _FIRST_ROLES.get(self.options.pack))  # packs change
        self.roles = dict(recorded or pack_for(self.options).roles)

    @classmethod
    def of(cls, settings: Settings, target: bytes | None, models: Mapping[str, str]) -> Self:
        """`models` has the hash of each model file, by its name."""
        recipe = recipe_of(settings.options, target, models.values())
        asked = {"settings": settings.options.model_dump(mode="json"), "settings_key": key_of(recipe), "recipe": recipe}
        return cls(
            {"format_version": FORMAT_VERSION, **asked, "roles": pack_for(settings.options).roles, "models": models}
        )

    def differences(self, old: "Recipe | None") -> list[str]:
        """The names of what has changed since `old`, the most far-reaching first."""
        if old is None or not old.record.get("recipe"):
            return ["unknown_settings"]
        if old.record["recipe"].get("algorithm_version") != self.record["recipe"]["algorithm_version"]:
            return ["upgrade"]
        try:
            before = old._influences()
        except UsageError:  # it names a model that this version lacks
            return ["unknown_settings"]
        return [name for name, value in self._influences().items() if value != before[name]]

    def _influences(self) -> dict[str, object]:
        """Each by its content, and only where the method uses it."""
        options, recipe, pack = self.options, self.record["recipe"], pack_for(self.options)

        def digests(*files: WeightFile | None) -> list[str | None]:
            return [self.record["models"].get(file.name) for file in files if file]

        def recognisers(held_out: bool) -> dict[str, object]:
            return {
                name: (
                    role,
                    digests(spec.weights),
                    replace(spec, weights=replace(spec.weights, path=None, other_names=())),
                )
                for name, spec in pack.recognisers.items()
                if ((role := pack.roles[name]) == "held_out") == held_out
            }

        has_latent, has_hair = options.method.startswith("age"), options.method.endswith("ftm")
        rule = pack.usable_step_rule if options.method == "age-plus" else None
        return {
            "detector": digests(*pack.detector_files),
            **options.model_dump(include={"method", "strength", "seed"}),
            "attributes": (options.attributes, recipe["options"].get("directions")),
            "target": (recipe["target_sha256"], digests(*pack.decoy_sheets)),
            "recognisers": (recognisers(held_out=False), digests(rule, pack.guard)),
            "generator": has_latent
            and (options.attributes or not rule)
            and pack.generator
            and digests(*pack.generator.files),
            "hair_parser": has_hair and digests(pack.hair_parser),
            **options.model_dump(
                include={"format", "max_side", "quality", "keep_captions", "on_weak", "cover_style", "keep_faceless"}
            ),
            "held_out": recognisers(held_out=True),
        }
