"""A bucket's permissions, and the names of its faults."""

import secrets
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.broker import HOST, free_ports
from sluice.engine import StateError
from sluice.engine.serving.feeds import RegistryFeed
from sluice.engine.serving.publisher import Publisher
from sluice.state.registry.index import Registry
from tests.support import labelled


@pytest.fixture
def bucket_as(use_s3, s3_endpoint, monkeypatch):
    """One registry, as each of the server's users has it."""
    address = f"s3://models/{secrets.token_hex(4)}"

    def bucket_as(user, endpoint=s3_endpoint):
        use_s3(endpoint)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
        return Registry(address)

    return bucket_as


@pytest.fixture
def stub():
    """Starts a server whose `answer` to each GET is a status and a body."""
    servers = []

    def stub(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = answer(self)
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        servers.append(server := HTTPServer((HOST, 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://{HOST}:{server.server_port}"

    yield stub
    for server in servers:
        server.shutdown()
        server.server_close()


def refusal(status, code):
    return status, f"<Error><Code>{code}</Code><Message>for key sesame</Message></Error>".encode()


def publish(engine, publisher, count):
    for row in labelled(count, ids=False):
        engine.learn(row)
        publisher.publish()


def test_refused_deletes_fail_no_publish_and_are_made_up_later(open_engine, bucket_as):
    engine, owner = open_engine(), bucket_as("tester")
    publisher = Publisher(engine, hoarder := bucket_as("hoarder"), retain=1)
    publish(engine, publisher, 3)
    assert publisher.publish() is None
    assert (owner.listing().served.number, owner._numbered("snapshots")) == (3, {1, 2, 3})
    assert "s3:DeleteObject" in engine.status().notes["retention"]

    publish(engine, Publisher(engine, owner, retain=2), 1)
    assert (owner._numbered("snapshots"), engine.status().notes.get("retention")) == ({3, 4}, None)
    hoarder.roll_back(3)
    assert hoarder.roll_back(4) == owner.listing().served


def test_an_index_that_cannot_be_written_costs_one_upload(open_engine, bucket_as):
    engine, owner = open_engine(), bucket_as("tester")
    owner.open_index()
    publisher = Publisher(engine, bucket_as("mute"))
    for _ in range(3):
        with pytest.raises(StateError, match=r"access is denied.*s3:PutObject"):
            publish(engine, publisher, 1)
    assert owner._numbered("snapshots") == {1}


def test_a_replica_needs_only_to_get_objects(open_engine, bucket_as, s3_endpoint, stub):
    def as_amazon_does(request):
        """SeaweedFS admits that a file is absent even to a user who may not list the bucket."""
        passed_on = urllib.request.Request(s3_endpoint + request.path, headers=request.headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                passed_on
            ) as got:
                return got.status, got.read()
        except urllib.error.HTTPError as error:
            return refusal(403, "AccessDenied") if error.code == 404 else (error.code, error.read())

    engine, owner = open_engine(), bucket_as("tester")
    feed = RegistryFeed(bucket_as("reader", stub(as_amazon_does)))
    with pytest.raises(StateError, match="access is denied"):
        feed.newer()
    publish(engine, publisher := Publisher(engine, owner, retain=2), 2)
    assert feed.newer().version == 2
    owner.roll_back(1)
    publish(engine, publisher, 2)
    owner._store.delete("snapshots/00000001.sluice")  # Only the rollback's own copy is left.
    assert feed.newer().version == 1
    with pytest.raises(StateError, match="access is denied"):
        bucket_as("blinkered").listing()
    owner.release()
    assert feed.newer().version == 4


def test_a_bucket_that_is_down_missing_or_closed_is_named(use_s3, s3_endpoint, monkeypatch):
    use_s3(f"http://{HOST}:{free_ports(1)[0]}")
    with pytest.raises(StateError, match="s3://models/x: cannot be reached"):
        Registry("s3://models/x").listing()
    use_s3(s3_endpoint)
    for use in (Registry.listing, Registry.open_index):
        with pytest.raises(StateError, match="s3://mistyped: there is no such bucket"):
            use(Registry("s3://mistyped"))
    with pytest.raises(StateError, match="s3://models/mistyped: is not a registry"):
        Registry("s3://models/mistyped").listing()
    for name in ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"):
        monkeypatch.setenv(name, "barley")
        with pytest.raises(StateError, match="s3://models: the keys are refused"):
            Registry("s3://models").listing()


@pytest.mark.parametrize(
    ("status", "code", "fault"),
    [
        (301, "PermanentRedirect", "is in another region"),
        (400, "AuthorizationHeaderMalformed", "is in another region"),
        (400, "ExpiredToken", "the session token has expired"),
        (403, "RequestTimeTooSkewed", "set its clock"),
        (400, "InvalidBucketName", "the server answers InvalidBucketName"),
    ],
)
def test_amazons_own_faults_are_named(bucket_as, stub, status, code, fault):
    with pytest.raises(StateError, match=fault) as error:
        bucket_as("tester", stub(lambda request: refusal(status, code))).listing()
    assert "sesame" not in str(error.value)
