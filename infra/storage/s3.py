import errno
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal

from aiohttp import ClientError
from botocore.exceptions import BotoCoreError
from s3fs import S3FileSystem

from agefm.infra.storage.base import Listed, Storage, Unreachable
from agefm.infra.storage.lease import lease
from agefm_core.errors import UsageError


class S3Storage(Storage):
    """Credentials and the endpoint come from the usual AWS settings of the process that makes the call."""

    def __init__(self, address: str) -> None:
        self._root = address.rstrip("/")
        self._bucket, _, key = self._root.partition("/")
        if not self._bucket or "@" in self._bucket:
            raise UsageError("An S3 address is s3://bucket/prefix, and keys belong in the AWS settings, not in it.")
        self._prefix = key and key + "/"
        self.uri = f"s3://{self._root}"

    @contextmanager
    def _s3(self, name: str = "") -> Iterator[S3FileSystem]:
        """Sorts errors into those of one object and those of the service."""
        try:
            # The listing cache never expires, so it would hide what other processes write.
            yield S3FileSystem(use_listings_cache=False, config_kwargs={"retries": {"mode": "standard"}})
        except FileNotFoundError as error:
            raise FileNotFoundError(errno.ENOENT, "no such bucket or key", self.resolve(name)) from error
        except FileExistsError as error:
            raise FileExistsError(errno.EEXIST, "the key exists", self.resolve(name)) from error
        except PermissionError as error:
            raise PermissionError(errno.EACCES, f"S3 denied access ({error})", self.resolve(name)) from error
        except (OSError, BotoCoreError, ClientError) as error:
            raise Unreachable(errno.EIO, f"S3 failed ({error})", self.resolve(name)) from error

    def kind(self) -> Literal["file", "folder"] | None:
        with self._s3() as s3:
            if s3.call_s3("list_objects_v2", Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1).get("Contents"):
                return "folder"
        if not self._prefix:
            return "folder"
        return "file" if S3Storage(self._bucket).exists(self._prefix[:-1]) else None

    def walk(self, folder: str = "", prune: Callable[[str], bool] = lambda name: False) -> Iterator[Listed]:
        # Page by page, because s3fs's own listings hold every key in memory.
        request = {"Bucket": self._bucket, "Prefix": self._prefix + folder}
        while True:
            with self._s3(folder) as s3:
                page = s3.call_s3("list_objects_v2", **request)
            for item in page.get("Contents", []):
                name = item["Key"].removeprefix(self._prefix)
                is_folder_marker = item["Key"].endswith("/") and not item["Size"]
                if not is_folder_marker and not prune(name[: name.rfind("/") + 1]):
                    yield _listed(name, item["Size"], item)
            if not page.get("IsTruncated"):
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def stat(self, name: str) -> Listed:
        with self._s3(name) as s3:
            head = s3.call_s3("head_object", Bucket=self._bucket, Key=self._prefix + name)
        return _listed(name, head["ContentLength"], head)

    def read(self, name: str, limit: int | None = None) -> bytes:
        with self._s3(name) as s3:
            return s3.cat_file(f"{self._root}/{name}", end=limit)

    def write(self, name: str, data: bytes, replace: bool = True) -> None:
        # One call with all the bytes: a file object that is closed by an error publishes the part it has.
        with self._s3(name) as s3:
            s3.pipe_file(f"{self._root}/{name}", data, mode="overwrite" if replace else "create")

    def delete(self, name: str) -> None:
        with self._s3(name) as s3:
            s3.call_s3("delete_object", Bucket=self._bucket, Key=self._prefix + name)

    def move(self, name: str, new_name: str) -> None:
        with self._s3(name) as s3:
            s3.cp_file(f"{self._root}/{name}", f"{self._root}/{new_name}")
        self.delete(name)

    def lock(self) -> AbstractContextManager[Callable[[], None]]:
        return lease(self)


def _listed(name: str, size: int, reply: dict[str, Any]) -> Listed:
    return Listed(name, size, reply["ETag"].strip('"'))
