"""Objects in S3, or in a store that speaks its protocol."""

import base64
import contextlib
import errno
import hashlib
import io
import logging
import mimetypes
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import IO, Any, TypeVar

import botocore.exceptions
import botocore.session
import s3fs
import tenacity
from fsspec.spec import AbstractBufferedFile

from stylegrid_manifests.storage.store import File, Skip, Store, Unavailable, is_skipped

Result = TypeVar("Result")
Request = Callable[[Any], Result]  # takes the file system that sends it

OUTAGE_SECONDS = 600
# Before the store has ever answered, silence more likely means a wrong address than an outage.
FIRST_CONTACT_TRIES = 3
PASSING_CODES = {"RequestTimeout", "OperationAborted", "ConditionalRequestConflict", "BadDigest"}
PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
LISTINGS_AT_ONCE = 16
MAX_KEY_BYTES = 1024
PART_BYTES, MAX_PARTS, UPLOAD_TRIES = 32 * 2**20, 10_000, 5
log = logging.getLogger("stylegrid")


class Conflict(OSError):
    """A conditional write found the object otherwise than it expected."""


class UploadVoided(OSError):
    """Another writer touched the key, so these parts can never be completed."""


def filesystem(bucket: str, anonymous: bool = False) -> Any:
    settings = {
        "connect_timeout": 3,
        "read_timeout": 30,
        "retries": {"total_max_attempts": 1},  # `S3Store` does the retrying
        "max_pool_connections": 64,  # the default of 10 would queue a GPU's writers
        "request_checksum_calculation": "when_required",  # each PUT has its MD5
    }
    own, name = {}, f"stylegrid-{bucket}"
    if profile := botocore.session.Session().full_config["profiles"].get(name):
        # botocore would let AWS_ENDPOINT_URL win over the profile's endpoint.
        settings["ignore_configured_endpoint_urls"] = True
        own = {"profile": name, "endpoint_url": profile.get("endpoint_url")}
    made = s3fs.S3FileSystem(
        anon=anonymous,
        use_listings_cache=False,
        skip_instance_cache=not anonymous,  # only a new client looks for credentials again
        max_concurrency=1,  # with more, each read would first ask for the object's size
        config_kwargs=settings,
        **own,
    )
    made.retries = 1
    return made


