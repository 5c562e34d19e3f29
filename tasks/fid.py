"""FID between the faces a run released and their originals."""

import math
import threading

from agefm.infra.bench import Bench
from agefm.infra.pool import WorkerFailed
from agefm.schemas.summary import Fid
from agefm.tasks.stages import Step, plain_task, shard_task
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
        self._adding = threading.Lock()
        try:
            locate(FID_INCEPTION)
        except ModelError:
            self.obstacle = "the Inception weights are missing or damaged; `agefm models fetch --fid` gets them"
        if photos < FEWEST_FACES:
            self.obstacle = f"too few faces: it takes a run of at least {FEWEST_FACES} photos"

    def wants(self, step: Step) -> bool:
        return not self.obstacle and int(step.shard.name) % self.stride == 0

    def add(self, original: Moments, protected: Moments) -> None:
        with self._adding:
            sums = self.moments
            self.moments = (sums[0] + original, sums[1] + protected) if sums else (original, protected)


@shard_task
def fid_features(step: Step, sample: FidSample) -> None:
    try:
        (step.worker.model or step.worker).provide([FID_INCEPTION])
        features = step.call("fid", Bench.inception_features)
    except (WorkerFailed, ModelError) as error:  # the shard is committed, and protection goes on
        if not step.worker.is_dismissed:  # by the deadline, or with its node
            sample.obstacle = f"Inception failed ({error})"
            step.worker.restart()
        return
    if features:
        sample.add(*map(Moments.of, features))


@plain_task
def fid(sample: FidSample) -> Fid:
    faces = sample.moments[0].count if sample.moments else 0
    if sample.obstacle or not sample.moments or faces < FEWEST_FACES:
        return Fid(faces=faces, reason=sample.obstacle or f"too few faces: {faces} of the {FEWEST_FACES} it takes")
    return Fid(value=frechet_distance(*sample.moments), faces=faces)
