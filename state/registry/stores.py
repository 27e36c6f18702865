"""Where a registry keeps its files: a folder, or an S3 bucket."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from sluice.state.container import sync, write_atomically
from sluice.state.errors import StateError

S3_SCHEME = "s3://"
_REGION = "is in another region; set AWS_REGION to the bucket's"
_KEYS = "the keys are refused; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN"
_EXPIRED = "the session token has expired; renew the keys and AWS_SESSION_TOKEN, and start again"
_NO_BUCKET = "there is no such bucket; check its name and AWS_ENDPOINT_URL, or create it"
_UNREACHABLE = "cannot be reached; check AWS_ENDPOINT_URL, the network, and that keys are set"
# By S3's error code. Its status says too little: 400 and 403 each stand for several of these.
_FAULTS = {
    "NoSuchBucket": _NO_BUCKET,
    "AuthorizationHeaderMalformed": _REGION,
    "IllegalLocationConstraintException": _REGION,
    "InvalidRegion": _REGION,
    "PermanentRedirect": _REGION,
    "ExpiredToken": _EXPIRED,
    "TokenRefreshRequired": _EXPIRED,
    "InvalidAccessKeyId": _KEYS,
    "InvalidToken": _KEYS,
    "SignatureDoesNotMatch": _KEYS,
    "RequestTimeTooSkewed": "refuses this machine's time; set its clock",
}
_CODE = re.compile(r"(?:<Code>|\(code: )(\w+)")  # in a reply, or in obstore's words for a delete


class Denied(StateError):
    """S3 also says this of a file that is absent, unless the user may list the bucket."""


class Store(Protocol):
    """Each method raises StateError if the store cannot be used."""

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def create(self, name: str, data: bytes) -> None:
        """Write a new file, and never over one. It may be seen half written."""

    def replace(self, name: str, data: bytes) -> None:
        """Readers see the old file or the whole new one."""

    def names(self, folder: str) -> list[str]: ...

    def delete(self, name: str) -> None: ...


class FolderStore:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()

    def read(self, name: str) -> bytes | None:
        with self._using(name) as path, suppress(FileNotFoundError):
            return path.read_bytes()
        return None

    def create(self, name: str, data: bytes) -> None:
        with self._using(name) as path:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("xb")
            try:
                with file:
                    file.write(data)
                sync(path)
                sync(path.parent)
            except OSError:
                path.unlink()  # On a full disk, each attempt would leave another piece.
                raise

    def replace(self, name: str, data: bytes) -> None:
        with self._using(name) as path:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, [data])

    def names(self, folder: str) -> list[str]:
        with self._using(folder) as path:
            return [f"{folder}/{each.name}" for each in path.glob("*")]

    def delete(self, name: str) -> None:
        with self._using(name) as path:
            path.unlink(missing_ok=True)

    @contextmanager
    def _using(self, name: str) -> Iterator[Path]:
        try:
            yield self._path / name
        except OSError as error:
            raise StateError(
                f"{self._path / name}: cannot be used ({error.strerror}); "
                "check the path, its permissions and the free space"
            ) from None


class BucketStore:
    """The endpoint, the region and the keys come from the usual AWS_ variables."""

    def __init__(self, address: str) -> None:
        from obstore.store import S3Store

        if "@" in address or "?" in address:  # It may hold a key, so the error does not repeat it.
            raise StateError(
                f"{S3_SCHEME}: write only {S3_SCHEME}bucket/prefix, and put keys in "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        self._address = address.rstrip("/")
        bucket, _, prefix = self._address.removeprefix(S3_SCHEME).partition("/")
        if not bucket:
            raise StateError(f"{address}: names no bucket; write {S3_SCHEME}bucket/prefix")
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
        with self._using():
            self._store = S3Store(
                bucket,
                prefix=prefix or None,
                client_options={"allow_http": endpoint.startswith("http://"), "timeout": "120s"},
                # Publishers and replicas try again by themselves, and say meanwhile what is wrong.
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
            )

    def read(self, name: str) -> bytes | None:
        with self._using("s3:GetObject"), _if_present():
            return bytes(self._store.get(name).bytes())
        return None

    def create(self, name: str, data: bytes) -> None:
        with self._using("s3:PutObject"):
            self._store.put(name, data, mode="create", use_multipart=False)

    def replace(self, name: str, data: bytes) -> None:
        with self._using("s3:PutObject"):
            self._store.put(name, data, use_multipart=False)

    def names(self, folder: str) -> list[str]:
        with self._using("s3:ListBucket"):
            return [found["path"] for found in self._store.list(folder or None).collect()]

    def delete(self, name: str) -> None:
        with self._using("s3:DeleteObject"), _if_present():
            self._store.delete(name)

    @contextmanager
    def _using(self, permission: str = "access") -> Iterator[None]:
        from obstore import exceptions

        try:
            yield
        except (exceptions.BaseError, OSError, ValueError) as error:
            # obstore's own text holds timings, which would make each retry a new warning, and
            # the server's reply, which may hold a key's id.
            code = _code(error)
            if code in _FAULTS:
                fault = _FAULTS[code]
            elif code == "AccessDenied" or isinstance(error, exceptions.PermissionDeniedError):
                fault = f"access is denied; check the address, and grant this user {permission}"
                raise Denied(f"{self._address}: {fault}") from error
            elif isinstance(error, exceptions.AlreadyExistsError):
                fault = "another learner is publishing here; stop one of the two"
            elif isinstance(error, exceptions.UnauthenticatedError):
                fault = _KEYS
            elif isinstance(error, FileNotFoundError):
                fault = _NO_BUCKET
            else:
                fault = f"the server answers {code}; see its manual" if code else _UNREACHABLE
            raise StateError(f"{self._address}: {fault}") from error


def _code(error: Exception) -> str | None:
    if "redirect without LOCATION" in str(error):  # obstore drops the reply's body.
        return "PermanentRedirect"
    found = _CODE.search(str(error))
    return found[1] if found else None


@contextmanager
def _if_present() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        if _code(error) == "NoSuchBucket":
            raise
