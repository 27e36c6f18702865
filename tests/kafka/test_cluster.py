"""A cluster of three brokers that loses a leader, with and without the records that it had."""

import random
from contextlib import closing

import pytest
from kafka import OffsetAndMetadata

from benchmarks.broker import three_brokers
from benchmarks.broker.client import Client, Topic
from sluice.connectors.kafka.address import KafkaOptions
from sluice.connectors.kafka.topics import Topics
from sluice.engine import SluiceError
from sluice.engine.storage.status import Reporter, read_status
from sluice.engine.streaming.protocols import Batch
from tests.kafka.learning import Learning
from tests.support import labelled, wait_until

LOST = "the broker has lost records that were read, and is back at offset 5.*--accept-loss"


def state_of(client, name):
    """The first partition's leader, and the nodes that have all its records."""
    [partition, *_] = client.admin.describe_topics([name])[0]["partitions"]
    return partition["leader_id"], set(partition["isr_nodes"])


def reopened(topic, client):
    return Topic(client, topic.name, len(topic.partitions))


def ids_read(url, count, **options):
    """What a replica of the default group reads next."""
    topics, ids = Topics([url], "-", None, KafkaOptions(**options)), []
    with closing(topics.source(url, Reporter(), None)) as source:
        source.open({})

        def has_enough():
            batch = source.poll(0.05)
            ids.extend(record.message.id for record in batch.records)
            source.commit(batch.positions)
            return len(ids) >= count

        wait_until(has_enough, 60)
    return ids


@pytest.fixture
def nodes(java, tmp_path):
    with three_brokers(tmp_path / "kafka") as nodes:
        yield nodes


def test_a_leader_is_lost_midstream_and_then_one_with_the_only_copy(
    nodes, run, model, open_engine, tmp_path
):
    """One test, as a cluster is slow to start."""
    with closing(Client(nodes[1].address)) as client:
        wait_until(lambda: len(client.admin.describe_cluster()["brokers"]) == 3)
        client.topic(name="__consumer_offsets", on=[3, 1, 2], cleanup_policy="compact")
        safe = [client.topic(2, on=[3, 1, 2], min_insync_replicas="2") for _ in range(3)]
        risky = client.topic(on=[2, 3], unclean_leader_election_enable="true")
        risky.send(labelled(5))
    lose_a_leader(nodes, safe, run, model, tmp_path)
    lose_records(nodes, risky, open_engine)


def lose_a_leader(nodes, topics, run, model, tmp_path):
    """Node 3 leads every partition, and coordinates the groups."""
    servers = ",".join(nodes[id].address for id in (3, 2, 1))
    source, *sinks = (f"kafka://{servers}/{topic.name}" for topic in topics)
    learner = run(source, "--state", "state", "--out", sinks[0])
    replica = run(source, "--model", model, "--out", sinks[1])
    stream = [*labelled(2000, ids=False), *({"id": n, "text": "hi"} for n in range(2000))]
    random.Random(0).shuffle(stream)
    with closing(Client(nodes[1].address)) as client:
        messages, learnt, replied = (reopened(topic, client) for topic in topics)
        # Only an idempotent producer's own retries add no copies to the topic.
        with closing(client.new_producer(enable_idempotence=True, linger_ms=100)) as producer:
            messages.send(stream[:100], producer)
            learner.until(lambda: learnt.size() and replied.size())
            messages.send(stream[100:3000], producer)
            nodes[3].kill()
            messages.send(stream[3000:], producer)
        learner.until(lambda: list(client.committed(messages).values()) == [4000] * 2)
        assert state_of(client, messages.name)[0] != 3
        for results in (learnt, replied):
            assert {result["id"] for result in results.messages()} == set(range(2000))
    assert "lost" not in learner.stop() + replica.stop()
    assert read_status(tmp_path / "state").examples == 2000


def lose_records(nodes, topic, open_engine):
    """Node 3 died with five records. Node 2 takes five more, dies, and node 3 leads again."""
    rows, url, stopped, released = labelled(30), topic.url, open_engine(), open_engine()
    with closing(Client(nodes[1].address)) as client:
        reopened(topic, client).send(rows[5:10])
        Learning(stopped, url).until_it_holds(10)
        assert len(ids_read(url, 10)) == 10
        # These have no epoch, as release 0.1.0 kept none.
        stream = f"kafka:{topic.name}"
        released.process(Batch([], {stream: stopped.positions()[stream][:2]}))
        old = {topic.partitions[0]: OffsetAndMetadata(10, "", -1)}
        client.admin.alter_group_offsets("released", old)
        Learning(latest := open_engine(), url, start="latest").until(lambda s: s.lag == {url: 0})

    def fail_over():
        nodes[2].kill()
        nodes[3].start()
        with closing(Client(nodes[1].address)) as client:
            wait_until(lambda: state_of(client, topic.name)[0] == 3)
            with pytest.raises(SluiceError, match=LOST):
                Learning(released, url).until_it_holds(99)
            with pytest.raises(SluiceError, match=LOST):
                ids_read(url, 1, group="released")
            # The partition is now longer than before, so that only the epochs show the loss.
            reopened(topic, client).send(rows[10:])

    running = open_engine()
    with pytest.raises(SluiceError, match=LOST):
        Learning(running, url).until_it_holds(99, fail_over, once=lambda s: s.lag == {url: 0})
    for engine, held in [(running, 10), (stopped, 10), (released, 0), (latest, 0)]:
        with pytest.raises(SluiceError, match=LOST):
            Learning(engine, url).until(lambda status, held=held: status.examples > held)
        Learning(engine, url, accept_loss=True).until_it_holds(held + 20)
    for group in (None, "released"):
        with pytest.raises(SluiceError, match=LOST):
            ids_read(url, 1, group=group)
        assert ids_read(url, 20, group=group, accept_loss=True) == [row["id"] for row in rows[10:]]
