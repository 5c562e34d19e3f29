"""Every file of the public format collections."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from agefm_core.errors import NotAStillPhoto, PhotoError
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from agefm_core.photos.photo import Photo
from agefm_core.photos.texts import RIGHTS
from tests.core.photos import leaks
from tests.core.photos.files import distance

REFUSED = {
    "iss634.webp": "skipped animation",
    "star.avifs": "skipped animation",
    "multipage.tiff": "skipped multi_page",
    "ultrahdr.jpg": "failed truncated",
    "non-motion-photo-shortened.jpg": "failed truncated",
    "pixel-motion-photo-jfif-segment-shortened.jpg": "failed corrupt",
}
# Its publisher cut out the picture data, which leaves fewer bytes than a blank JPEG of 12 megapixels needs.
HOLLOW = "ss-motion-photo-shortened.jpg"


def corner_of(photo):
    """Writing a whole camera HEIC takes seconds. The metadata, which is what could leak, is the same."""
    return Photo(photo.colour[:256, :256].copy(), None, photo.origin, photo.metadata)


def check_against_pillow(photo, data):
    if photo.colour.dtype == np.uint8 and photo.width * photo.height < 3e6:
        shown = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        assert distance(photo.rgb, np.asarray(shown.convert("RGBA"))[..., :3]) < 0.01


def check_copy(photo, encoded):
    copy, sparse = decode(encoded.data), np.s_[:: 1 + photo.height // 500]
    assert (copy.format, copy.colour.shape, copy.colour.dtype) == (photo.format, photo.colour.shape, photo.colour.dtype)
    rights = {name: lines for name, lines in photo.metadata.texts.items() if name in RIGHTS}
    assert copy.metadata == replace(photo.metadata, texts=rights)
    assert distance(copy.rgb[sparse], photo.rgb[sparse]) <= (0 if photo.origin.lossless else 2)
    assert (copy.alpha is None) == (photo.alpha is None)
    assert photo.alpha is None or distance(copy.alpha, photo.alpha) <= (0.5 if photo.format == "heic" else 0)
    leaks.assert_one_image_and_nothing_after(encoded.data, encoded.format)


def test_each_file_is_refused_for_the_right_reason_or_copied_without_a_leak(data_dir, tmp_path, capfd):
    paths = sorted(path for path in (data_dir / "formats").rglob("*") if path.is_file())
    for path in paths:
        data, is_text = path.read_bytes(), "LICENSE" in path.name or "README" in path.name
        try:
            photo = decode(data, path.name)
        except PhotoError as error:
            found = f"{'skipped' if isinstance(error, NotAStillPhoto) else 'failed'} {error.cause}"
            assert found == ("skipped not_a_photo" if is_text else REFUSED.get(path.name)), path.name
            continue
        try:
            assert path.name not in REFUSED
            check_against_pillow(photo, data)
            photo = corner_of(photo) if photo.format == "heic" and photo.width > 1000 else photo
            encoded = encode(photo)
            check_copy(photo, encoded)
            assert photo.format != "jpeg" or (len(encoded.data) > 1.5 * len(data)) == (path.name == HOLLOW)
            assert ("no JPEG of it is that small" in str(encoded.changes)) == (path.name == HOLLOW)
        except AssertionError as error:
            error.add_note(path.name)
            raise
        (tmp_path / f"{path.parent.name}-{path.name}").write_bytes(encoded.data)
    assert capfd.readouterr().err == ""

    reports = leaks.read_with_exiftool(tmp_path)
    assert len(reports) > 250
    assert {each["SourceFile"]: tags for each in reports if (tags := leaks.unexpected_tags(each))} == {}
