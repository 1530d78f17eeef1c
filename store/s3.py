"""All use of boto3: requests to a bucket, and their failures in the user's terms.

Credentials, region and endpoint come from the usual AWS settings of the process that asks, so they
never travel with a job or into a record.
"""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from mimetypes import guess_type
from threading import Lock
from typing import IO, Any
from urllib.parse import urlsplit

from anlle.lle_ops.errors import AnlleError, InputError

# Requests that wait side by side.
CONNECTIONS = 32
_FIRST_ANSWER_SECONDS, _ANSWER_SECONDS, _ATTEMPTS = 3, 20, 6
_DELETED_AT_ONCE = 1000
_WRONG_CREDENTIALS = {
    *("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"),
    "AuthorizationHeaderMalformed",
}
_ONE_AT_A_TIME = Lock()


class BucketError(AnlleError):
    """A request that failed. It is no `OSError` or `ValueError`, which could pass for damage."""


class RefusedError(BucketError):
    """A request that would fail again, until a setting or a permission changes."""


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
    condition, tries = {"IfMatch": f'"{etag}"'} if etag else {}, 0
    with _asking(bucket, key, "read") as client:
        from botocore.exceptions import BotoCoreError

        while True:
            body = client.get_object(Bucket=bucket, Key=key, **condition)["Body"]
            try:
                return bytes(body.read())
            except BotoCoreError:  # boto3 repeats a request only until its answer begins.
                if (tries := tries + 1) == _ATTEMPTS:
                    raise


def download(bucket: str, key: str, file: IO[bytes]) -> None:
    with _asking(bucket, key, "read") as client:
        client.download_fileobj(bucket, key, file)


def put(bucket: str, key: str, content: bytes | IO[bytes], *, only_new: bool = False) -> str:
    """Returns the ETag. With `only_new`, raises `FileExistsError` rather than overwrite."""
    options = {"IfNoneMatch": "*"} if only_new else {}
    options["ContentType"] = guess_type(key)[0] or "application/octet-stream"
    with _asking(bucket, key, "write") as client:
        written = client.put_object(Bucket=bucket, Key=key, Body=content, **options)
    return str(written["ETag"]).strip('"')


def delete(bucket: str, keys: Sequence[str]) -> None:
    for start in range(0, len(keys), _DELETED_AT_ONCE):
        objects = [{"Key": key} for key in keys[start : start + _DELETED_AT_ONCE]]
        with _asking(bucket, keys[start], "delete") as client:
            answer = client.delete_objects(
                Bucket=bucket, Delete={"Objects": objects, "Quiet": True}
            )
        for failure in answer.get("Errors", ()):
            raise _explained(failure["Code"], None, bucket, failure["Key"], "delete")


def listing(
    bucket: str, prefix: str, *, deep: bool = True, first_only: bool = False
) -> dict[str, Entry | None]:
    """All keys with this prefix, or an error: never a part. Unless `deep`, a folder has None."""
    options: dict[str, Any] = {} if deep else {"Delimiter": "/"}
    options |= {"MaxKeys": 1} if first_only else {}
    found: dict[str, Entry | None] = {}
    while True:
        with _asking(bucket, prefix, "list") as client:
            page = client.list_objects_v2(Bucket=bucket, Prefix=prefix, **options)
        for each in page.get("Contents", ()):
            written = each["LastModified"].timestamp()
            found[each["Key"]] = Entry(each["Size"], each["ETag"].strip('"'), written)
        found |= {each["Prefix"].removesuffix("/"): None for each in page.get("CommonPrefixes", ())}
        if page.get("IsTruncated") is False or (first_only and found):
            return found
        if not (token := page.get("NextContinuationToken")):
            raise BucketError(f"The listing of s3://{bucket}/{prefix} broke off. Try again.")
        options["ContinuationToken"] = token


@contextmanager
def _asking(bucket: str, key: str, verb: str) -> Iterator[Any]:
    try:
        from botocore import exceptions, parsers
    except ImportError:
        raise InputError(
            "An s3:// address needs boto3. Install anlle with its `cloud` extra, or add it: "
            "pip install boto3"
        ) from None
    settings = tuple(each for each in os.environ.items() if each[0].startswith("AWS_"))
    try:
        with _ONE_AT_A_TIME:
            client = _client(bucket, settings, os.getpid())
        yield client
    except exceptions.ClientError as error:
        status = error.response["ResponseMetadata"].get("HTTPStatusCode")
        raise _explained(error.response["Error"].get("Code", ""), status, bucket, key, verb) from (
            OSError(errno.EIO, "A fault of the server") if status >= 500 else None
        )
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
    if code in ("PreconditionFailed", "ConditionalRequestConflict") and verb == "write":
        return FileExistsError(errno.EEXIST, "It exists", address)
    if code in ("NoSuchKey", "404", "PreconditionFailed"):
        return FileNotFoundError(errno.ENOENT, "No such object", address)
    if code == "NoSuchBucket":
        return RefusedError(f"There is no bucket {bucket!r}. Check its name and AWS_ENDPOINT_URL.")
    if code in _WRONG_CREDENTIALS:
        return RefusedError(
            f"The AWS credentials were refused for s3://{bucket} ({code}). Check AWS_PROFILE, or "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the region."
        )
    if code == "AccessDenied" or status == 403:
        why = "" if verb in ("read", "list") else " The bucket is read-only for them."
        return RefusedError(f"These AWS credentials may not {verb} {address} ({code}).{why}")
    return BucketError(f"Cannot {verb} {address}: the server says {code}. Finished work is kept.")


@lru_cache(maxsize=8)
def _client(bucket: str, _settings: object, _pid: int) -> Any:
    """A client that waits and retries, for this process and these AWS settings.

    One request with a short timeout goes first, so that a wrong endpoint fails within seconds.
    """
    import boto3
    from botocore.config import Config
    from botocore.exceptions import ClientError

    session = boto3.Session()

    def client(seconds: int, attempts: int) -> Any:
        config = Config(
            connect_timeout=seconds,
            read_timeout=seconds,
            retries={"mode": "standard", "total_max_attempts": attempts},
            max_pool_connections=2 * CONNECTIONS,
        )
        try:
            return session.client("s3", config=config)
        except ValueError:
            raise RefusedError("AWS_ENDPOINT_URL is no URL such as https://host:9000.") from None

    with suppress(ClientError):
        client(_FIRST_ANSWER_SECONDS, 2).head_bucket(Bucket=bucket)
    return client(_ANSWER_SECONDS, int(os.environ.get("AWS_MAX_ATTEMPTS") or _ATTEMPTS))
