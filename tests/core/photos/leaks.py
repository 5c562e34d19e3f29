"""Independent looks at an output: exiftool's, and a search of the bytes."""

import json
import re
import shutil
import struct
import subprocess

import pytest

# Tags that describe the coding, the colours, or one of the allowed items.
ALLOWED = {
    "IFD0": "Software Artist Copyright ExifOffset DateTimeOriginal ImageWidth ImageHeight BitsPerSample Compression "
    "PhotometricInterpretation StripOffsets SamplesPerPixel RowsPerStrip StripByteCounts XResolution YResolution "
    "Predictor ResolutionUnit PlanarConfiguration ExtraSamples",
    "XMP-dc": "Creator Rights",
    "XMP-photoshop": "Credit",
    "XMP-xmpRights": "Marked UsageTerms WebStatement",
    "XMP-cc": "License",
    "ExifIFD": "DateTimeOriginal",
    "PNG": "ImageWidth ImageHeight BitDepth ColorType Compression Filter Interlace ProfileName Gamma SRGBRendering "
    "Palette Transparency WhitePointX WhitePointY RedX RedY GreenX GreenY BlueX BlueY",
}
STRUCTURE = re.compile(r"SourceFile|System|File|ExifTool|JFIF|Adobe|ICC.*|PNG-cICP|RIFF|GIF|QuickTime|Meta")
FORBIDDEN = re.compile(
    r"GPS|Thumbnail|Preview|Serial|Maker|Region|MPImage|Unknown_(?!CompatibleBrands)|Trailer|Video(?!Full)"
)
EMBEDDED = re.compile(
    rb"\xff\xd8\xff(?:[\xe0\xe1]..(?:JFIF|Exif)|\xdb\0[\x43\x84]|\xee\0\x0e)|\x89PNG\r\n|ftyp(?:mp4|iso|qt|hei|avi|mif)",
    re.DOTALL,
)


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("exiftool is not installed")
    return subprocess.run(["exiftool", *arguments], capture_output=True, text=True, check=True).stdout


def read_with_exiftool(folder):
    return json.loads(exiftool("-json", "-a", "-G1", "-e", "-ee", "-ext", "*", folder))


def unexpected_tags(report):
    def expected(key, value):
        group, _, tag = key.partition(":")
        if FORBIDDEN.search(tag) or (tag == "Comment" and value != "agefm") or tag in ("Warning", "Error"):
            return False
        return STRUCTURE.fullmatch(group) or tag in ALLOWED.get(group, "").split()

    return {key: value for key, value in report.items() if not expected(key, value)}


def assert_one_image_and_nothing_after(data, format):
    assert [found.start() for found in EMBEDDED.finditer(data) if found.start() > 4] == []
    if format in ("heic", "avif"):
        boxes, at = [], 0
        while at < len(data):
            size, name = struct.unpack_from(">I4s", data, at)
            boxes, at = [*boxes, name], at + size
        assert (boxes, at) == ([b"ftyp", b"meta", b"mdat"], len(data))
        assert b"thmb" not in data[: data.index(b"mdat")]
    elif format == "jpeg":
        assert data.index(b"\xff\xd9", data.rindex(b"\xff\xda")) == len(data) - 2
    elif format == "png":
        assert data.rindex(b"IEND") == len(data) - 8
    elif format in ("webp", "bmp"):
        assert len(data) == (
            struct.unpack_from("<I", data, 4)[0] + 8 if format == "webp" else struct.unpack_from("<I", data, 2)[0]
        )
