"""The side of measuring that needs pixels and networks. It reads saved files as a stranger would."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from agefm_core.arrays import Floats, Pixels
from agefm_core.evaluation.reader import Portrait, crops_of, embed, labelled_face, pixels_of, portrait_of
from agefm_core.evaluation.scoring import SAVED, TWICE, UNDONE, Reading
from agefm_core.evaluation.similarity import Vectors
from agefm_core.evaluation.treatments import as_jpeg, treatments_for
from agefm_core.evaluation.undoing import undone
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.metrics.features import FeatureName, features_of
from agefm_core.metrics.look import psnr, ssim
from agefm_core.models.packs import Pack
from agefm_core.models.recogniser import default_device, load_recogniser
from agefm_core.models.specs import Protocol
from agefm_core.pipeline.ensemble import Crops, Ensemble
from agefm_core.pipeline.request import load_finder
from agefm_core.pipeline.targets import Targets
from agefm_core.results import PhotoResult

WHOLE_FRAME_SIZE = 256
RESAVED_QUALITY = 90
Protect = Callable[[Sequence[tuple[str, bytes]]], list[PhotoResult]]


class CopyPair(NamedTuple):
    copy: bytes
    original: bytes
    face: Detection  # in the original
    in_full: bool = True  # False for a second photo, which serves linkability alone


class Evaluator:
    def __init__(self, pack: Pack, protocol: Protocol) -> None:
        self.pack, self.specs, self.protocol = pack, pack.recognisers, protocol
        self.finder = load_finder(self.pack)

    def references(self, files: Sequence[bytes], recognisers: Sequence[str]) -> list[tuple[Detection, Vectors] | None]:
        """The labelled face of each clean photo."""
        portraits = (portrait_of(self.finder, file) for file in files)
        seen = [one and (one.face, crops_of(one, recognisers, self.protocol, self.specs)) for one in portraits]
        vectors = embed([one[1] if one else {} for one in seen], self.specs)
        return [(one[0], row) if one else None for one, row in zip(seen, vectors, strict=True)]

    def targets(self, target: bytes | None) -> dict[str, Vectors]:
        """The target or else the decoys, by the names that a protection run gives them."""
        ensemble = Ensemble(self.specs, self.pack.roles, {}, self.protocol, default_device())
        return {
            one.name: {name: vector.numpy() for name, vector in one.embeddings.items()}
            for one in Targets(self.pack, ensemble, target).candidates
        }

    def evaluate(
        self, pairs: Sequence[CopyPair], everyone: Sequence[str], unseen: Sequence[str], protect: Protect | None = None
    ) -> list[Reading]:
        """`everyone` reads the file as it was saved, and the `unseen` read it after each treatment too.

        `protect` is what made the copies, if agefm did. They are then also protected again, and undone.
        """
        whole: dict[Reading, Portrait] = {}
        readings = [Reading() for _ in pairs]
        crops: dict[tuple[Reading, str], Crops] = {}
        for pair, reading in zip(pairs, readings, strict=True):
            portrait, original = self._open(pair)
            reading.readable = original is not None or portrait is not None or pixels_of(pair.copy) is not None
            if portrait and original is not None:
                before, after = (_look_crop(Portrait(rgb, pair.face)) for rgb in (original, portrait.rgb))
                reading.psnr, reading.ssim = psnr(before, after), ssim(before, after)
            crops[reading, SAVED] = self._crops(portrait, everyone if pair.in_full else unseen)
            for view, treat in treatments_for(self.pack).items() if pair.in_full and unseen else ():
                crops[reading, view] = self._crops(portrait and treat(portrait), unseen)
            if portrait and pair.in_full and unseen:
                whole[reading] = portrait
        if protect and whole:
            surrogates = [
                load_recogniser(self.specs[name], default_device()) for name in everyone if name not in unseen
            ]
            again = protect([("again.jpg", as_jpeg(one.rgb, RESAVED_QUALITY)) for one in whole.values()])
            restored = undone(list(whole.values()), surrogates)
            for (reading, portrait), result, back in zip(whole.items(), again, restored, strict=True):
                rgb = pixels_of(result.data) if result.data and result.status == "protected" else None
                reading.withheld_twice = rgb is None
                crops[reading, TWICE] = self._crops(None if rgb is None else portrait._replace(rgb=rgb), unseen)
                crops[reading, UNDONE] = self._crops(back, unseen)
        for (reading, view), vectors in zip(crops, embed(list(crops.values()), self.specs), strict=True):
            reading.views[view] = vectors
        return readings

    def features(self, name: FeatureName, pairs: Sequence[CopyPair]) -> list[Floats | None]:
        """Of what the protocol lets a recogniser see."""
        portraits = (self._open(pair)[0] for pair in pairs)
        crops = [one and _look_crop(one, self.protocol) for one in portraits]
        found = [one for one in crops if one is not None]
        rows = iter(features_of(name, found, default_device()) if found else ())
        return [None if one is None else next(rows) for one in crops]

    def _open(self, pair: CopyPair) -> tuple[Portrait | None, Pixels | None]:
        """The copy with the place of its face, and the original if the two line up. Other tools may crop."""
        rgb, original = pixels_of(pair.copy), pixels_of(pair.original)
        if rgb is None or original is None:
            return None, None
        if rgb.shape == original.shape:
            return Portrait(rgb, pair.face), original
        face = labelled_face(self.finder, rgb)
        return Portrait(rgb, face) if face else None, None

    def _crops(self, portrait: Portrait | None, recognisers: Sequence[str]) -> Crops:
        """Empty where the detector has lost the face. The papers' protocol keeps the frame where it was."""
        if not portrait or not (face := self.finder.find_again(portrait.rgb, [portrait.face])[0][0]):
            return {}
        seen = Portrait(portrait.rgb, face) if self.protocol == "aligned" else portrait
        return crops_of(seen, recognisers, self.protocol, self.specs)


def _look_crop(portrait: Portrait, protocol: Protocol = "aligned") -> Pixels:
    if protocol == "aligned":
        return crop(portrait.rgb, frame_of(portrait.face, "arcface"), ARCFACE_SIZE)
    return crop(portrait.rgb, frame_of(portrait.face, "ffhq"), WHOLE_FRAME_SIZE)
