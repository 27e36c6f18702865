"""The loop's order of work, and the replica that it can drive."""

import pytest

from sluice.engine.schema.results import Refusal
from sluice.engine.serving.feeds import PathFeed
from sluice.engine.serving.replica import Replica
from sluice.engine.streaming.loop import Loop
from sluice.engine.streaming.protocols import Source
from tests.support import ZORBLAT, ListSink, batch, labelled, wait_until


class Scripted(Source):
    def __init__(self, batches, *, finite=False, on_commit=lambda positions: None):
        self.batches, self.finite, self.commit = iter(batches), finite, on_commit
        self.closed = False

    def open(self, positions):
        self.opened_at = positions

    def poll(self, timeout):
        return next(self.batches, None)

    def close(self):
        self.closed = True


def asking(name, count, **options):
    return Scripted((batch({"id": name, "text": ""}) for _ in range(count)), **options)


def test_finite_sources_go_in_order_and_live_ones_take_turns(open_engine):
    sources = [
        asking("a", 2, finite=True),
        asking("b", 4),
        asking("c", 2, finite=True),
        asking("d", 1),
    ]
    sink = ListSink()
    Loop(open_engine(), sources, sink).run()
    assert "".join(result.id for result in sink.flushed) == "aabcbcbbd"
    assert all(source.closed for source in sources)


def test_a_position_commits_only_after_its_answers_and_rejections_are_flushed(open_engine):
    engine, sink, dead_letters, seen = open_engine(), ListSink(), ListSink(), []

    def on_commit(positions):
        seen.append((positions, engine.positions(), len(sink.flushed), len(dead_letters.flushed)))

    bad = [{"id": "asks", "text": 1}, {"text": 2}, {"id": "teaches", "intent": "no text"}]
    batches = [batch({"text": "hi"}, s=1), batch(ZORBLAT, *bad, s=5)]
    Loop(engine, [Scripted(batches, on_commit=on_commit)], sink, [dead_letters]).run()
    assert seen == [({"s": 1}, {"s": 1}, 1, 0), ({"s": 5}, {"s": 5}, 2, 3)]
    assert isinstance(sink.flushed[1], Refusal)
    assert (sink.flushed[1].id, sink.flushed[1].error.field) == ("asks", "text")


@pytest.fixture
def engine(open_engine, tmp_path):
    engine = open_engine(tmp_path / "state")
    engine.learn_many(labelled(9))
    engine.export(tmp_path / "model.sluice")
    return engine


def test_a_replica_answers_requests_and_skips_the_rest(engine, tmp_path):
    replica, sink = Replica(PathFeed(tmp_path / "model.sluice"), every=None), ListSink()
    Loop(replica, [Scripted([batch(ZORBLAT, {"text": "play jazz"}, {"text": 1})])], sink).run()
    assert sink.flushed == [engine.parse("play jazz")]
    status = replica.status()
    assert (status.version, status.answered, status.skipped, status.rejected) == (9, 1, 1, 1)


def test_a_replica_follows_a_file_and_serves_on_through_a_damaged_one(engine, tmp_path):
    path = tmp_path / "model.sluice"
    replica = Replica(PathFeed(path), every=None)
    path.write_bytes(path.read_bytes()[:-50])
    replica.refresh()
    assert replica.preview("hi").version == 9
    assert "checksum" in replica.status().notes["model"]
    engine.learn(ZORBLAT)
    engine.export(path)
    replica.refresh()
    assert (replica.preview("hi").version, replica.status().notes) == (10, {})


def test_a_replica_follows_a_running_learner(engine, tmp_path):
    with Replica(PathFeed(tmp_path / "state"), every=0.01) as replica:
        engine.learn(ZORBLAT)
        wait_until(lambda: replica.preview("order a zorblat") == engine.parse("order a zorblat"))
