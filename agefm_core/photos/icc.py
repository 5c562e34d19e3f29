"""Rebuild an ICC profile from its colour tags. A profile can also carry private tags, serial numbers and slack."""

import struct

_HEADER = 128
_TABLES = {f"{kind}{intent}".encode() for kind in ("A2B", "B2A", "D2B", "B2D") for intent in range(4)}
_LARGE = _TABLES | {b"rTRC", b"gTRC", b"bTRC", b"kTRC", b"gamt"}
_LARGE_TYPES = {b"curv", b"mft1", b"mft2", b"mAB ", b"mBA ", b"mpet"}
_SMALL = set(b"rXYZ gXYZ bXYZ wtpt bkpt chad chrm cicp lumi meas tech view desc cprt dmnd dmdd vued".split())
_SMALL_BYTES = 400


def colour_space(profile: bytes) -> str:
    return profile[16:20].decode("latin-1").strip()


def rebuild_profile(profile: bytes) -> bytes | None:
    """Copy the known tags into a blank profile, each to its old place, so a plain profile comes out identical."""
    try:
        tags = _known_tags(profile) if profile[36:40] == b"acsp" else {}
    except struct.error:
        return None
    if not tags:
        return None
    end = max(start + size for start, size in tags.values())
    fresh = bytearray(min(end + -end % 4, len(profile)))
    for start, size in tags.values():
        fresh[start : start + size] = profile[start : start + size]
    table = b"".join(struct.pack(">4sII", name, *place) for name, place in tags.items())
    fresh[:100] = struct.pack(">I", len(fresh)) + profile[4:100]
    fresh[_HEADER : _HEADER + 4 + len(table)] = struct.pack(">I", len(tags)) + table
    if fresh != profile:
        fresh[84:100] = bytes(16)  # the checksum, which may be absent but not wrong
    return bytes(fresh)


def adobe_rgb_profile() -> bytes:
    """A version 2 display profile with the primaries, adapted to D50, and the gamma of Adobe RGB (1998)."""
    name = b"Compatible with Adobe RGB (1998)\0"
    tags = {
        b"desc": struct.pack(">4s4xI", b"desc", len(name)) + name + bytes(78),
        b"cprt": b"text\0\0\0\0No copyright\0",
        b"wtpt": _xyz(0.95045, 1, 1.08905),
        b"rXYZ": _xyz(0.60974, 0.31111, 0.01947),
        b"gXYZ": _xyz(0.20528, 0.62567, 0.06087),
        b"bXYZ": _xyz(0.14919, 0.06322, 0.74457),
    } | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), struct.pack(">4s4xIH", b"curv", 1, 563))  # in 256ths
    start, table, body = _HEADER + 4 + 12 * len(tags), struct.pack(">I", len(tags)), b""
    for tag, content in tags.items():
        table += struct.pack(">4sII", tag, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(">I4xI12s3H6x4s28x", start + len(body), 0x02100000, b"mntrRGB XYZ ", 2000, 1, 1, b"acsp")
    return (header + _xyz(0.9642, 1, 0.82491)[8:]).ljust(_HEADER, b"\0") + table + body


def _xyz(*values: float) -> bytes:
    return struct.pack(">4s4x3i", b"XYZ ", *(round(value * 65536) for value in values))


def _known_tags(profile: bytes) -> dict[bytes, tuple[int, int]]:
    table_end = _HEADER + 4 + 12 * struct.unpack_from(">I", profile, _HEADER)[0]
    tags = {}
    for name, start, size in struct.iter_unpack(">4sII", profile[_HEADER + 4 : table_end]):
        if (name in _LARGE or name in _SMALL) and table_end <= start <= len(profile) - size:
            tag = memoryview(profile)[start : start + size]
            used = min(size, _used_bytes(tag))
            if used <= _SMALL_BYTES or (name in _LARGE and bytes(tag[:4]) in _LARGE_TYPES):
                tags[name] = start, used
    return tags


def _used_bytes(tag: memoryview) -> int:
    """A tag may claim more room than its content fills."""
    match bytes(tag[:4]):
        case b"XYZ ":
            return 20
        case b"para":
            return 40
        case b"curv":
            return 12 + 2 * struct.unpack_from(">I", tag, 8)[0]
        case b"mft1":
            inputs, outputs, grid = struct.unpack_from("3B", tag, 8)
            return 48 + 256 * (inputs + outputs) + grid**inputs * outputs
        case b"mft2":
            inputs, outputs, grid, before, after = struct.unpack_from(">3B37x2H", tag, 8)
            return 52 + 2 * (before * inputs + after * outputs + grid**inputs * outputs)
    return len(tag)
