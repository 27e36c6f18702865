"""A real Apache Kafka on loopback: KRaft nodes, for `make kafka`, the tests and the benchmarks.

It needs Java 17 and Maven, and only Python's standard library.
"""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"
_POM = Path(__file__).with_name("pom.xml")
_CLASSPATH = _POM.parents[2] / "build" / "kafka.classpath"
_CLUSTER_ID = "c2x1aWNlLWxvY2FsLWthZg"
_JAVA = (
    "java",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # The optimising compiler would take a core from Sluice.
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
)
_STARTING_SECONDS = 120


def missing_tools() -> str | None:
    """Why no broker can run here, if none can."""
    tools = [name for name in ("java", "mvn") if not shutil.which(name)]
    return f"Apache Kafka needs {' and '.join(tools)} on PATH" if tools else None


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def wait_for_port(port: int, process: subprocess.Popen[bytes]) -> bool:
    """False if the process ends first, or takes far too long."""
    deadline = time.monotonic() + _STARTING_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return True
        time.sleep(0.05)
    return False


class Broker:
    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        *,
        listeners: Mapping[str, str] = {},
        settings: Mapping[str, object] = {},
        joining: "Broker | None" = None,
    ) -> None:
        """`listeners` are more names to listen on, each with its security protocol.

        A node is its own controller, unless it is `joining` one, with a node.id of its own.
        """
        protocols = {"CONTROLLER": "PLAINTEXT", "PLAINTEXT": "PLAINTEXT", **listeners}
        self.ports = dict(zip(protocols, free_ports(len(protocols)), strict=True))
        self.ports["PLAINTEXT"] = port or self.ports["PLAINTEXT"]
        self.address = f"{HOST}:{self.ports['PLAINTEXT']}"
        self.folder = folder.absolute()
        self._process: subprocess.Popen[bytes] | None = None
        addresses = [f"{name}://{HOST}:{port}" for name, port in self.ports.items()]
        self._settings = {
            "process.roles": "broker" if joining else "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{HOST}:{(joining or self).ports['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(addresses[1:] if joining else addresses),
            "advertised.listeners": ",".join(addresses[1:]),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "log.dirs": self.folder / "data",
            "num.partitions": 4,  # so that there is something for replicas to share
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,  # A restart after a kill waits this out.
            "log.cleaner.dedupe.buffer.size": 2**21,  # The default is a quarter of this heap.
            **settings,
        }

    def prepare(self) -> list[str]:
        """Write the settings and format the folder if it is new. Gives the command to run."""
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = self.folder / "server.properties"
        settings.write_text("".join(f"{key}={value}\n" for key, value in self._settings.items()))
        java = [*_JAVA, "-cp", _classpath()]
        if not (self.folder / "data" / "meta.properties").exists():
            tool = ["kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", str(settings)]
            _run([*java, *tool])
        return [*java, "kafka.Kafka", str(settings)]

    def start(self) -> None:
        log = self.folder / "broker.log"
        command = self.prepare()
        with log.open("ab") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        if not wait_for_port(self.ports["PLAINTEXT"], self._process):
            self.kill()
            raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-4000:]}")

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()


@contextmanager
def three_brokers(folder: Path) -> Iterator[dict[int, Broker]]:
    """One cluster, by node id. Node 1 is also its controller, so nodes 2 and 3 may both fail."""
    shared = {"default.replication.factor": 3, "offsets.topic.replication.factor": 3}
    first = Broker(folder / "1", settings=shared)
    nodes = {1: first} | {
        id: Broker(folder / str(id), settings={**shared, "node.id": id}, joining=first)
        for id in (2, 3)
    }
    _classpath()  # once, and not on three threads
    with ExitStack() as running:
        for node in nodes.values():
            running.callback(node.kill)
        with ThreadPoolExecutor(len(nodes)) as pool:
            list(pool.map(Broker.start, nodes.values()))
        yield nodes


@cache
def _classpath() -> str:
    if _CLASSPATH.exists() and _CLASSPATH.stat().st_mtime > _POM.stat().st_mtime:
        known = _CLASSPATH.read_text()
        if all(Path(jar).is_file() for jar in known.split(os.pathsep)):
            return known
    # Test processes may get here together, so each writes a file of its own.
    partial = _CLASSPATH.with_suffix(f".{os.getpid()}")
    goal = ["dependency:build-classpath", f"-Dmdep.outputFile={partial}"]
    _run(["mvn", "--batch-mode", "--quiet", "--file", str(_POM), *goal])
    return partial.replace(_CLASSPATH).read_text()


def _run(command: list[str]) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-4000:]}")
