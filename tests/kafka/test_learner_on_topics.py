"""A learner that reads topics and writes to them."""

import json
import mmap
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import msgpack
import pytest
from kafka import KafkaConsumer

from benchmarks.broker.client import Topic
from sluice.connectors.kafka.address import Address, KafkaOptions
from sluice.connectors.kafka.cluster import Cluster
from sluice.connectors.kafka.settings import Settings
from sluice.connectors.kafka.topics import Topics
from sluice.engine import SluiceError
from sluice.engine.storage.status import read_status
from tests.kafka.learning import Learning
from tests.stored import copy_of, each_release
from tests.support import append, labelled, wait_until

ASK = {"id": "q", "text": "wake me at six"}


def test_it_learns_answers_sets_aside_and_resumes(client, run, tmp_path):
    messages, results, dead = client.topic(), client.topic(3), client.topic()
    messages.send(labelled(20, ids=False))
    messages.send(map(msgpack.packb, labelled(10, ids=False)))
    messages.send([b"{broken", None, {"id": "bad", "text": 7}], key=b"k1")
    messages.send([ASK], key=b"k2")
    arguments = (messages.url, "--state", "state", "--out", results.url, "--dead-letters", dead.url)
    learner = run(*arguments)
    learner.until(lambda: results.size() == 2)
    [group] = learner.until(lambda: [g for g, n in client.committed(messages).items() if n == 34])
    learner.until(lambda: read_status(tmp_path / "state").lag == {messages.url: 0})
    assert f"{messages.name}[0]@30: message: is not valid JSON" in learner.stop()

    answers = {record.key: json.loads(record.value) for record in results.records()}
    assert (answers[b"k1"]["id"], answers[b"k1"]["error"]["field"]) == ("bad", "text")
    assert (answers[b"k2"]["id"], answers[b"k2"]["version"]) == ("q", 30)
    assert answers[b"k2"]["intent"]["name"] == "alarm"
    assert group.startswith("sluice-learner-")
    letter = dead.records()[0]
    assert (letter.key, letter.value, dead.size()) == (b"k1", b"{broken", 3)
    assert dict(letter.headers)["sluice.place"] == f"{messages.name}[0]@30".encode()
    status = read_status(tmp_path / "state")
    assert (status.examples, status.rejected) == (30, 3)
    assert "tombstone" in status.rejections[1].reason

    messages.send([*labelled(1, ids=False), ASK | {"id": "later"}])
    learner = run(*arguments, "--from", "latest")
    learner.until(lambda: results.size() == 3)
    learner.stop()
    assert (results.messages()[-1]["version"], client.committed(messages)) == (31, {group: 36})


def test_several_topics_compressed_in_every_way_and_a_partition_added_later(client, open_engine):
    first, second, third = client.topic(3), client.topic(2), client.topic()
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        with closing(client.new_producer(compression_type=codec, linger_ms=100)) as producer:
            first.send(labelled(30, ids=False), producer)
    second.send(labelled(10, ids=False))
    third.send(labelled(10, ids=False))

    def add_partition():
        client.admin.create_partitions({second.name: 3})
        wait_until(lambda: len(client.admin.describe_topics([second.name])[0]["partitions"]) == 3)
        with closing(client.new_producer()) as producer:
            second.send(labelled(5, ids=False), producer, partition=2)

    learning = Learning(open_engine(), f"{first.url},{second.name}", third.url)
    learning.until_it_holds(145, add_partition)
    assert learning.engine.positions()[f"kafka:{second.name}"][1] == [5, 5, 5]


def test_an_aborted_transaction_is_not_learnt_and_leaves_no_lag(client, open_engine):
    topic = client.topic()
    with closing(client.new_producer(transactional_id=topic.name)) as producer:
        producer.init_transactions()
        for count, end in [(7, producer.abort_transaction), (3, producer.commit_transaction)]:
            producer.begin_transaction()
            topic.send(labelled(count, ids=False), producer)
            end()
    learning = Learning(open_engine(), topic.url)
    status = learning.until(lambda status: status.examples and status.lag == {topic.url: 0})
    assert status.examples == 3


def test_from_latest_is_remembered_even_if_nothing_came(client, open_engine):
    topic = client.topic(2)
    topic.send(labelled(4, ids=False))
    learning = Learning(open_engine(), topic.url, start="latest")
    learning.until_it_holds(0)
    topic.send(labelled(3, ids=False))
    learning.until_it_holds(3)


def test_from_a_time(client, run, tmp_path):
    topic, results = client.topic(2), client.topic()
    topic.send(labelled(6, ids=False), timestamp_ms=int((time.time() - 7200) * 1000))
    topic.send([*labelled(2, ids=False), ASK], partition=0)
    learner = run(topic.url, "--state", "state", "--from", "1h", "--out", results.url)
    learner.until(results.size)
    learner.stop()
    assert read_status(tmp_path / "state").examples == 2


def test_expired_records_stop_it_until_their_loss_is_accepted(client, open_engine):
    topic, engine = client.topic(), open_engine()
    topic.send(labelled(5, ids=False))
    Learning(engine, topic.url).until_it_holds(5)
    topic.send(labelled(10, ids=False))
    client.admin.delete_records({topic.partitions[0]: 12})
    gap = rf"{topic.name}\[0\]: offsets 5 to 11 expired"
    with pytest.raises(SluiceError, match=f"{gap}.*--accept-loss"):
        Learning(engine, topic.url).until_it_holds(8)
    status = Learning(engine, topic.url, accept_loss=True).until_it_holds(8)
    assert "offsets 5 to 11" in status.notes["lost"]


