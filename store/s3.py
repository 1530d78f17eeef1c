"""All use of boto3: requests to a bucket, and their failures in the user's terms.

Credentials, region and endpoint come from the usual AWS settings of the process that asks, so they
never travel with a job or into a record.
"""

import errno
import os
import random
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import file_digest, md5
from io import BytesIO
from mimetypes import guess_type
from threading import Lock
from typing import IO, Any, TypeVar
from urllib.parse import urlsplit

from anlle.lle_ops.errors import AnlleError, InputError

T = TypeVar("T")

# Requests that wait side by side.
CONNECTIONS = 32
_FIRST_ANSWER_SECONDS, _ANSWER_SECONDS, _ATTEMPTS = 3, 20, 6
_DELETED_AT_ONCE = 1000
_WRONG_CREDENTIALS = {
    *("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"),
    *("AuthorizationHeaderMalformed", "InvalidTokenId", "TokenRefreshRequired"),
}
_ONE_AT_A_TIME = Lock()


class BucketError(AnlleError):
    """A request that failed. It is no `OSError` or `ValueError`, which could pass for damage."""


class RefusedError(BucketError):
    """A request that would fail again, until a setting or a permission changes."""


class DeniedError(RefusedError):
    """A request that the policy does not allow."""


class ArchivedError(RefusedError):
    """An object that lies in cold storage, and cannot be read until it is restored."""


class _CredentialsError(RefusedError):
    """A request that the server might take with other credentials, or with any."""


class _AnonymousError(_CredentialsError, DeniedError):
    """A request without credentials for something that is not public."""


class _ConflictError(BucketError):
    """A write that met another one to the same key. Neither need have won."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An object as a listing describes it. `written` is in seconds, by the server's clock."""

    size: int
    etag: str
    written: float


@contextmanager
def refusal_as_input_error() -> Iterator[None]:
    """Report a refusal as bad input. It suits the first request to an address from the user."""
    try:
        yield
    except RefusedError as error:
        raise InputError(str(error)) from None


def get(bucket: str, key: str, etag: str | None = None) -> bytes:
    """An object's bytes. Raises `FileNotFoundError` if it is gone, or has another `etag`."""
    condition = {"IfMatch": f'"{etag}"'} if etag else {}

    def read(client: Any) -> bytes:
        from botocore.exceptions import BotoCoreError

        tries = 0
        while True:
            body = client.get_object(Bucket=bucket, Key=key, **condition)["Body"]
            try:
                return bytes(body.read())
            except BotoCoreError:  # boto3 repeats a request only until its answer begins.
                if (tries := tries + 1) == _ATTEMPTS:
                    raise

    try:
        return _ask(bucket, key, "read", read)
    except DeniedError:
        # Amazon says the same of a missing object, to those who may not list the whole bucket.
        with suppress(DeniedError):
            if key not in listing(bucket, key, first_only=True):
                raise _missing(bucket, key) from None
        raise


def download(bucket: str, key: str, file: IO[bytes]) -> None:
    _ask(bucket, key, "read", lambda client: client.download_fileobj(bucket, key, file))


def put(bucket: str, key: str, content: bytes | IO[bytes], *, only_new: bool = False) -> str:
    """Returns the ETag. With `only_new`, raises `FileExistsError` rather than overwrite."""
    options = {"IfNoneMatch": "*"} if only_new else {}
    return str(_put(bucket, key, content, **options)["ETag"]).strip('"')


def gets_versions(bucket: str, key: str) -> bool:
    """Write an empty object, and tell whether the server gave it a version."""
    return "VersionId" in _put(bucket, key, b"")


def delete(bucket: str, keys: Sequence[str]) -> None:
    _delete(bucket, [{"Key": key} for key in keys])


def purge_versions(bucket: str, prefix: str) -> None:
    """Delete every version with this prefix that is not an object's present content."""

    def pages(client: Any) -> list[dict[str, Any]]:
        paginator = client.get_paginator("list_object_versions")
        return list(paginator.paginate(Bucket=bucket, Prefix=prefix))

    found = _ask(bucket, prefix, "list", pages)
    earlier = [each for page in found for each in page.get("Versions", ()) if not each["IsLatest"]]
    markers = [each for page in found for each in page.get("DeleteMarkers", ())]
    # The markers go last: without its marker, a deleted object would be back.
    for versions in (earlier, markers):
        _delete(bucket, [{"Key": each["Key"], "VersionId": each["VersionId"]} for each in versions])


