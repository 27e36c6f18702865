"""Compacted topics, as sources and as sinks, and framed records."""

import json
import time
from contextlib import closing

from kafka.record.default_records import DefaultRecordBatch

from sluice.connectors.kafka.address import Address, KafkaOptions
from sluice.connectors.kafka.cluster import Cluster
from sluice.connectors.kafka.settings import Settings
from sluice.connectors.kafka.sinks import DeadLetters, KafkaSink
from sluice.connectors.kafka.topics import Topics
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.results import Fault, Refusal
from sluice.engine.storage.status import Reporter
from sluice.engine.streaming.protocols import Record
from tests.kafka.learning import Learning
from tests.support import ZORBLAT, labelled, wait_until

EAGERLY_COMPACTED = {
    "cleanup_policy": "compact",
    "segment_ms": "100",
    "delete_retention_ms": "10",
    "min_cleanable_dirty_ratio": "0",
}


def has_an_empty_marker(broker, topic):
    for segment in (broker.folder / "data" / f"{topic.name}-0").glob("*.log"):
        try:
            data = segment.read_bytes()
        except FileNotFoundError:
            continue
        while len(data) > 12 and (size := 12 + int.from_bytes(data[8:12])) <= len(data):
            batch, data = DefaultRecordBatch(data[:size]), data[size:]
            if batch.is_control_batch and not list(batch):
                return True
    return False


def test_a_transactions_emptied_marker_is_passed(broker, client, open_engine):
    topic = client.topic(**EAGERLY_COMPACTED)
    with closing(client.new_producer(transactional_id=topic.name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        topic.send([ZORBLAT], producer, key=b"z")
        # The broker keeps an empty marker that alone shows a producer's newest epoch.
        with closing(client.new_producer(transactional_id=topic.name)) as successor:
            successor.init_transactions()

    def overwritten():
        topic.send([ZORBLAT], key=b"z")
        time.sleep(0.15)  # so that the next record begins a segment
        return has_an_empty_marker(broker, topic)

    wait_until(overwritten, 60)
    topic.send(labelled(1), key=b"last")
    Learning(open_engine(), topic.url).until_it_holds(2)
    topics = Topics([topic.url], "-", None, KafkaOptions())
    with closing(topics.source(topic.url, Reporter(), None)) as replica:
        replica.open({})
        wait_until(lambda: b"last" in [record.key for record in replica.poll(0.1).records], 30)


def test_whole_examples_outlast_compaction_and_an_amendment_is_warned_of(client, open_engine):
    topic, plain, live = client.topic(**EAGERLY_COMPACTED), client.topic(), open_engine()
    amendment = {"id": "z", "amend": True, "intent": "buy"}
    topic.send([ZORBLAT, amendment, ZORBLAT | {"intent": "fetch"}], key=b"z")
    topic.send([*labelled(1), {"retract": "e0"}], key=b"e0")
    plain.send([*labelled(2)[1:], amendment | {"id": "e1"}], key=b"e1")
    status = Learning(live, f"{topic.url},{plain.name}").until(lambda s: s.version == 7)
    assert (status.rejected, f"compacted {plain.name}" in status.notes) == (0, False)
    assert "send the whole example again" in status.notes[f"compacted {topic.name}"]
    assert live.archive.example("e1").intent == "buy"

    def is_compacted():
        topic.send([{"text": "hi"}], key=b"request")
        time.sleep(0.15)
        client.consumer.assign(topic.partitions)
        client.consumer.seek(topic.partitions[0], 0)
        return [r.offset for r in client.consumer.poll(1000).get(topic.partitions[0], ())][:2] == [
            2,
            4,
        ]

    wait_until(is_compacted, 60)
    Learning(later := open_engine(), topic.url).until(lambda status: status.answered)
    assert later.archive.search() == [live.archive.example("z")]


def test_a_compacted_sink_takes_records_that_have_no_key(client):
    results, dead = (client.topic(cleanup_policy="compact") for _ in range(2))
    clusters = [Cluster(Address.parse(t.url), Settings.read(None)) for t in (results, dead)]
    keys = [b"k", None, None, *[b"k"] * 5]
    with closing(KafkaSink(clusters[0], bool)) as sink:
        for id, key in enumerate(keys):
            # They fill several batches, of which the broker refuses only the first.
            sink.add(Refusal(id, Fault("text", "x" * 60_000)), key)
        sink.flush()
    kept = {record.key: json.loads(record.value)["id"] for record in results.records()}
    assert (kept[b"k"], sorted(kept.values())) == (7, [1, 2, 7])
    assert {result["id"] for result in results.messages()} == set(range(8))

    with closing(DeadLetters(clusters[1], bool)) as letters:
        for raw in (b"one", b"two"):
            letters.add(Record(error := MessageError("message", "is bad"), "log:1", raw), error)
            letters.flush()
    assert list({record.key: record.value for record in dead.records()}.values()) == [
        b"one",
        b"two",
    ]


def test_json_in_a_schema_registrys_frame_is_read_and_other_frames_are_named(client, open_engine):
    topic, avro = client.topic(), b"\x12play jazz\x08play"
    frames = [b"\0\0\0\0\x07", b"\x01" + b"{" * 16, b"\x03\0" + bytes(16)]
    rows = [json.dumps(row).encode() for row in labelled(4)]
    topic.send(frame + row for frame, row in zip(frames, rows, strict=False))
    topic.send([rows[3], avro], headers=[("__value_schema_id", frames[1])])
    topic.send(bad := [*(frame + avro for frame in frames), frames[0] + b'{"text": 7}', b"\0"])
    status = Learning(open_engine(), topic.url).until(lambda status: status.rejected == 6)
    *framed, mistyped, short = reversed(status.rejections)
    assert status.examples == 4
    assert all("Schema Registry, and holds Avro" in each.reason for each in framed)
    assert (mistyped.field, mistyped.raw) == ("text", bad[3].decode())
    assert "not valid JSON" in short.reason
