"""HEIF and AVIF keep what their owner cropped away, and list a crop, a rotation and a mirroring in any order."""

import io
import struct
from itertools import permutations

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from agefm_core.errors import PhotoError
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from tests.core.photos.files import distance, portrait, saved, with_alpha

SIDE = 128


def box(kind, content):
    return struct.pack(">I4s", 8 + len(content), kind) + content


def children(data):
    while data:
        size, kind = struct.unpack_from(">I4s", data)
        yield kind, data[8:size]
        data = data[size:]


def with_properties(data, added):
    """The longer `meta` goes to the end of the file and the old one becomes `free`, so that no offset moves."""
    meta = dict(children(dict(children(data))[b"meta"][4:]))
    parts = dict(children(meta[b"iprp"]))
    first = len(list(children(parts[b"ipco"]))) + 1
    table, at = parts[b"ipma"][:8], 8
    tiled = b"grid" in meta[b"iinf"]
    while at < len(parts[b"ipma"]):
        item, count = struct.unpack_from(">HB", parts[b"ipma"], at)
        links = parts[b"ipma"][at + 3 : (at := at + 3 + count)]
        if not tiled or item == int.from_bytes(meta[b"pitm"][4:]):
            links += bytes(0x80 | first + index for index in range(len(added)))
        table += struct.pack(">HB", item, len(links)) + links
    meta[b"iprp"] = box(b"ipco", parts[b"ipco"] + b"".join(added)) + box(b"ipma", table)
    return data.replace(b"meta", b"free", 1) + box(b"meta", bytes(4) + b"".join(box(*each) for each in meta.items()))


def crop(width=60, height=40, across=-20, down=10, denominator=1):
    return box(b"clap", struct.pack(">8i", width, 1, height, 1, across, denominator, down, 1))


STEPS = {
    "crop": (crop(), lambda image: image.crop((14, 54, 74, 94))),
    "rotate": (box(b"irot", b"\1"), lambda image: image.transpose(Image.Transpose.ROTATE_90)),
    "mirror": (box(b"imir", b"\1"), lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
}
WRITERS = {
    "avif": lambda image: saved(image, "AVIF", quality=95, speed=10),
    "heic": lambda image: saved(image, "HEIF", quality=90),
    "heic grid": lambda image: saved(image.convert("RGB"), "HEIF", quality=90, tile_size=64),
}


@pytest.fixture(scope="module", params=WRITERS)
def whole(request):
    data = WRITERS[request.param](with_alpha(portrait()).resize((SIDE, SIDE)))
    assert request.param != "heic grid" or pillow_heif.open_heif(data).info["tiling"]
    return data


@pytest.mark.parametrize("order", [("crop",), *permutations(STEPS)], ids="-".join)
def test_the_copy_shows_what_a_viewer_shows(whole, order):
    plain = decode(whole)
    expected = Image.fromarray(plain.rgb if plain.alpha is None else np.dstack([plain.rgb, plain.alpha]))
    for step in order:
        expected = STEPS[step][1](expected)
    photo = decode(with_properties(whole, [STEPS[step][0] for step in order]))
    copy = Image.open(io.BytesIO(encode(photo, "png").data))
    assert (copy.size, copy.mode) == (expected.size, expected.mode)
    assert distance(copy, expected) < 0.5


@pytest.mark.parametrize("wrong", [crop(width=0), crop(width=-4), crop(across=200), crop(denominator=0)])
def test_a_crop_that_cannot_be_applied_fails_the_photo(wrong):
    with pytest.raises(PhotoError, match=r"damaged.*crop"):
        decode(with_properties(WRITERS["avif"](portrait()), [wrong]))
