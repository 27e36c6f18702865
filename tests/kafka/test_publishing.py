"""When a learner that reads a topic begins to publish."""

from contextlib import closing

from sluice.connectors.kafka.address import KafkaOptions
from sluice.connectors.kafka.topics import Topics
from sluice.engine.storage.status import read_status
from sluice.state.registry.index import Registry
from tests.support import append, labelled, wait_until


def test_neither_a_new_learner_nor_a_restarted_one_publishes_part_of_its_backlog(
    client, run, tmp_path
):
    topic, registry = client.topic(), Registry(str(tmp_path / "registry"))
    seed = append(tmp_path / "seed.jsonl", *labelled(10))
    arguments = (seed, topic.url, "--state", "state", "--publish", "registry", "--retain", 99)

    def is_waiting():
        status = (tmp_path / "state" / "activity.json").exists() and read_status(tmp_path / "state")
        return status and status.examples == 30 and "caught up" in str(status.notes)

    with closing(client.new_producer(transactional_id=topic.name)) as producer:
        # An open transaction keeps the learner from the end of the topic for as long as we like.
        topic.send(labelled(20, ids=False))
        producer.init_transactions()
        producer.begin_transaction()
        topic.send(labelled(5, ids=False), producer)
        topic.send(labelled(5, ids=False))
        (learner := run(*arguments)).until(is_waiting)
        assert "Nothing was published" in learner.stop()
        (learner := run(*arguments)).until(lambda: "showing progress" in learner.said())
        learner.until(lambda: read_status(tmp_path / "state").lag.get(topic.url))
        assert registry.listing().snapshots == []
        producer.commit_transaction()
    assert learner.until(lambda: registry.listing().snapshots)[0].examples == 40
    learner.stop()


def test_it_catches_up_though_more_comes_than_it_reads(client, open_engine):
    topic, engine, read = client.topic(2), open_engine(), []
    topic.send([{"id": n, "text": "hi"} for n in range(3000)])
    topics = Topics([topic.url], "-", None, KafkaOptions())
    with closing(topics.source(topic.url, engine, engine)) as source:
        source.open({})

        def has_caught_up():
            if records := source.poll(0.1).records:
                read.extend(record.message.id for record in records)
                topic.send([{"text": "hi"}] * 1100)
            return source.has_caught_up()

        wait_until(has_caught_up, 60)
    assert set(read) >= set(range(3000))
    assert len(read) < topic.size()