@pytest.mark.parametrize("while_running", [False, True])
def test_a_recreated_topic_is_not_read_on_from_the_old_offset(client, open_engine, while_running):
    topic, engine = client.topic(), open_engine()
    topic.send(labelled(5, ids=False))
    Learning(engine, topic.url).until_it_holds(5)

    def recreate():
        client.admin.delete_topics([topic.name])
        wait_until(lambda: topic.name not in client.admin.list_topics())
        client.topic(name=topic.name).send(labelled(9, ids=False))
        time.sleep(0.1)

    if not while_running:
        recreate()
    with pytest.raises(SluiceError, match=f"{topic.name}: was deleted and created again"):
        Learning(engine, topic.url).until_it_holds(14, recreate if while_running else lambda: None)
    assert engine.status().examples == 5
    Learning(engine, topic.url, accept_loss=True).until_it_holds(14)


def test_kafka_is_told_only_of_positions_that_are_on_the_disk(client, open_engine, tmp_path):
    topic, engine = client.topic(), open_engine(tmp_path)
    topic.send([*labelled(3), ASK])

    def fail():
        raise SluiceError("cannot sync")

    engine.sync = fail
    status = Learning(engine, topic.url).until(lambda s: s.answered and "group" in s.notes)
    assert ("cannot sync" in status.notes["group"], client.committed(topic)) == (True, {})
    del engine.sync
    Learning(engine, topic.url).until(lambda _: list(client.committed(topic).values()) == [4])


@pytest.mark.parametrize("option", [None, "--out", "--dead-letters"])
def test_a_missing_topic_is_named_and_not_created(client, sluice, tmp_path, option):
    missing = Topic(client, "mistyped", 1).url
    arguments = (client.topic().url, option, missing) if option else (missing,)
    said = sluice("run", *arguments, "--state", "state", status=1).stderr
    assert f"{missing}: there is no such topic" in said
    assert "mistyped" not in client.admin.list_topics()
    assert not (tmp_path / "state").exists()


def test_no_client_of_ours_creates_a_topic_by_asking_about_it(client):
    with closing(Cluster(Address.parse(client.topic().url), Settings.read(None))) as cluster:
        consumer = cluster.connect(KafkaConsumer, group_id="asking")
        consumer.subscribe(["deleted"])
        consumer.poll(500)
        consumer.close()
    assert "deleted" not in client.admin.list_topics()


def test_a_results_topic_deleted_midway_stops_it_and_loses_nothing(client, run):
    messages, results = client.topic(), client.topic()
    arguments = (messages.url, "--state", "state", "--out", results.url)
    learner = run(*arguments)
    messages.send([ASK])
    learner.until(results.size)
    client.admin.delete_topics([results.name])
    wait_until(lambda: results.name not in client.admin.list_topics())
    messages.send([ASK | {"id": "second"}])
    assert f"{results.url}: there is no such topic" in learner.ends(1)
    results = client.topic(name=results.name)
    run(*arguments).until(results.size)
    assert [result["id"] for result in results.messages()] == ["second"]


def test_a_sink_may_not_be_a_source_under_another_name(client):
    topic = client.topic()
    with pytest.raises(SluiceError, match="both a source and a sink"):
        Topics([topic.url], topic.url.replace("127.0.0.1", "localhost"), None, KafkaOptions())


def test_records_too_large_for_their_topic_stop_nothing(client, sluice, model, tmp_path):
    results, dead = (client.topic(max_message_bytes="5000") for _ in range(2))
    rows = [ASK | {"id": n, "meta": "x" * (9000 if n == 20 else 100)} for n in range(40)]
    log = append(tmp_path / "log.jsonl", *rows, {"text": 7, "meta": "x" * 9000})
    sink = f"{results.url}?format=msgpack"
    sluice("run", log, "--model", model, "--out", sink, "--dead-letters", dead.url)
    answers = {a["id"]: a for a in (msgpack.unpackb(record.value) for record in results.records())}
    assert sorted(answers) == list(range(40))
    assert [id for id, answer in answers.items() if "error" in answer] == [20]
    assert dict(dead.records()[0].headers)["sluice.truncated"] == b"true"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_stalled_sink_holds_back_reading_and_commits(client, run, model):
    requests = client.topic(2)
    requests.send([json.dumps(ASK | {"meta": "x" * 100_000}).encode()] * 2000)

    replica = run(requests.url, "--model", model, stdout=subprocess.PIPE)
    assert replica.process.stdout.read(1)
    early = resident_megabytes(replica.process.pid)
    time.sleep(1.5)
    assert resident_megabytes(replica.process.pid) - early < 30  # of 200 that wait
    assert client.committed(requests) == {}


def resident_megabytes(process):
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6


@each_release
def test_a_released_state_folder_reads_on_from_its_offsets(client, run, tmp_path, release):
    state, topic = copy_of(release, tmp_path) / "state", client.topic(2, "labels")
    held = read_status(state).examples
    topic.send(labelled(7))
    assert "another cluster's topic" in run(topic.url, "--state", state).ends(1)

    # A broker chooses a topic's id, so the stored one gives way to this topic's.
    with closing(sqlite3.connect(state / "journal.sqlite")) as journal, journal:
        where = "WHERE stream = 'kafka:labels'"
        [(position,)] = journal.execute(f"SELECT position FROM positions {where}")
        [described] = client.admin.describe_topics(["labels"])
        position = msgpack.packb([described["topic_id"], *msgpack.unpackb(position)[1:]])
        journal.execute(f"UPDATE positions SET position = ? {where}", [position])
    learner = run(topic.url, "--state", state)
    learner.until(lambda: 7 in client.committed(topic).values())
    learner.stop()
    client.admin.delete_topics(["labels"])
    assert read_status(state).examples == held + 2
