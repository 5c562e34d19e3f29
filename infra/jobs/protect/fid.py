"""FID between the faces a run released and their originals."""

import math
import threading

from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.handles import WorkerFailed
from agefm.infra.executor.shard_handle import ShardHandle
from agefm.schemas.summary import Fid
from agefm_core.errors import ModelError
from agefm_core.metrics.distribution import Moments, frechet_distance
from agefm_core.models.catalogue import FID_INCEPTION
from agefm_core.models.weights import locate

FEWEST_FACES = 50
_PHOTOS_SAMPLED = 10_000


class FidSample:
    """Sums of Inception features. A big run samples shards evenly, since Inception is not cheap."""

    def __init__(self, photos: int) -> None:
        self.stride = max(1, math.ceil(photos / _PHOTOS_SAMPLED))
        self.moments: tuple[Moments, Moments] | None = None
        self.obstacle: str | None = None
        self.has_failed = False
        self._adding = threading.Lock()
        try:
            locate(FID_INCEPTION)
        except ModelError:
            self.obstacle = "the Inception weights are missing or damaged; `agefm models fetch --fid` gets them"
        if photos < FEWEST_FACES:
            self.obstacle = f"too few faces: it takes a run of at least {FEWEST_FACES} photos"

    def wants(self, shard: ShardHandle) -> bool:
        return not self.obstacle and int(shard.name) % self.stride == 0

    def add(self, original: Moments, protected: Moments) -> None:
        with self._adding:
            sums = self.moments
            self.moments = (sums[0] + original, sums[1] + protected) if sums else (original, protected)


def fid_features(shard: ShardHandle, sample: FidSample) -> None:
    try:
        (shard.worker.model or shard.worker).provide([FID_INCEPTION])
        features = shard.call("fid", ShardActor.inception_features)
    except (WorkerFailed, ModelError) as error:  # the shard is committed, and protection goes on
        if not shard.worker.is_dismissed:  # by the deadline, or with its node
            sample.obstacle, sample.has_failed = f"Inception failed ({error})", True
            shard.worker.restart()
        return
    if features:
        sample.add(*map(Moments.of, features))


def measure_fid(sample: FidSample) -> Fid:
    faces = sample.moments[0].count if sample.moments else 0
    if sample.obstacle or not sample.moments or faces < FEWEST_FACES:
        reason = sample.obstacle or f"too few faces: {faces} of the {FEWEST_FACES} it takes"
        return Fid(faces=faces, reason=reason, failed=sample.has_failed)
    return Fid(value=frechet_distance(*sample.moments), faces=faces)
