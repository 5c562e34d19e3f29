"""The user's --include and --exclude patterns, however people spell a path."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from agefm.infra.storage import names, open_storage
from agefm.infra.storage.base import Storage
from agefm_core.errors import UsageError

_ELSEWHERE = re.compile(r"~[^/]*/|[a-z]:/|//|\w+://|(.*/)?\.\./", re.IGNORECASE)  # can only be a path from outside


class _Glob(NamedTuple):
    text: str
    is_from_top: bool  # or else it is tried on each name


class Patterns:
    """`address` is SOURCE as it was typed."""

    def __init__(self, patterns: Sequence[str], source: Storage, address: str) -> None:
        self._globs = {
            pattern: {glob for reading in _readings(pattern, source, address) for glob in _globs(reading)}
            for pattern in patterns
        }
        self.unmatched = list(self._globs)  # so far

    def __bool__(self) -> bool:
        return bool(self._globs)

    def matches(self, path: str) -> bool:
        """Whether a pattern fits the file or a folder above it."""
        if not self._globs:
            return False
        parts = _fold(path).split("/")
        paths = ["/".join(parts[: depth + 1]) for depth in range(len(parts))]

        def fits(pattern: str) -> bool:
            pairs = ((name, text) for text, from_top in self._globs[pattern] for name in (paths if from_top else parts))
            return any(name == text or fnmatchcase(name, text) for name, text in pairs)

        if is_match := any(map(fits, self._globs)):
            self.unmatched = [pattern for pattern in self.unmatched if not fits(pattern)]
        return is_match


def _readings(pattern: str, source: Storage, address: str) -> Iterator[str]:
    """The pattern as it stands, and each other thing that it may mean, relative to SOURCE."""
    tidy = re.sub(r"\s*/\s*", "/", pattern.strip().strip("\"'").strip().replace("\\", "/"))
    parts = [part for part in tidy.split("/") if part not in ("", ".")]
    if not parts:
        raise UsageError(f"The pattern {pattern!r} names nothing: give a name, a path inside SOURCE or a glob.")
    yield names.escape(pattern)
    if "/" not in tidy.rstrip("/"):
        yield parts[0]
        return
    yield "/" + "/".join(parts)
    inside = source.relative(
        tidy if "://" in tidy else os.path.realpath(Path(tidy).expanduser() if tidy[:2] == "~/" else tidy)
    )
    is_absolute = tidy.startswith("/") or bool(_ELSEWHERE.match(tidy))
    is_there = not _ELSEWHERE.match(tidy) and _exists(source, parts)
    others = [] if inside is None or (is_there and not is_absolute) else [inside]
    if not (is_there or (others and is_absolute)):
        own = {_fold(Path(address).name), _fold(Path(source.uri).name)}
        others += ["/".join(parts[at + 1 :]) for at, part in enumerate(parts) if _fold(part) in own][:1]
    is_on_disk = tidy.startswith("/") and len(parts) > 1 and os.path.isdir(f"/{parts[0]}")  # noqa: PTH112 (never raises)
    if not (is_there or others) and (is_on_disk or _ELSEWHERE.match(tidy)):
        raise UsageError(
            f"The pattern {names.without_secrets(pattern)!r} is a path outside {source.uri}: "
            "write it from the top of SOURCE, as in 2019/private."
        )
    yield from (f"/{other or '*'}" for other in others)


def _exists(source: Storage, parts: list[str]) -> bool:
    """Whether SOURCE has the part of a path that comes before any wildcard."""
    plain = "/".join(takewhile(lambda part: not set(part) & set("*?"), parts))
    return bool(plain) and open_storage(source.resolve(plain)).kind() is not None


def _globs(reading: str) -> Iterator[_Glob]:
    text = _fold(reading).rstrip("/")
    is_from_top, text = "/" in text, text.removeprefix("./").removeprefix("/")
    yield _Glob(text, is_from_top)
    yield _Glob(text.replace("**/", ""), is_from_top)  # **/ also stands for no folder


def _fold(text: str) -> str:
    # macOS stores accents apart from their letters, and people type them joined.
    return unicodedata.normalize("NFC", text).casefold()
