"""Where a registry keeps its files: a folder, or an S3 bucket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from sluice.state.container import sync, write_atomically
from sluice.state.errors import StateError

S3_SCHEME = "s3://"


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
        with self._using(), suppress(FileNotFoundError):
            return bytes(self._store.get(name).bytes())
        return None

    def create(self, name: str, data: bytes) -> None:
        with self._using():
            self._store.put(name, data, mode="create", use_multipart=False)

    def replace(self, name: str, data: bytes) -> None:
        with self._using():
            self._store.put(name, data, use_multipart=False)

    def names(self, folder: str) -> list[str]:
        with self._using():
            return [found["path"] for found in self._store.list(folder).collect()]

    def delete(self, name: str) -> None:
        with self._using(), suppress(FileNotFoundError):
            self._store.delete(name)

    @contextmanager
    def _using(self) -> Iterator[None]:
        from obstore import exceptions

        try:
            yield
        except (exceptions.BaseError, OSError, ValueError) as error:
            # obstore's own text holds timings, which would make each retry a new warning, and
            # the server's reply, which may hold a key's id.
            faults = {
                exceptions.PermissionDeniedError: "access is denied",
                exceptions.UnauthenticatedError: "the keys are refused",
                exceptions.AlreadyExistsError: "another learner is publishing here",
                FileNotFoundError: "there is no such bucket",
            }
            raise StateError(
                f"{self._address}: {faults.get(type(error), 'cannot be reached')}; check the "
                "bucket, AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            ) from error
