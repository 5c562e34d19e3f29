"""What the nightly evaluation runs inside an actor."""

from collections.abc import Sequence

from agefm.infra.dest.verified import original_pixels, published_pixels
from agefm.infra.executor.actor import ShardActor
from agefm.infra.jobs.nightly.sample import Sampled
from agefm.infra.storage.base import Storage
from agefm_core.errors import PhotoError
from agefm_core.models.packs import pack_for
from agefm_core.options import Options


def rescore(
    actor: ShardActor, options: Options, source: Storage, dest: Storage, photos: list[Sampled]
) -> Sequence[Sampled]:
    """Gives each photo its similarities, or the reason why it has none."""
    from agefm_core.evaluation.recheck import CropPair, crop_pairs, likenesses  # the driver does without torch

    actor.limit_threads()
    pack = pack_for(options)
    faces: list[tuple[Sampled, int, CropPair]] = []
    for photo in photos:
        try:
            published, original = published_pixels(dest, photo.row), original_pixels(source, photo.row)
        except PhotoError as error:
            photo.gap = error.cause
            continue
        pairs = crop_pairs(pack, original, published, photo.boxes, photo.unseen)
        photo.gap = None if pairs else "no_clear_face"
        faces += [(photo, number, pair) for number, pair in pairs.items()]
    found = likenesses([pair for *_, pair in faces], pack)
    for (photo, number, _), likeness in zip(faces, found, strict=True):
        photo.similarities[number] = likeness
    return photos
