"""The faces that protected ones were steered to, as Face++ gets them."""

import hashlib
from functools import cache, cached_property, partial

from agefm.infra.facepp.replies import Picture
from agefm_core.arrays import Pixels
from agefm_core.errors import PhotoError
from agefm_core.evaluation.uploads import upload_crop
from agefm_core.faces.detection import box_of
from agefm_core.models.decoys import decoy_photos
from agefm_core.models.packs import Pack
from agefm_core.photos.decode import decode
from agefm_core.pipeline.request import load_finder


class TargetPictures:
    def __init__(self, pack: Pack, target: bytes | None) -> None:
        self._pack, self._target = pack, target
        self._digest = target and hashlib.sha256(target).hexdigest()
        self._crop = cache(self._make_crop)

    def __getitem__(self, name: str) -> Picture:
        """By the `target` of a face's row."""
        return Picture([name, self._digest], partial(self._crop, name))

    @cached_property
    def _photos(self) -> dict[str, Pixels]:
        return {"target": decode(self._target).rgb} if self._target else dict(decoy_photos(self._pack.decoy_sheets))

    def _make_crop(self, name: str) -> bytes | None:
        if (rgb := self._photos.get(name)) is None:
            raise PhotoError("unreadable", f"There is no decoy called {name}.")
        face, *passers_by = map(box_of, load_finder(self._pack).find(rgb))
        return upload_crop(rgb, face, passers_by)