def listing(
    bucket: str, prefix: str, *, deep: bool = True, first_only: bool = False
) -> dict[str, Entry | None]:
    """All keys with this prefix, or an error: never a part. Unless `deep`, a folder has None."""
    options: dict[str, Any] = {} if deep else {"Delimiter": "/"}
    options |= {"MaxKeys": 1} if first_only else {}
    found: dict[str, Entry | None] = {}
    while True:
        page = _call("list_objects_v2", bucket, prefix, "list", Prefix=prefix, **options)
        for each in page.get("Contents", ()):
            written = each["LastModified"].timestamp()
            found[each["Key"]] = Entry(each["Size"], each["ETag"].strip('"'), written)
        found |= {each["Prefix"].removesuffix("/"): None for each in page.get("CommonPrefixes", ())}
        if page.get("IsTruncated") is False or (first_only and found):
            return found
        if not (token := page.get("NextContinuationToken")):
            raise BucketError(f"The listing of s3://{bucket}/{prefix} broke off. Try again.")
        options["ContinuationToken"] = token


def _put(bucket: str, key: str, content: bytes | IO[bytes], **options: str) -> Any:
    body: Any = BytesIO(content) if isinstance(content, bytes) else content
    options["ContentType"] = guess_type(key)[0] or "application/octet-stream"
    options["ContentMD5"] = _content_md5(body)

    def write(client: Any) -> Any:
        body.seek(0)
        return client.put_object(Bucket=bucket, Key=key, Body=body, **options)

    for attempt in range(1, _ATTEMPTS):
        with suppress(_ConflictError):
            return _ask(bucket, key, "write", write)
        time.sleep(random.uniform(0, 0.05 * 2**attempt))
    return _ask(bucket, key, "write", write)


def _delete(bucket: str, objects: Sequence[dict[str, str]]) -> None:
    for start in range(0, len(objects), _DELETED_AT_ONCE):
        batch = {"Objects": objects[start : start + _DELETED_AT_ONCE], "Quiet": True}
        answer = _call("delete_objects", bucket, objects[start]["Key"], "delete", Delete=batch)
        for failure in answer.get("Errors", ()):
            raise _explained(failure["Code"], None, bucket, failure["Key"], "delete")


def _content_md5(content: Any) -> str:
    """The one checksum that every S3 server knows."""
    return b64encode(file_digest(content, lambda: md5(usedforsecurity=False)).digest()).decode()


def _add_content_md5(request: Any, **_: object) -> None:
    if "Content-MD5" not in request.headers:
        request.headers["Content-MD5"] = _content_md5(BytesIO(request.body))


def _call(operation: str, bucket: str, key: str, verb: str, **options: object) -> Any:
    return _ask(bucket, key, verb, lambda s3: getattr(s3, operation)(Bucket=bucket, **options))


def _ask(bucket: str, key: str, verb: str, request: Callable[[Any], T]) -> T:
    """If the credentials are refused, they are read again, since they may have been renewed."""
    settings = tuple(each for each in os.environ.items() if each[0].startswith("AWS_"))
    connection = _connection(bucket, settings, os.getpid())
    with suppress(_CredentialsError), _translated(connection, key, verb):
        return request(connection.client())
    with _translated(connection, key, verb):
        return request(connection.client(renewed=True))


