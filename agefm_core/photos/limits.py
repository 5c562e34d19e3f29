"""The largest file that is read. Light to import."""

from agefm_core.errors import PhotoError

MAX_PIXELS = 250_000_000
MAX_FILE_BYTES = 2**30


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise PhotoError("too_large", f"The file has {size:,} bytes; the limit is {MAX_FILE_BYTES:,} (1 GB).")


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_many_pixels(f"{width} x {height}")


def too_many_pixels(count: str) -> PhotoError:
    return PhotoError("too_large", f"The photo has {count} pixels; the limit is {MAX_PIXELS // 10**6} megapixels.")
