"""Refuse files that Pillow opens although they are not one still photo."""

from itertools import count

from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import TiffImageFile

from agefm_core.errors import NotAStillPhoto
from agefm_core.photos.formats import raw_file, skip_reason_from_name

_MOST_PREVIEWS = 32


def check_still(image: Image.Image, name: str) -> None:
    """The further images of an MPO or a HEIF file are depth maps, gain maps and second views of one photo."""
    if isinstance(image, TiffImageFile):
        if reason := skip_reason_from_name(name):
            raise reason
        if _is_raw(image):
            raise raw_file()
        if _has_second_page(image):
            raise NotAStillPhoto("multi_page", "The file has more than one page.")
    elif image.format == "HEIF":
        if getattr(image, "custom_mimetype", "").endswith("-sequence"):
            raise NotAStillPhoto("animation", "The file is an image sequence.")
    elif image.format != "MPO" and getattr(image, "is_animated", False):
        raise NotAStillPhoto("animation", "The file is an animation.")


def _is_raw(image: TiffImageFile) -> bool:
    """Most makers put a preview first and the sensor data in a sub-directory."""
    tags = image.tag_v2
    return Tag.DNGVersion in tags or Tag.CFAPattern in tags or (_is_preview(image) and Tag.SubIFDs in tags)


def _is_preview(image: TiffImageFile) -> bool:
    return bool(image.tag_v2.get(Tag.NewSubfileType, 0) & 1)


def _has_second_page(image: TiffImageFile) -> bool:
    """Scanners append reduced copies, which are not pages."""
    for page in count(1):
        try:
            image.seek(page)
        except EOFError:
            break
        except (SyntaxError, TypeError):  # a page of a kind that Pillow cannot read
            return True
        if not _is_preview(image) or page > _MOST_PREVIEWS:
            return True
    image.seek(0)
    return False
