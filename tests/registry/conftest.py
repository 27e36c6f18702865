"""A registry in a folder, and one in a real S3 server (SeaweedFS) on loopback."""

import os
import secrets
import shutil
import subprocess
import urllib.request
from contextlib import suppress

import pytest

from benchmarks.broker import HOST, free_ports, wait_for_port
from sluice.state.registry import Registry
from tests.support import wait_until


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("the S3 server needs SeaweedFS's weed on PATH")
    folder = tmp_path_factory.mktemp("s3")
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.{port}" for part in parts for port in ("port", "port.grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", "server", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}", "-s3"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-s3.port.iceberg=0"]
    command += ["-master.peers=none"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://{HOST}:{ports['s3.port']}"

    def make_bucket():
        with suppress(OSError):
            request = urllib.request.Request(f"{endpoint}/models", method="PUT")
            urllib.request.urlopen(request, timeout=5).close()
            return True

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=_without_aws(), stdout=log, stderr=log) as server,
    ):
        try:
            assert wait_for_port(ports["s3.port"], server), (folder / "log").read_text()
            wait_until(make_bucket)
            yield endpoint
        finally:
            server.kill()


@pytest.fixture
def use_s3(monkeypatch):
    """With an endpoint and keys of our own, the client looks nowhere else."""

    def use(endpoint):
        for name in os.environ.keys() - _without_aws().keys():
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")

    return use


@pytest.fixture(params=["folder", "bucket"])
def registry(request, tmp_path, use_s3):
    if request.param == "folder":
        return Registry(str(tmp_path / "registry"))
    use_s3(request.getfixturevalue("s3_endpoint"))
    return Registry(f"s3://models/{secrets.token_hex(4)}/registry")


def _without_aws():
    return {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
