"""File names as the manifest spells them."""

import re

_CODE = r"x(5c|[89a-f][0-9a-f])"
_LITTER = (".ds_store", "thumbs.db", "desktop.ini")


def escape(name: str) -> str:
    r"""Parquet holds only UTF-8, so any other byte becomes \xNN. Two names never get the same spelling."""
    if name.isascii() and "\\" not in name:
        return name
    name = re.sub(rf"\\(?={_CODE})", r"\\x5c", name)
    return re.sub("[\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) - 0xDC00:02x}", name)


def unescape(path: str) -> str:
    return re.sub(rf"\\{_CODE}", lambda code: "\\" if code[1] == "5c" else chr(0xDC00 + int(code[1], 16)), path)


def is_safe(path: str) -> bool:
    """False for S3 keys that would name another place once they are joined to a folder."""
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))


def without_secrets(text: str) -> str:
    """For a message: addresses lose their user and password, and their query."""
    return re.sub(r"(://[^\s?]*)\?[^\s\"'`]*", r"\1", re.sub(r"(?<=://)\S*@", "", text))


def is_litter(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return name in _LITTER or name.startswith("._")
