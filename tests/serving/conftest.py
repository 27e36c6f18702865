"""A registry in a folder, and one in a real S3 server (SeaweedFS) on loopback."""

import json
import os
import secrets
import shutil
import subprocess

import pytest

from benchmarks.broker import HOST, free_ports, wait_for_port
from sluice.state.registry.index import Registry

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "sesame"}
# The server's other users, who have the same secret, and what each may do in the bucket.
POLICIES = {
    "reader": [("Allow", ["s3:GetObject"], "*")],
    "hoarder": [("Allow", ["s3:GetObject", "s3:PutObject", "s3:ListBucket"], "*")],
    "mute": [("Allow", ["s3:*"], "*"), ("Deny", ["s3:PutObject"], "*/registry.json")],
    "blinkered": [("Allow", ["s3:*"], "*"), ("Deny", ["s3:GetObject"], "*/rollback.json")],
}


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
    master = f"-master={HOST}:{ports['master.port']}.{ports['master.port.grpc']}"
    options = {"cwd": folder, "env": _without_aws() | KEYS}  # The server makes them its owner's.
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, **options) as server,
    ):
        try:
            assert wait_for_port(ports["s3.port"], server), (folder / "log").read_text()
            create = "".join(["s3.bucket.create -name models\n", *_add_users(folder)]).encode()
            subprocess.run(
                ["weed", "shell", master], input=create, check=True, timeout=60, **options
            )
            yield f"http://{HOST}:{ports['s3.port']}"
        finally:
            server.kill()


@pytest.fixture
def use_s3(monkeypatch):
    """With an endpoint and keys of our own, the client looks nowhere else."""

    def use(endpoint):
        for name in os.environ.keys() - _without_aws().keys():
            monkeypatch.delenv(name)
        for name, value in (KEYS | {"AWS_ENDPOINT_URL": endpoint}).items():
            monkeypatch.setenv(name, value)

    return use


@pytest.fixture(params=["folder", "bucket"])
def registry(request, tmp_path, use_s3):
    if request.param == "folder":
        return Registry(str(tmp_path / "registry"))
    use_s3(request.getfixturevalue("s3_endpoint"))
    return Registry(f"s3://models/{secrets.token_hex(4)}/registry")


def _add_users(folder):
    for name, rules in POLICIES.items():
        statements = [
            {"Effect": effect, "Action": actions, "Resource": [f"arn:aws:s3:::models{files}"]}
            for effect, actions, files in rules
        ]
        (folder / name).write_text(json.dumps({"Version": "2012-10-17", "Statement": statements}))
        keys = f"-access_key={name} -secret_key={KEYS['AWS_SECRET_ACCESS_KEY']}"
        yield f"s3.policy -put -name={name} -file={folder / name}\n"
        yield f"s3.configure -user={name} {keys} -policies={name} -apply\n"


def _without_aws():
    return {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