class S3Store(Store):
    """One bucket. Every request is repeated through an outage, and fails at once otherwise."""

    def __init__(self, bucket: str) -> None:
        super().__init__(filesystem(bucket))
        self.bucket, self._anonymous = bucket, filesystem(bucket, anonymous=True)

    def _with_retries(self, uri: str, request: Request[Result]) -> Result:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unavailable),
            stop=tenacity.stop_after_delay(OUTAGE_SECONDS)
            if self.has_answered
            else tenacity.stop_after_attempt(FIRST_CONTACT_TRIES),
            wait=tenacity.wait_exponential(0.25, 8),
            before_sleep=_warn_of_waiting,
            reraise=True,
        )(self._once, uri, request)

    def _once(self, uri: str, request: Request[Result]) -> Result:
        try:
            result = self._signed_if_possible(request)
        except Exception as error:
            raise _classified(uri, error) from error
        Store.has_answered = True
        return result

    def _signed_if_possible(self, request: Request[Result]) -> Result:
        """A public bucket needs no credentials. Whenever it refuses, they are looked for again."""
        with contextlib.suppress(botocore.exceptions.NoCredentialsError):
            return request(self.filesystem)
        try:
            return request(self._anonymous)
        except PermissionError:
            self.filesystem = filesystem(self.bucket)
            return request(self.filesystem)

    def _call(self, uri: str, operation: str, **parameters: Any) -> dict[str, Any]:
        return self._with_retries(
            uri, lambda s3: s3.call_s3(operation, Bucket=self.bucket, **parameters)
        )

    def read(self, uri: str, start: int | None = None, end: int | None = None) -> bytes:
        return self._with_retries(uri, lambda s3: s3.cat_file(uri, start=start, end=end))

    def open(self, uri: str) -> IO[bytes]:
        if not (file := self.find(uri)):
            raise FileNotFoundError(errno.ENOENT, "the file is not there", uri)
        return _File(self, file)

    def find(self, uri: str) -> File | None:
        try:
            head = self._call(uri, "head_object", Key=_key(uri)) if _key(uri) else None
        except FileNotFoundError:
            return None
        return File(uri, head["ContentLength"], head["ETag"].strip('"')) if head else None

    def walk(self, folder: str, skip: Skip = None) -> Iterator[File]:
        """A missing bucket raises FileNotFoundError."""
        prefix = _key(f"{folder}/")
        for item in self._objects(folder, prefix):
            name = item["Key"].removeprefix(prefix)
            if name and not name.endswith("/") and not is_skipped(name, skip):
                yield File(f"{folder}/{name}", item["Size"], item["ETag"].strip('"'))

    def _objects(self, folder: str, prefix: str) -> Iterator[dict[str, Any]]:
        """A listing of more than one page goes on by subfolder, several at once."""
        first = next(self._pages(folder, Prefix=prefix))
        yield from first.get("Contents", ())
        if not first["IsTruncated"]:
            return

        def listed(subfolder: str) -> list[dict[str, Any]]:
            pages = self._pages(folder, Prefix=subfolder)
            return [item for page in pages for item in page.get("Contents", ())]

        # Stores order keys in different ways, so those of the first page are told by name.
        known = {item["Key"] for item in first["Contents"]}
        with ThreadPoolExecutor(LISTINGS_AT_ONCE) as threads:
            for page in self._pages(folder, Prefix=prefix, Delimiter="/"):
                subfolders = [entry["Prefix"] for entry in page.get("CommonPrefixes", ())]
                for items in chain([page.get("Contents", ())], threads.map(listed, subfolders)):
                    yield from (item for item in items if item["Key"] not in known)

    def _pages(self, folder: str, **request: str) -> Iterator[dict[str, Any]]:
        while True:
            yield (page := self._call(folder, "list_objects_v2", **request))
            if not page["IsTruncated"]:
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def upload(self, uri: str, file: IO[bytes], staging: str) -> bool:
        if (size := file.seek(0, io.SEEK_END)) > PART_BYTES:
            return self._upload_parts(uri, file, max(PART_BYTES, size // MAX_PARTS + 1))
        file.seek(0)
        try:
            self._put(uri, file.read(), IfNoneMatch="*")
        except Conflict:
            return False
        return True

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(UploadVoided),
        stop=tenacity.stop_after_attempt(UPLOAD_TRIES),
        reraise=True,
    )
    def _upload_parts(self, uri: str, file: IO[bytes], part_bytes: int) -> bool:
        file.seek(0)
        call, parts = partial(self._call, uri, Key=_key(uri)), list[dict[str, Any]]()
        call = partial(call, UploadId=call("create_multipart_upload")["UploadId"])
        try:
            while data := file.read(part_bytes):
                part = {"PartNumber": len(parts) + 1}
                sent = call("upload_part", Body=data, ContentMD5=_md5(data), **part)
                parts.append(part | {"ETag": sent["ETag"]})
            call("complete_multipart_upload", MultipartUpload={"Parts": parts}, IfNoneMatch="*")
        except OSError as error:
            with contextlib.suppress(OSError):
                call("abort_multipart_upload")
            # After a lost reply, the second try finds the upload gone and the object there.
            if isinstance(error, Conflict) or self.find(uri):
                return False
            raise
        return True

    def replace(self, uri: str, data: bytes) -> None:
        self._put(uri, data)

    def update(self, uri: str, change: Callable[[bytes], bytes]) -> None:
        # The ETag is taken before the bytes, so a write between the two fails the condition.
        while file := self.find(uri):
            try:
                return self._put(uri, change(self.read(uri)), IfMatch=f'"{file.stamp}"')
            except Conflict:
                if self.find(uri) == file:
                    raise

    def _put(self, uri: str, data: bytes, **condition: str) -> None:
        if len(_key(uri).encode()) > MAX_KEY_BYTES:
            raise OSError(errno.ENAMETOOLONG, "the key is over S3's limit of 1,024 bytes", uri)
        # Without the MD5, SeaweedFS keeps an empty object when the sender dies before the body.
        kind = mimetypes.guess_type(f"file.{uri.rpartition('.')[2]}")[0]
        fields = {"ContentMD5": _md5(data), "ContentType": kind or "application/octet-stream"}
        self._call(uri, "put_object", Key=_key(uri), Body=data, **fields, **condition)

    def remove(self, uri: str) -> None:
        self._call(uri, "delete_object", Key=_key(uri))


class _File(AbstractBufferedFile):
    """s3fs's own file object would not repeat a failed read."""

    def __init__(self, store: S3Store, file: File) -> None:
        self._fetch_range = partial(store.read, file.uri)
        super().__init__(store.filesystem, file.uri, block_size=2**18, size=file.size)


def _md5(data: bytes) -> str:
    return base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()


def _key(uri: str) -> str:
    return uri.removeprefix("s3://").partition("/")[2]


def _classified(uri: str, error: Exception) -> OSError:
    """Only `Unavailable` is worth another try."""
    cause = error.__cause__ or error
    response = getattr(cause, "response", None)
    if not isinstance(response, dict):
        if "Credential" in type(error).__name__ or "Token" in type(error).__name__:
            return PermissionError(errno.EACCES, str(error), uri)
        settings = (botocore.exceptions.ParamValidationError, botocore.exceptions.ProfileNotFound)
        if isinstance(error, (ValueError, *settings)):
            return OSError(errno.EINVAL, str(error), uri)
        return Unavailable(f"{uri}: {error}")
    code, status = response["Error"].get("Code"), response["ResponseMetadata"]["HTTPStatusCode"]
    problem = f"S3 answered {code}: {response['Error'].get('Message') or status}"
    if status == 409 and getattr(cause, "operation_name", "") == "CompleteMultipartUpload":
        return UploadVoided(errno.EBUSY, problem, uri)
    if code in PASSING_CODES or status in PASSING_STATUSES:
        return Unavailable(f"{uri}: {error}")
    if status == 412:
        return Conflict(errno.EEXIST, problem, uri)
    if status == 404:
        return FileNotFoundError(errno.ENOENT, problem, uri)
    if status in (401, 403) or "Token" in str(code):
        return PermissionError(errno.EACCES, problem, uri)
    return OSError(errno.ENAMETOOLONG if code == "KeyTooLongError" else errno.EINVAL, problem, uri)


def _warn_of_waiting(state: tenacity.RetryCallState) -> None:
    if state.attempt_number == FIRST_CONTACT_TRIES and state.outcome:
        log.warning("Waiting for the store to answer. %s", state.outcome.exception())
