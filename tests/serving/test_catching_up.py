"""A learner publishes nothing until it has read what its sources held, whatever comes after."""

from itertools import chain, count, repeat

import pytest

from sluice.connectors.files.datasets import RecordsSource
from sluice.connectors.files.tail import LogSource
from sluice.engine.serving.backlog import Backlog
from sluice.engine.serving.publisher import Publisher
from sluice.engine.streaming.loop import Loop
from sluice.engine.streaming.protocols import Sink, Source
from sluice.state.registry.index import Registry
from tests.support import ZORBLAT, append, batch, labelled


@pytest.fixture
def folder(tmp_path):
    return Registry(str(tmp_path / "registry"))


def first_published(engine, registry, sources, each_turn=lambda: None):
    """With a clock by which every turn of the loop is slow, and a publish tried at each."""
    backlog, turns = Backlog(count().__next__), count()
    publisher = Publisher(engine, registry, caught_up=backlog.is_read)

    class Publishing(Source):
        def poll(self, timeout):
            assert next(turns) < 500, "it never published"
            each_turn()
            if publisher.publish():
                loop.stop()
            return batch()

    loop = Loop(engine, [Publishing(), *map(backlog.watch, sources)], Sink())
    loop.run()
    return registry.listing().served


def test_a_file_and_then_a_log_that_is_never_at_rest(open_engine, folder, tmp_path):
    rows = [row | {"meta": "x" * 2000} for row in labelled(300, ids=False)]
    log = append(tmp_path / "log.jsonl", *rows)
    sources = [RecordsSource(batch(*labelled(30)).records), LogSource(log, "log")]
    served = first_published(open_engine(), folder, sources, lambda: append(log, rows[0]))
    assert served.examples >= 330


def test_a_pipe_that_starts_late_is_full_and_then_trickles_for_ever(open_engine, folder):
    full = batch(*(row | {"meta": "x" * 2000} for row in labelled(30, ids=False)))
    batches = chain([batch()], [full] * 10, repeat(batch(*labelled(1, ids=False))))

    class Pipe(Source):
        def poll(self, timeout):
            return next(batches)

    assert first_published(open_engine(), folder, [Pipe()]).examples >= 300


def test_a_new_learner_takes_over_a_live_registry_only_with_a_crf(open_engine, folder):
    old, new, is_read = open_engine(), open_engine(), []
    old.learn_many(labelled(30))
    old.rebuild()
    (leaving := Publisher(old, folder)).publish()
    coming = Publisher(new, folder, caught_up=lambda: bool(is_read))
    new.learn_many(labelled(9))
    new.rebuild()
    assert coming.publish() is None
    assert "caught up" in new.status().notes["publishing"]

    old.learn(ZORBLAT)
    assert leaving.publish().examples == 31
    new.learn_many([*labelled(30), ZORBLAT])
    is_read.append(True)
    assert coming.publish() is None
    new.rebuild()
    new.learn(ZORBLAT | {"id": "later"})
    assert (coming.publish().examples, new.status().notes.get("publishing")) == (32, None)
