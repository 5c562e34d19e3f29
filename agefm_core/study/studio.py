"""The side of a study that needs pixels and networks: it edits a face, finds it again and embeds it."""

import io
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from PIL import Image, ImageDraw

from agefm_core.arrays import Pixels
from agefm_core.evaluation.reader import Crops, Portrait, crops_of, embed, pixels_of, portrait_of
from agefm_core.evaluation.similarity import Vectors
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.models.packs import pack_for
from agefm_core.options import Options
from agefm_core.request import load_finder
from agefm_core.study.editors import DirectionEditor, Editor, ToggleEditor
from agefm_core.study.edits import ORIGINAL, Edit
from agefm_core.study.releases import Release

_TILE, _CAPTION = 160, 28


class Sitting(NamedTuple):
    file: bytes
    edits: Sequence[Edit]
    labels: dict[str, bool]
    face: Detection | None  # if it is known already


class Studio:
    def __init__(self, options: Options, releases: Sequence[Release]) -> None:
        pack = pack_for(options)
        self._options, self._finder, self._specs = options, load_finder(pack), pack.recognisers
        self._editors: dict[str, Editor] = {release.kind: ToggleEditor(release) for release in releases}

    def read(self, sittings: Sequence[Sitting]) -> list[tuple[Detection | None, dict[Edit, Vectors]]]:
        """Each photo's face, and its embeddings after each edit that leaves it detectable."""
        faces, crops = list[Detection | None](), dict[tuple[int, Edit], Crops]()
        for at, sitting in enumerate(sittings):
            portrait = self._open(sitting)
            faces.append(portrait.face if portrait else None)
            if not portrait:
                continue
            for edit, rgb in self._edited(portrait, sitting):
                face = portrait.face if edit == ORIGINAL else self._finder.find_again(rgb, [portrait.face])[0][0]
                if face:
                    crops[at, edit] = crops_of(Portrait(rgb, face), self._specs, "aligned", self._specs)
        readings: list[dict[Edit, Vectors]] = [{} for _ in sittings]
        for (at, edit), vectors in zip(crops, embed(list(crops.values()), self._specs), strict=True):
            readings[at][edit] = vectors
        return list(zip(faces, readings, strict=True))

    def sheet(self, sittings: Sequence[Sitting]) -> bytes:
        """A JPEG with a row for each photo and a column for each edit."""
        edits = sittings[0].edits
        sheet = Image.new("RGB", (_TILE * len(edits), _CAPTION + _TILE * len(sittings)), "white")
        for column, edit in enumerate(edits):
            ImageDraw.Draw(sheet).text((_TILE * column + 3, 1), f"{edit.editor}\n{edit.label}", "black", spacing=1)
        for row, sitting in enumerate(sittings):
            if portrait := self._open(sitting):
                for column, (_, rgb) in enumerate(self._edited(portrait, sitting)):
                    tile = Image.fromarray(crop(rgb, frame_of(portrait.face, "ffhq"), _TILE))
                    sheet.paste(tile, (_TILE * column, _CAPTION + _TILE * row))
        sheet.save(buffer := io.BytesIO(), "JPEG", quality=92)
        return buffer.getvalue()

    def _open(self, sitting: Sitting) -> Portrait | None:
        if sitting.face is None:
            return portrait_of(self._finder, sitting.file)
        rgb = pixels_of(sitting.file)
        return None if rgb is None else Portrait(rgb, sitting.face)

    def _edited(self, portrait: Portrait, sitting: Sitting) -> Iterator[tuple[Edit, Pixels]]:
        for name, group in groupby(sitting.edits, lambda edit: edit.editor):
            edits = list(group)
            if name == ORIGINAL.editor:
                yield ORIGINAL, portrait.rgb
                continue
            if name not in self._editors:
                self._editors[name] = DirectionEditor(self._options)
            yield from zip(edits, self._editors[name].edited(portrait, edits, sitting.labels), strict=True)
