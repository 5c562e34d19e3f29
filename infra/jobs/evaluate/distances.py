"""FID, KID and the Fréchet distance on DINOv2, between a run's files and their originals."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from agefm.infra.executor.shard_handle import ShardHandle
from agefm.infra.jobs.evaluate import in_actor
from agefm.infra.jobs.evaluate.measure import References
from agefm.infra.jobs.evaluate.store import RunStore
from agefm.infra.jobs.protect.fid import FEWEST_FACES
from agefm.schemas.outcome import Entry
from agefm_core.arrays import Floats
from agefm_core.errors import ModelError
from agefm_core.evaluation.runs import CLEAN
from agefm_core.metrics.distribution import frechet_distance, kernel_distance
from agefm_core.metrics.features import FEATURE_FILES, FeatureName
from agefm_core.models.weights import WeightFile, locate
from agefm_core.results import Row

MEASURES: dict[FeatureName, dict[str, Callable[[Floats, Floats], float]]] = {
    "inception": {"fid": frechet_distance, "kid": kernel_distance},
    "dinov2": {"fd_dinov2": frechet_distance},
}
_FLAGS = {"inception": "--fid", "dinov2": "--dinov2"}


class Features:
    """Of some of a run's files, by the path of the original."""

    def __init__(self, name: FeatureName, store: RunStore, entries: list[Entry]) -> None:
        self.name, self.store, self.entries = name, store, entries
        self.rows: dict[str, Floats] = {}


def compared(name: FeatureName, store: RunStore) -> Features:
    """The clean run sets each person's second photo against the first, which gives the floor."""
    return Features(name, store, store.request.seconds if store.run.method == CLEAN else store.request.firsts)


def is_due(name: FeatureName, store: RunStore) -> bool:
    return not _obstacle(name, len(store.request.people)) and not all(_stored(name, store).values())


def distance_figures(store: RunStore) -> Iterator[Row]:
    for name in MEASURES:
        for measure, row in _stored(name, store).items():
            yield {"scope": "all"} | (row or {"measure": measure, "note": _obstacle(name, len(store.request.people))})


def read_features(shard: ShardHandle, clean: References, into: Features) -> None:
    store = into.store
    copy_refs = list(filter(None, (clean.copy_ref(store, store.copies[entry.path]) for entry in shard.entries)))
    rows = shard.call("features", in_actor.features, store.request.settings, into.name, copy_refs)
    into.rows |= {copy_ref.path: row for copy_ref, row in zip(copy_refs, rows, strict=True) if row is not None}


def add_distances(originals: Features, copies: Features) -> None:
    paths = zip(originals.entries, copies.entries, strict=True)
    pairs = [(originals.rows.get(first.path), copies.rows.get(second.path)) for first, second in paths]
    both = np.array([(first, second) for first, second in pairs if first is not None and second is not None])
    note = _obstacle(copies.name, len(both))
    shared = {"key": copies.store.distance_key(), "n": len(both), "note": note}
    copies.store.add_distances(
        shared | {"measure": measure, "value": None if note else distance(both[:, 0], both[:, 1])}
        for measure, distance in MEASURES[copies.name].items()
    )


def _stored(name: FeatureName, store: RunStore) -> dict[str, Row | None]:
    return {measure: store.distances.get((store.distance_key(), measure)) for measure in MEASURES[name]}


def _obstacle(name: FeatureName, faces: int) -> str | None:
    if not _has_weights(name):
        return f"{FEATURE_FILES[name].name} is missing or damaged; `agefm models fetch {_FLAGS[name]}` gets it"
    return f"too few faces: {faces} of the {FEWEST_FACES} it takes" if faces < FEWEST_FACES else None


def feature_files() -> list[WeightFile]:
    """Those that are at hand."""
    return [FEATURE_FILES[name] for name in MEASURES if _has_weights(name)]


@cache
def _has_weights(name: FeatureName) -> bool:
    try:
        locate(FEATURE_FILES[name])
    except ModelError:
        return False
    return True
