"""SHA-256 in hexadecimal."""

import hashlib
from functools import lru_cache
from pathlib import Path


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sha256_of_file(path: Path) -> str:
    """Read again only once the file has changed, since each `protect_image` verifies every model."""
    stat = path.stat()
    return _sha256_of_version(path, (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache
def _sha256_of_version(path: Path, _: tuple[int, ...]) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
