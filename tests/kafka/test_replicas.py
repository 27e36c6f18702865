"""Replicas as a consumer group, and everything at once under faults."""

import os
import random
import subprocess
import sys
from contextlib import closing

import pytest

from benchmarks import kills
from benchmarks.broker import Broker
from benchmarks.broker.client import Client, Topic
from sluice.connectors.kafka.address import KafkaOptions
from sluice.connectors.kafka.topics import Topics
from sluice.engine.storage.status import Reporter, read_status
from tests.support import ZORBLAT, labelled, wait_until

QUICK_TO_LEAVE = os.environ | {"SLUICE_KAFKA_SESSION_TIMEOUT_MS": "6000"}


def asking(numbers):
    return [{"id": number, "text": "wake me at six"} for number in numbers]


def answered(results):
    return {result["id"] for result in results.messages()}


def test_a_replica_is_killed_and_another_added_midstream(client, run, model):
    requests, results = client.topic(4), client.topic(2)
    group = f"sluice-replicas-{requests.name}-to-{results.name}"
    arguments = (requests.url, "--model", model, "--out", results.url)
    doomed, survivor = (run(*arguments, env=QUICK_TO_LEAVE) for _ in range(2))
    survivor.until(lambda: client.members(group) == 2)
    requests.send([*labelled(8), *asking(range(400))])
    survivor.until(lambda: client.committed(requests) == {group: 408})
    assert sorted(result["id"] for result in results.messages()) == list(range(400))

    requests.send(asking(range(400, 8000)))
    doomed.process.kill()
    added = run(*arguments, env=QUICK_TO_LEAVE)
    requests.send(asking(range(8000, 9000)))
    survivor.until(lambda: client.committed(requests) == {group: 9008})
    added.until(lambda: client.members(group) == 2)
    requests.send(asking(range(9000, 9100)))
    added.until(lambda: client.committed(requests) == {group: 9108})
    assert answered(results) == set(range(9100))
    assert "requests answered" in added.stop()
    assert "4 rows skipped" in survivor.stop()


def test_a_label_reaches_a_replica_and_a_rollback_takes_it_away(client, run, sluice):
    labels, requests, results = client.topic(), client.topic(), client.topic()
    learner = run(labels.url, "--state", "state", "--publish", "registry")
    # Standard input stays open and silent, so the topic has to take turns with it.
    arguments = ("-", requests.url, "--model", "registry", "--out", results.url)
    replica = run(*arguments, stdin=subprocess.PIPE)
    replica.until(lambda: "waiting for its first snapshot" in replica.said())

    def best_intent():
        before = results.size()
        requests.send([{"text": ZORBLAT["text"]}])
        replica.until(lambda: results.size() > before)
        return results.messages()[-1]["intents"][0]["name"]

    labels.send(labelled(30))
    assert best_intent() != "order"
    labels.send([ZORBLAT])
    learner.until(lambda: best_intent() == "order")
    sluice("rollback", "registry", 1)
    replica.until(lambda: best_intent() != "order")
    sluice("rollback", "registry", "--release")
    replica.until(lambda: best_intent() == "order")
    labels.send([{"retract": "z"}])
    learner.until(lambda: best_intent() != "order")
    learner.stop()
    replica.stop()


def test_the_briefest_polls_get_through_a_join_and_find_a_new_partition(client):
    requests = client.topic()
    topics = Topics([requests.url], "-", None, KafkaOptions())
    with closing(topics.source(requests.url, Reporter(), None)) as source:
        source.open({})
        requests.send(asking([1]))
        assert wait_until(lambda: source.poll(0).records, 30)[0].message.id == 1
        client.admin.create_partitions({requests.name: 2})
        wait_until(lambda: len(client.admin.describe_topics([requests.name])[0]["partitions"]) == 2)
        with closing(client.new_producer()) as producer:
            requests.send(asking([2]), producer, partition=1)
        assert wait_until(lambda: source.poll(0).records, 30)[0].message.id == 2


def test_a_replica_from_latest_resumes_and_names_a_gap(client, run, model):
    requests, results = client.topic(), client.topic()
    requests.send(asking(range(3)))
    arguments = (requests.url, "--model", model, "--out", results.url, "--from", "latest")
    replica = run(*arguments)
    replica.until(lambda: list(client.committed(requests).values()) == [3])
    replica.stop()

    requests.send(asking(range(3, 10)))
    client.admin.delete_records({requests.partitions[0]: 5})
    assert "offsets 3 to 4 expired" in run(*arguments).ends(1)
    run(*arguments, "--accept-loss").until(lambda: results.size() == 5)
    assert answered(results) == set(range(5, 10))


def test_the_broker_is_killed_and_restarted_midstream(java, run, model, tmp_path):
    with Broker(tmp_path / "kafka") as broker:
        with closing(Client(broker.address)) as client:
            messages, learnt, replied = client.topic(2), client.topic(), client.topic()
            learner = run(messages.url, "--state", "state", "--out", learnt.url)
            replica = run(messages.url, "--model", model, "--out", replied.url)
            impatient = run("-", "--model", model, "--out", replied.url, stdin=subprocess.PIPE)
            impatient.process.stdin.write(b'{"id": 0, "text": "hi"}\n')
            impatient.process.stdin.flush()
            messages.send(asking([1]))
            learner.until(lambda: learnt.size() and replied.size() >= 2)
            stream = [*labelled(3000, ids=False), *asking(range(2, 3000))]
            random.Random(0).shuffle(stream)
            messages.send(stream)
            broker.kill()
        impatient.process.stdin.write(b'{"text": "hi"}\n')
        impatient.process.stdin.flush()
        learner.until(lambda: "no broker answers" in str(read_status(tmp_path / "state").notes))
        impatient.until(lambda: "no broker answers" in impatient.said())
        impatient.process.terminate()
        assert "has not acknowledged" in impatient.ends(1)

        broker.start()
        with closing(Client(broker.address)) as client:
            messages, learnt, replied = (
                Topic(client, old.name, len(old.partitions)) for old in (messages, learnt, replied)
            )
            messages.send([*labelled(10, ids=False), *asking(range(3000, 3010))])
            learner.until(lambda: list(client.committed(messages).values()) == [6019] * 2)
            assert answered(learnt) | {0} == answered(replied) == set(range(3010))
        learner.until(lambda: not read_status(tmp_path / "state").notes)
        assert "a broker answers again" in learner.stop()
        replica.stop()
    assert read_status(tmp_path / "state").examples == 3010


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_kills_over_kafka_lose_nothing_and_double_nothing(kernels, client, tmp_path):
    stream = kills.mixed_stream(labelled(1200), random.Random(0))
    verdict = kills.trial(kills.Topics(client), stream, tmp_path / "state", kills=4)
    assert verdict == kills.Verdict(verdict.kills, 0, 0, 0, 0, 0)
    assert verdict.kills.total() == 4
