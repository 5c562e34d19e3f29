"""From a Photo to the bytes of a new file, which holds the pixels, the allow-listed metadata and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass

from agefm_core.errors import PhotoError
from agefm_core.options import FormatChoice, Options
from agefm_core.photos.bands import full_scale
from agefm_core.photos.formats import NOT_FOR_BROWSERS, Format
from agefm_core.photos.photo import Photo
from agefm_core.photos.resize import reduced
from agefm_core.photos.writers import others
from agefm_core.photos.writers.draft import Draft, draft_for
from agefm_core.photos.writers.jpeg import write_jpeg
from agefm_core.photos.writers.png import write_png

_WRITERS: dict[Format, Callable[[Draft], bytes]] = {
    "jpeg": write_jpeg,
    "png": write_png,
    "webp": others.write_webp,
    "tiff": others.write_tiff,
    "heic": others.write_heic,
    "avif": others.write_avif,
    "bmp": others.write_bmp,
    "gif": others.write_gif,
}
_LONGEST_SIDE: dict[Format, int] = {"jpeg": 65500, "webp": 16383, "heic": 32768, "avif": 32768}


@dataclass(frozen=True)
class Encoded:
    data: bytes
    format: Format
    changes: tuple[str, ...]  # how the copy differs from its source, apart from the protection


def encode_copy(photo: Photo, options: Options) -> Encoded:
    """The file that is to be published."""
    return encode(reduced(photo, options.max_side), options.format, options.quality, options.keep_captions)


def encode(
    photo: Photo, format: FormatChoice | None = None, quality: int | None = None, keep_captions: bool = False
) -> Encoded:
    """Write the photo in `format`, or in its own. Raises PhotoError if the format cannot hold it."""
    target = _for_browsers(photo) if format == "web" else format or photo.format
    cannot = f"The photo cannot be written as {target.upper()}"
    if target in _LONGEST_SIDE and max(photo.width, photo.height) > _LONGEST_SIDE[target]:
        raise PhotoError("unwritable", f"{cannot}, which holds at most {_LONGEST_SIDE[target]} pixels a side.")
    try:
        draft = draft_for(photo, target, quality, keep_captions, format == "web" and target != photo.format)
        data = _WRITERS[target](draft)
    except MemoryError:
        raise PhotoError("out_of_memory", "There is not enough memory to write the photo.") from None
    except Exception as error:  # each codec has error types of its own
        raise PhotoError("unwritable", f"{cannot}: {str(error).strip().rstrip('.')}.") from error
    return Encoded(data, target, tuple(draft.changes))


def _for_browsers(photo: Photo) -> Format:
    if photo.format not in NOT_FOR_BROWSERS:
        return photo.format
    return "png" if photo.opacity is not None and photo.opacity.min() < full_scale(photo.opacity) else "jpeg"
