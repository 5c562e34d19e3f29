"""Credit, terms and captions: exiftool writes the sources and reads the copies."""

import io
from typing import get_args

import pytest
from PIL import Image, PngImagePlugin

from agefm_core.options import Options, OutputFormat
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode, encode_copy
from agefm_core.photos.inputs import as_file
from agefm_core.photos.texts import FIELDS
from agefm_core.photos.xmp import packet
from tests.core.photos import leaks
from tests.core.photos.files import file_of, portrait, saved

RIGHTS = {
    "XMP-dc:Creator": ["Åsa Lund", "李 明"],
    "XMP-photoshop:Credit": "Lund & Li <Agency>",
    "XMP-dc:Rights": "© 2026 Åsa Lund",
    "XMP-xmpRights:Marked": True,
    "XMP-xmpRights:UsageTerms": 'Editorial use, "as is"',
    "XMP-xmpRights:WebStatement": "https://example.org/terms?a=1&b=2",
    "XMP-cc:License": "https://creativecommons.org/licenses/by/4.0/",
}
CAPTIONS = {
    "XMP-dc:Title": "Jane wins",
    "XMP-photoshop:Headline": "Jane's day",
    "XMP-dc:Description": "Jane at the line",
    "XMP-iptcCore:AltTextAccessibility": "Jane, running",
    "XMP-iptcCore:ExtDescrAccessibility": "Jane runs in a red shirt",
    "XMP-dc:Subject": ["Jane", "sports day"],
}
PRIVATE = {
    "EXIF:Artist": "Stale Owner",
    "EXIF:Copyright": "Stale notice",
    "EXIF:ImageDescription": "Stale caption",
    "XMP-dc:Rights-de": "Secret translation",
    "XMP-iptcExt:PersonInImage": "Secret Person",
    "XMP-iptcCore:CreatorWorkTelephone": "Secret number",
    "XMP-photoshop:City": "Secret town",
}


def tagged(file, kind, tags, *options):
    file.write_bytes(file_of(kind))
    pairs = ((tag, each) for tag, value in tags.items() for each in (value if isinstance(value, list) else [value]))
    leaks.exiftool("-overwrite_original", *options, *(f"-{tag}={value}" for tag, value in pairs), file)
    return file.read_bytes()


def rdf(body, attributes=""):
    names = 'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:d="http://purl.org/dc/elements/1.1/"'
    return f'<r:RDF {names}><r:Description xmlns:o="urn:other" {attributes}>{body}</r:Description></r:RDF>'


def texts_of(xmp):
    return decode(saved(portrait(), "PNG", exif=exif_with_artist(), pnginfo=png_xmp(xmp))).metadata.texts


def exif_with_artist():
    exif = Image.Exif()
    exif[315] = "Camera"
    return exif


def png_xmp(xmp):
    (info := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", xmp)
    return info


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return tagged(tmp_path_factory.mktemp("source") / "a", "jpeg", RIGHTS | CAPTIONS | PRIVATE)


@pytest.mark.parametrize("keep", [False, True])
def test_every_format_keeps_the_rights_and_on_request_the_captions(source, tmp_path, keep):
    assert all(value.encode() in source for value in PRIVATE.values())
    for format in get_args(OutputFormat):
        copy = encode_copy(decode(source), Options(format=format, keep_captions=keep))
        (tmp_path / format).write_bytes(copy.data)
        assert (b"Jane" in copy.data, b"Stale" in copy.data, b"Secret" in copy.data) == (keep, False, False)
        assert ("captions kept" if keep else "captions removed") in copy.changes
        assert decode(copy.data).metadata.texts["dc:creator"] == ("Åsa Lund", "李 明")
    reports = leaks.read_with_exiftool(tmp_path)
    assert len(reports) == 6
    for report in reports:
        assert {tag: value for tag, value in report.items() if "XMP" in tag} == RIGHTS | (CAPTIONS if keep else {})
        assert leaks.unexpected_tags(report) == (CAPTIONS if keep else {})
        assert (report["IFD0:Artist"], report["IFD0:Copyright"]) == ("Åsa Lund; 李 明", "© 2026 Åsa Lund")


@pytest.mark.parametrize("kind", ["jpeg", "tiff"])
def test_iptc_comes_before_exif_where_there_is_no_xmp(tmp_path, kind):
    iptc = {"By-line": ["Åsa", "Li"], "Credit": "Agency", "Keywords": ["one", "two"], "Caption-Abstract": "Jane"}
    tags = {f"IPTC:{tag}": value for tag, value in iptc.items()} | {"EXIF:Artist": "Stale", "EXIF:Copyright": "Only"}
    assert decode(tagged(tmp_path / "a", kind, tags)).metadata.texts == {
        "dc:creator": ("Åsa", "Li"),
        "photoshop:Credit": ("Agency",),
        "dc:rights": ("Only",),
        "dc:description": ("Jane",),
        "dc:subject": ("one", "two"),
    }


@pytest.mark.parametrize(
    ("xmp", "creator"),
    [
        (rdf("", 'd:creator="Attribute"'), "Attribute"),
        (rdf("<d:creator> Plain\n text </d:creator>") + "\0\0<junk", "Plain text"),
        (rdf("<d:creator><r:Seq><r:li/></r:Seq></d:creator>"), "Camera"),
        (rdf('<o:Pantry><r:Bag><r:li><r:Description d:creator="Of a layer"/></r:li></r:Bag></o:Pantry>'), "Camera"),
        (rdf("<o:creator>Of another vocabulary</o:creator>"), "Camera"),
        (rdf("<d:creator>Cut off")[:-20], "Camera"),
        ('<!DOCTYPE r [<!ENTITY a "Entity">]>' + rdf("<d:creator>&a;</d:creator>"), "Camera"),
    ],
)
def test_only_the_photos_own_sound_xmp_counts(xmp, creator):
    assert texts_of(xmp) == {"dc:creator": (creator,)}


def test_the_longest_texts_are_shortened_to_fit_a_jpeg_and_it_says_so():
    xmp = packet({name: (field.form, ["&" * 3000] * (field.most + 1)) for name, field in FIELDS.items()})
    copy = encode(decode(saved(portrait(), "PNG", pnginfo=png_xmp(xmp.decode()))), "jpeg", keep_captions=True)
    texts = decode(copy.data).metadata.texts
    assert (texts["dc:rights"], len(texts["dc:subject"])) == (("&" * 300,), 64)
    assert sum(change.endswith("shortened") for change in copy.changes) == len(FIELDS)


def test_a_pillow_image_brings_its_captions_to_the_settings(source):
    file = as_file(Image.open(io.BytesIO(source)))
    assert decode(file.data).metadata.texts["dc:title"] == ("Jane wins",)
    assert not any("captions" in change for change in file.changes)
