import base64
import errno
import hashlib
import io
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Literal

import aiohttp
from botocore.exceptions import BotoCoreError, ClientError
from fsspec.asyn import sync
from s3fs import S3FileSystem

from agefm.infra.storage.base import Listed, Storage, Unreachable
from agefm.infra.storage.lease import lease
from agefm.infra.storage.names import without_secrets
from agefm.infra.storage.ranges import RangeReader
from agefm_core.errors import UsageError

_ATTEMPTS = 7  # the waits between them double, and add up to about half a minute
_BODY_ATTEMPTS = 3
_CONFLICTS = ("ConditionalRequestConflict", "OperationAborted")  # AWS asks for a retry, which botocore does not make
_CONFLICT_WAITS = (0.1, 0.2, 0.5, 1, 2, 4)
_BROKEN = (OSError, BotoCoreError, aiohttp.ClientError)
_ONE_OBJECT_DENIED = ("AccessDenied", "InvalidObjectState", "403")  # other refusals are about the credentials
_KEYS_IN_ADDRESS = re.compile(r"^[^/]*@|^[^/]*:.*@|[?&](x-amz-|aws_?(access|secret)|(access|secret)[_-]?key|secret=)")


class S3Storage(Storage):
    """Credentials and the endpoint come from the usual AWS settings of the process that makes the call."""

    overlap = 16

    def __init__(self, address: str) -> None:
        self._root = address.rstrip("/")
        self._bucket, _, key = self._root.partition("/")
        # Neither message repeats the address, which may hold a secret.
        if not re.fullmatch(r"[\w.-]+", self._bucket) or _KEYS_IN_ADDRESS.search(address.lower()):
            raise UsageError("An S3 address is s3://bucket/prefix, and keys belong in the AWS settings, not in it.")
        for variable in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            if re.search("[@?]", os.environ.get(variable, "")):
                raise UsageError(f"{variable} is https://host:port, and keys belong in the AWS settings, not in it.")
        self._prefix = key and key + "/"
        self.uri = f"s3://{self._root}"
        self._has_conditions = True  # until the server refuses one

    @contextmanager
    def _s3(self, name: str) -> Iterator[S3FileSystem]:
        # The legacy mode is the one that also retries 429, which is how several other makes of S3 throttle.
        retries = {"mode": "legacy", "total_max_attempts": int(os.environ.get("AWS_MAX_ATTEMPTS") or _ATTEMPTS)}
        try:
            # By default botocore sends a checksum as a trailer, which other makes of S3 refuse.
            config = {"max_pool_connections": 4 * self.overlap, "request_checksum_calculation": "when_required"}
            s3 = S3FileSystem(config_kwargs=config | {"retries": retries})
            s3.retries = 1  # its own loop would multiply botocore's
            yield s3
        except (*_BROKEN, ValueError) as error:
            # Without the chain, since Prefect logs tracebacks and the libraries' messages quote the endpoint.
            raise _sorted(error, self.resolve(name)) from None

    def _call(self, method: str, name: str, **request: Any) -> Any:
        """Not s3fs's methods for paths: they cache listings, cut keys at ?versionId= and send a HEAD before a GET."""
        waits = iter(_CONFLICT_WAITS)
        while True:
            try:
                with self._s3(name) as s3:
                    return s3.call_s3(method, Bucket=self._bucket, Key=self._prefix + name, **request)
            except Unreachable as error:
                if error.errno != errno.EBUSY or (wait := next(waits, None)) is None:
                    raise
                time.sleep(wait)

    def _page(self, folder: str, **request: Any) -> dict[str, Any]:
        with self._s3(folder) as s3:
            return s3.call_s3("list_objects_v2", Bucket=self._bucket, Prefix=self._prefix + folder, **request)

    def kind(self) -> Literal["file", "folder"] | None:
        if self._page("", MaxKeys=1).get("Contents") or not self._prefix:
            return "folder"
        with suppress(PermissionError):  # a policy for prefix/* denies the key of the prefix itself
            if S3Storage(self._bucket).exists(self._prefix[:-1]):
                return "file"
        return None

    def walk(self, folder: str = "", prune: Callable[[str], bool] = lambda name: False) -> Iterator[Listed]:
        with ThreadPoolExecutor(1) as ahead:  # the next page is on its way while this one is used
            page = self._page(folder)
            while True:
                token = page["NextContinuationToken"] if page.get("IsTruncated") else None
                following = ahead.submit(self._page, folder, ContinuationToken=token) if token else None
                for item in page.get("Contents", []):
                    name = item["Key"].removeprefix(self._prefix)
                    is_folder_marker = item["Key"].endswith("/") and not item["Size"]
                    if not is_folder_marker and not prune(name[: name.rfind("/") + 1]):
                        yield _listed(name, item["Size"], item)
                if not following:
                    return
                page = following.result()

    def stat(self, name: str) -> Listed:
        head = self._call("head_object", name)
        return _listed(name, head["ContentLength"], head)

    def read(self, name: str, limit: int | None = None) -> bytes:
        return self._get(name) if limit is None else self._get(name, Range=f"bytes=0-{limit - 1}")

    def open(self, name: str) -> io.BufferedReader:
        file = self.stat(name)

        def fetch(first: int, last: int) -> bytes:
            return self._get(name, Range=f"bytes={first}-{last}", IfMatch=f'"{file.version}"')

        return io.BufferedReader(RangeReader(fetch, file.size), 8 << 20)

    def _get(self, name: str, tries: int = _BODY_ATTEMPTS, **request: str) -> bytes:
        try:
            body = self._call("get_object", name, **request)["Body"]
        except EOFError:
            return b""
        try:
            with self._s3(name) as s3:
                return sync(s3.loop, body.read)
        except Unreachable:  # botocore's retries end where the body begins
            if tries == 1:
                raise
        return self._get(name, tries - 1, **request)

    def write(self, name: str, data: bytes, replace: bool = True) -> None:
        try:
            (self._put if replace else self._create)(name, data)
        except FileExistsError:
            if self.read(name, len(data) + 1) != data:  # or else this very write arrived, and only its reply was lost
                raise

    def _put(self, name: str, data: bytes, **condition: str) -> None:
        # One call with all the bytes: a file object that is closed by an error publishes the part it has.
        digest = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        self._call("put_object", name, Body=data, ContentMD5=digest, **condition)

    def _create(self, name: str, data: bytes) -> None:
        if self._has_conditions:
            try:
                return self._put(name, data, IfNoneMatch="*")
            except Unreachable as error:
                if error.errno != errno.ENOSYS:
                    raise
                self._has_conditions = False
        if self.exists(name):
            raise FileExistsError(errno.EEXIST, "the key exists", self.resolve(name))
        return self._put(name, data)

    def delete(self, name: str) -> None:
        try:
            self._call("delete_object", name)
        except OSError as error:
            # Google's service answers 404 where AWS answers 204.
            if not isinstance(error, FileNotFoundError) and error.errno != errno.ENAMETOOLONG:
                raise

    def move(self, name: str, new_name: str) -> None:
        """A copy and then a deletion. Either can be repeated, and a failure between them leaves both files."""
        if name == new_name:
            self.stat(name)
            return
        try:
            self._call("copy_object", new_name, CopySource={"Bucket": self._bucket, "Key": self._prefix + name})
        except OSError as error:
            if isinstance(error, FileNotFoundError) or error.errno == errno.EIO:
                self.stat(name)  # raises if the source is gone, whichever code the server gave for that
            raise
        self.delete(name)

    def lock(self) -> AbstractContextManager[Callable[[], None]]:
        return lease(self)


