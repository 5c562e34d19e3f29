"""A copy that is smaller than its original is judged as it is, and described in the original's pixels."""

import hashlib
import io

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base as Tag

import agefm
from agefm.infra.dest.verified import published_pixels
from agefm.infra.storage import open_storage
from agefm_core.evaluation.recheck import crop_pairs, likenesses
from agefm_core.models.packs import PACKS
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode_copy
from agefm_core.pipeline import save
from tests.core.pipeline.test_protector import dlibs_own_descriptors, portrait, saved

SETTINGS = {"pack": "builtin", "max_side": 240, "quality": 80, "format": "web"}


@pytest.fixture(scope="module")
def source():
    """The face lies where a box that was not scaled would miss the small copy altogether."""
    image, exif = Image.new("RGB", (480, 230), "grey"), Image.Exif()
    image.paste(portrait(), (250, 0))
    exif.update({Tag.Artist: "Ann Lund", Tag.ImageDescription: "Jane"})
    return saved(image, "TIFF", exif=exif)


@pytest.fixture(scope="module")
def result(source):
    return agefm.protect_image(source, keep_captions=True, **SETTINGS)


def test_the_small_file_is_lost_to_dlib_itself_and_its_box_is_the_originals(source, result):
    copy, (face,) = Image.open(io.BytesIO(result.data)), result.faces
    assert (result.status, copy.format, copy.size) == ("protected", "JPEG", (240, 115))
    assert (result.width, result.height, face.box[0] > 300, face.found_again) == (480, 230, True, True)
    assert decode(result.data).metadata.texts == {"dc:creator": ("Ann Lund",), "dc:description": ("Jane",)}
    (before,), (after,) = dlibs_own_descriptors(source), dlibs_own_descriptors(result.data)
    assert np.linalg.norm(before - after) > 0.6


def test_a_face_that_was_only_reduced_does_not_pass(source, monkeypatch):
    monkeypatch.setattr(save, "encode_copy", lambda photo, options: encode_copy(decode(source), options))
    result = agefm.protect_image(source, **SETTINGS)
    assert (result.status, result.data) == ("weak", None)
    assert result.faces[0].scores[0].original_similarity > 0.7


def test_whoever_reads_the_published_file_by_its_row_finds_the_face_that_was_checked(source, result, tmp_path):
    (dest := open_storage(tmp_path)).write("photos/a.jpg", result.data)
    row = {"output_path": "a.jpg", "output_sha256": hashlib.sha256(result.data).hexdigest()}
    published, pack = published_pixels(dest, row | {"width": result.width, "height": result.height}), PACKS["builtin"]
    pairs = crop_pairs(pack, decode(source).rgb, published, {0: result.faces[0].box}, pack.recognisers)
    (likeness,) = likenesses([pairs[0]], pack)
    assert likeness["dlib"][0] == pytest.approx(result.faces[0].scores[0].original_similarity, abs=0.02)


def test_a_faceless_photo_is_reduced_too():
    result = agefm.protect_image(np.zeros((100, 300, 3), np.uint8), keep_faceless=True, **SETTINGS)
    assert (result.status, Image.open(io.BytesIO(result.data)).size) == ("no_face", (240, 80))


@pytest.mark.parametrize("wrong", [{"max_side": 0}, {"max_side": True}, {"quality": 101}, {"quality": 0.8}])
def test_a_size_or_quality_that_makes_no_sense_is_refused(source, wrong):
    with pytest.raises(agefm.UsageError, match=f"{next(iter(wrong))} cannot be"):
        agefm.protect_image(source, **wrong)
