"""What decides a result, and the key that stands for it."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from agefm_core.methods.version import ALGORITHM_VERSION
from agefm_core.models.directions import directions_digest
from agefm_core.models.packs import by_content
from agefm_core.options import Options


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
