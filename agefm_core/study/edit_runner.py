"""The side of a study that needs pixels and networks: it edits a face, finds it again and embeds it."""

import io
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from PIL import Image, ImageDraw

from agefm_core.arrays import Pixels
from agefm_core.evaluation.reader import Portrait, crops_of, embed, pixels_of, portrait_of
from agefm_core.evaluation.similarity import Vectors
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.models.packs import pack_for
from agefm_core.options import Options
from agefm_core.pipeline.ensemble import Crops
from agefm_core.pipeline.request import load_finder
from agefm_core.study.editors import load_editor
from agefm_core.study.edits import ORIGINAL, AttributeEdit
from agefm_core.study.releases import Release

_TILE, _CAPTION = 160, 28


class EditJob(NamedTuple):
    file: bytes
    edits: Sequence[AttributeEdit]
    labels: dict[str, bool]
    face: Detection | None  # if it is known already


class EditRunner:
    def __init__(self, options: Options, releases: Sequence[Release]) -> None:
        pack = pack_for(options)
        self._options, self._finder, self._specs = options, load_finder(pack), pack.recognisers
        self._editors = {str(release.kind): load_editor(release) for release in releases}

    def read(self, jobs: Sequence[EditJob]) -> list[tuple[Detection | None, dict[AttributeEdit, Vectors]]]:
        """Each photo's face, and its embeddings after each edit that leaves it detectable."""
        faces, crops = list[Detection | None](), dict[tuple[int, AttributeEdit], Crops]()
        for at, job in enumerate(jobs):
            portrait = self._open(job)
            faces.append(portrait.face if portrait else None)
            if not portrait:
                continue
            for edit, rgb in self._edited(portrait, job):
                face = portrait.face if edit == ORIGINAL else self._finder.find_again(rgb, [portrait.face])[0][0]
                if face:
                    crops[at, edit] = crops_of(Portrait(rgb, face), self._specs, "aligned", self._specs)
        readings: list[dict[AttributeEdit, Vectors]] = [{} for _ in jobs]
        for (at, edit), vectors in zip(crops, embed(list(crops.values()), self._specs), strict=True):
            readings[at][edit] = vectors
        return list(zip(faces, readings, strict=True))

    def sheet(self, jobs: Sequence[EditJob]) -> bytes:
        """A JPEG with a row for each photo and a column for each edit."""
        edits = jobs[0].edits
        sheet = Image.new("RGB", (_TILE * len(edits), _CAPTION + _TILE * len(jobs)), "white")
        for column, edit in enumerate(edits):
            ImageDraw.Draw(sheet).text((_TILE * column + 3, 1), f"{edit.editor}\n{edit.label}", "black", spacing=1)
        for row, job in enumerate(jobs):
            if portrait := self._open(job):
                for column, (_, rgb) in enumerate(self._edited(portrait, job)):
                    tile = Image.fromarray(crop(rgb, frame_of(portrait.face, "ffhq"), _TILE))
                    sheet.paste(tile, (_TILE * column, _CAPTION + _TILE * row))
        sheet.save(buffer := io.BytesIO(), "JPEG", quality=92)
        return buffer.getvalue()

    def _open(self, job: EditJob) -> Portrait | None:
        if job.face is None:
            return portrait_of(self._finder, job.file)
        rgb = pixels_of(job.file)
        return None if rgb is None else Portrait(rgb, job.face)

    def _edited(self, portrait: Portrait, job: EditJob) -> Iterator[tuple[AttributeEdit, Pixels]]:
        for name, group in groupby(job.edits, lambda edit: edit.editor):
            edits = list(group)
            if name == ORIGINAL.editor:
                yield ORIGINAL, portrait.rgb
                continue
            if name not in self._editors:
                self._editors[name] = load_editor(self._options.model_dump_json())
            yield from zip(edits, self._editors[name].edited(portrait, edits, job.labels), strict=True)