@contextmanager
def _translated(connection: "_Connection", key: str, verb: str) -> Iterator[None]:
    bucket = connection.bucket
    try:
        from botocore import exceptions, parsers
    except ImportError:
        raise InputError(
            "An s3:// address needs boto3. Install anlle with its `cloud` extra, or add it: "
            "pip install boto3"
        ) from None
    try:
        yield
    except exceptions.ClientError as error:
        status = error.response["ResponseMetadata"].get("HTTPStatusCode")
        explained = _explained(error.response["Error"].get("Code", ""), status, bucket, key, verb)
        if isinstance(explained, DeniedError) and connection.is_anonymous:
            explained = _AnonymousError(
                f"No AWS credentials were found, and the public may not {verb} "
                f"s3://{bucket}/{key}. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY."
            )
        cause = OSError(errno.EIO, "A fault of the server") if status >= 500 else None
        raise explained from cause
    except (
        exceptions.ConnectionError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
        exceptions.FlexibleChecksumError,
        parsers.ResponseParserError,
    ) as error:
        url = urlsplit(getattr(error, "kwargs", {}).get("endpoint_url") or "")
        where = f" at {url.netloc.rpartition('@')[2]}" if url.netloc else ""
        raise BucketError(
            f"Cannot reach s3://{bucket}: the endpoint{where} does not answer, or breaks off "
            f"({type(error).__name__}). Check the network and AWS_ENDPOINT_URL. Finished work is "
            "kept."
        ) from TimeoutError()
    except exceptions.BotoCoreError as error:
        raise RefusedError(
            f"Cannot {verb} s3://{bucket}/{key}: {error}. Check the AWS settings of this machine, "
            "such as AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None


def _explained(code: str, status: int | None, bucket: str, key: str, verb: str) -> Exception:
    """The error to raise for a server's code. Its message is left out: it may quote a secret."""
    address = f"s3://{bucket}/{key}"
    if code == "PreconditionFailed" and verb == "write":
        return FileExistsError(errno.EEXIST, "It exists", address)
    if status == 409 and verb == "write":
        return _ConflictError(f"Cannot write {address}: others keep writing it ({code}).")
    if code in ("NoSuchKey", "404", "PreconditionFailed"):
        return _missing(bucket, key)
    if code == "InvalidObjectState":
        return ArchivedError(f"{address} is archived. Restore it, and try again.")
    if code == "NoSuchBucket":
        return RefusedError(f"There is no bucket {bucket!r}. Check its name and AWS_ENDPOINT_URL.")
    if code in _WRONG_CREDENTIALS:
        return _CredentialsError(
            f"The AWS credentials were refused for s3://{bucket} ({code}). Check AWS_PROFILE, or "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the region."
        )
    if code == "AccessDenied" or status == 403:
        why = "" if verb in ("read", "list") else " The bucket is read-only for them."
        return DeniedError(f"These AWS credentials may not {verb} {address} ({code}).{why}")
    return BucketError(f"Cannot {verb} {address}: the server says {code}. Finished work is kept.")


def _missing(bucket: str, key: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, "No such object", f"s3://{bucket}/{key}")


@dataclass
class _Connection:
    """The client for a bucket. Without credentials it asks as the public does."""

    bucket: str
    _credentials: object = field(default=None, repr=False)
    _client: Any = None

    @property
    def is_anonymous(self) -> bool:
        return self._credentials is None

    def client(self, *, renewed: bool = False) -> Any:
        import boto3

        with _ONE_AT_A_TIME:
            if self._client is None or renewed:
                found = (session := boto3.Session()).get_credentials()
                credentials = found and found.get_frozen_credentials()
                if self._client is None or credentials != self._credentials:
                    self._client = self._new_client(session, is_signed=bool(credentials))
                    self._credentials = credentials
            return self._client

    def _new_client(self, session: Any, *, is_signed: bool) -> Any:
        """A client that waits and retries.

        One request with a short timeout goes first, so that a wrong endpoint fails within seconds.
        """
        from botocore import UNSIGNED
        from botocore.config import Config
        from botocore.exceptions import ClientError

        def client(seconds: int, attempts: int) -> Any:
            config = Config(
                connect_timeout=seconds,
                read_timeout=seconds,
                retries={"mode": "standard", "total_max_attempts": attempts},
                max_pool_connections=2 * CONNECTIONS,
                signature_version=None if is_signed else UNSIGNED,
                # Not every server knows boto3's own checksums, so requests carry a Content-MD5.
                request_checksum_calculation="when_required",
            )
            try:
                return session.client("s3", config=config)
            except ValueError:
                raise RefusedError(
                    "AWS_ENDPOINT_URL is no URL such as https://host:9000."
                ) from None

        with suppress(ClientError):
            client(_FIRST_ANSWER_SECONDS, 2).head_bucket(Bucket=self.bucket)
        patient = client(_ANSWER_SECONDS, int(os.environ.get("AWS_MAX_ATTEMPTS") or _ATTEMPTS))
        patient.meta.events.register("before-sign.s3.DeleteObjects", _add_content_md5)
        return patient


@lru_cache(maxsize=8)
def _connection(bucket: str, _settings: object, _pid: int) -> _Connection:
    """One for each process and each state of its AWS settings."""
    return _Connection(bucket)
