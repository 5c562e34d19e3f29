"""Local folders and S3 prefixes behind one small interface."""

import os

from agefm.infra.storage.base import Storage
from agefm.infra.storage.local import LocalStorage
from agefm_core.errors import UsageError


def open_storage(address: str | os.PathLike[str]) -> Storage:
    address = os.fspath(address)
    scheme, separator, rest = address.partition("://")
    if not address:
        raise UsageError("A path is empty: give a folder, or . for this one.")
    if not separator and address.lower().startswith(("s3:/", "s3//")):
        raise UsageError("An S3 address begins with s3://. For a local folder of this name, put ./ before it.")
    if not separator:
        return LocalStorage(address)
    if scheme.lower() != "s3":
        kind = f"{scheme}://" if scheme.isalnum() else "Such"  # anything else before :// could be a secret
        raise UsageError(f"{kind} addresses are not supported: give a local path or s3://bucket/prefix.")
    from agefm.infra.storage.s3 import S3Storage  # botocore is slow to import

    return S3Storage(rest)