def _listed(name: str, size: int, reply: dict[str, Any]) -> Listed:
    return Listed(name, size, reply["ETag"].strip('"'))


def _sorted(error: Exception, address: str) -> Exception:
    """An error of one object, or `Unreachable` for one of the service or the credentials."""
    refusal = error.__cause__ if isinstance(error.__cause__, ClientError) else None
    code = refusal.response["Error"].get("Code") if refusal else None
    action = refusal.operation_name if refusal else None
    text = without_secrets(str(refusal or error))
    if code == "InvalidRange":
        return EOFError()
    if code == "NoSuchBucket":
        return Unreachable(errno.ENOENT, "no such bucket", address)
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, "no such key", address)
    if code == "PreconditionFailed" and action == "PutObject":
        return FileExistsError(errno.EEXIST, "the key exists", address)
    if code == "KeyTooLongError":
        return OSError(errno.ENAMETOOLONG, "the key is too long", address)
    if code in _ONE_OBJECT_DENIED:
        return PermissionError(errno.EACCES, f"S3 denied access to {action} ({error})", address)
    if isinstance(error, ValueError):  # its text can be any piece of a profile's endpoint
        text = "the endpoint or another AWS setting is not valid"
    number = errno.EBUSY if code in _CONFLICTS else errno.ENOSYS if code in ("NotImplemented", "501") else errno.EIO
    return Unreachable(number, f"S3 failed ({text})", address)
