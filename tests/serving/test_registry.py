"""Publishing, retention, rolling back, the guard, and replicas that follow."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from sluice.connectors.cli.open_model import model_status
from sluice.engine import StateError
from sluice.engine.schema.validation import read_message
from sluice.engine.serving.feeds import RegistryFeed
from sluice.engine.serving.publisher import Publisher
from sluice.engine.serving.quality_gate import QualityGate
from sluice.engine.serving.replica import Replica
from sluice.state.registry.index import Entry, Registry, retained
from tests.support import ZORBLAT, answers, append, from_lines, labelled, wait_until

POISON = [row | {"id": f"p{row['id']}", "intent": "spam", "pin": True} for row in labelled(30)]


@pytest.fixture
def engine(open_engine):
    engine = open_engine()
    engine.learn_many(labelled(30))
    return engine


@pytest.fixture
def folder(tmp_path):
    return Registry(str(tmp_path / "registry"))


def publish_more(engine, publisher, count=1):
    for _ in range(count):
        engine.learn({"values": {"genre": [f"soul {engine.status().version}"]}})
        entry = publisher.publish()
    return entry


def numbers(registry):
    return [entry.number for entry in registry.listing().snapshots]


def guard_of(rows, tolerance=None):
    return QualityGate(
        [(f"guard:{n}", read_message(row)) for n, row in enumerate(rows, 1)], tolerance
    )


def test_a_replica_follows_and_a_rollback_stays_until_released(engine, registry):
    publisher = Publisher(engine, registry, retain=2)
    publisher.publish()
    assert publisher.publish() is None
    replica = Replica(RegistryFeed(registry), every=None)
    before = answers(replica.snapshot())
    assert before == answers(engine)
    engine.learn(ZORBLAT)
    publisher.publish()
    replica.refresh()
    assert answers(replica.snapshot()) == answers(engine) != before

    assert registry.roll_back().number == 1
    publish_more(engine, publisher, 6)  # Retention would have dropped it by now.
    replica.refresh()
    assert answers(replica.snapshot()) == answers(RegistryFeed(registry).newer()) == before
    assert "rolled back" in model_status(registry.address).notes["snapshot"]
    assert len(registry._numbered("snapshots")) <= 3

    assert registry.release().number == 8
    replica.refresh()
    assert (replica.status().version, registry._numbered("rollback")) == (37, set())
    with pytest.raises(StateError, match="has no snapshot 99"):
        registry.roll_back(99)


def test_a_published_file_is_never_written_over(engine, registry):
    entry = Publisher(engine, registry).publish()
    data = registry.read(entry)
    with pytest.raises(StateError):
        registry._store.create("snapshots/00000001.sluice", b"other")
    assert registry.read(entry) == data


def test_retention_is_bounded_yet_reaches_days_back():
    kept, now = [], 0
    for now in range(0, 10 * 86_400, 20):
        entry = Entry(
            number=now, published_at=now, version=0, crf_version=0, examples=0, learner=""
        )
        kept = retained([*kept, entry], 5)
        assert len(kept) <= 20
    ages = [now - entry.published_at for entry in kept]
    assert ages[-5:] == [80, 60, 40, 20, 0]
    assert {240, 4 * 3600, 4 * 86_400} <= set(ages)


def test_what_a_crash_left_half_published_is_never_served(engine, folder, tmp_path):
    publisher = Publisher(engine, folder)
    publisher.publish()
    (torn := tmp_path / "registry" / "snapshots" / "00000002.sluice").write_bytes(b"half")
    assert folder.listing().served.number == 1
    assert (publish_more(engine, publisher).number, torn.exists()) == (3, False)


def test_a_replica_serves_through_damage_and_an_outage(engine, folder, tmp_path):
    home, publisher = tmp_path / "registry", Publisher(engine, folder)
    publisher.publish()
    replica = Replica(RegistryFeed(folder), every=None)
    publish_more(engine, publisher)
    newest = home / "snapshots" / "00000002.sluice"
    newest.write_bytes(newest.read_bytes()[:-100])

    def still_serves(replica, fault):
        replica.refresh()
        return replica.preview("hi").version == 30 and fault in replica.status().notes["model"]

    assert still_serves(replica, "00000002.sluice: is damaged")
    assert still_serves(Replica(RegistryFeed(folder), every=None), "checksum")
    with pytest.raises(StateError, match="checksum"):
        folder.roll_back(2)
    shutil.move(home, tmp_path / "away")
    assert still_serves(replica, "is not a registry")
    shutil.copytree(tmp_path / "away", home)
    for text, fault in [("{", "is damaged"), ('{"format": 99}', "version 99")]:
        (home / "registry.json").write_text(text)
        assert still_serves(replica, fault)
    shutil.copy(tmp_path / "away" / "registry.json", home)
    publish_more(engine, publisher)
    replica.refresh()
    assert (replica.preview("hi").version, replica.status().notes) == (32, {})


def test_parsing_through_200_snapshots_fails_nothing(engine, folder, tmp_path):
    publisher, done = Publisher(engine, folder), threading.Event()
    publisher.publish()
    replica = Replica(RegistryFeed(folder), every=None)

    def parse_until_done():
        while not done.wait(0.0005):
            assert replica.preview("wake me at six").intents[0].name == "alarm"

    with ThreadPoolExecutor(1) as pool:
        parsing = pool.submit(parse_until_done)
        try:
            for number in range(2, 202):
                entry = publish_more(engine, publisher)
                if number == 100:
                    Path(folder.name_of(entry)).write_bytes(folder.read(entry)[:-1])
                replica.refresh()
                assert replica.status().version == entry.version - (number == 100)
        finally:
            done.set()
    parsing.result()
    assert len(list((tmp_path / "registry").rglob("*.*"))) == len(numbers(folder)) + 1 < 12


def test_the_learner_goes_on_while_the_registry_is_down(engine, folder, tmp_path):
    with closing(Publisher(engine, folder)) as publisher:
        (tmp_path / "registry" / "snapshots").touch()
        publisher.start()
        wait_until(lambda: "not publishing" in engine.status().notes.get("registry", ""))
        engine.learn(ZORBLAT)
        (tmp_path / "registry" / "snapshots").unlink()
        wait_until(lambda: "registry" not in engine.status().notes)
        assert (folder.listing().served.version, engine.status().rebuilds) == (31, 0)


def test_a_restart_publishes_nothing_twice_and_a_new_learner_takes_over(
    engine, open_engine, folder
):
    first = Publisher(engine, folder)
    first.publish()
    assert Publisher(engine, folder).publish() is None
    other = open_engine()
    other.learn(ZORBLAT)
    assert Publisher(other, folder).publish().number == 2
    with pytest.raises(StateError, match="another learner has taken over"):
        publish_more(engine, first)


def test_the_guard_holds_back_a_worse_snapshot_even_after_a_restart(engine, folder):
    Publisher(engine, folder).publish()
    engine.learn_many(POISON)
    publisher = Publisher(engine, folder, guard_of(labelled(30)))
    assert publisher.publish() is None
    for status in (engine.status(), model_status(folder.address)):
        assert "version 60 is held back: it gets 0 of" in status.notes["guard"]
        assert "newly wrong: guard:" in status.notes["guard"]
    assert numbers(folder) == [1]

    engine.learn_many({"retract": row["id"]} for row in POISON)
    engine.rebuild()
    assert publisher.publish().guard.right == 30
    assert "guard" not in engine.status().notes | model_status(folder.address).notes


def test_small_falls_cannot_add_up(open_engine, folder):
    rows = [{"id": n, "text": f"code {n}", "intent": "good", "pin": True} for n in range(10)]
    engine, published = open_engine(), []
    engine.learn_many(rows)
    for row in rows[:4]:
        published.append(Publisher(engine, folder, guard_of(rows, 0.2)).publish())
        engine.learn(row | {"intent": "bad"})
    assert [entry and entry.guard.right for entry in published] == [10, 9, 8, None]


def test_the_guards_bar_rises_only_with_a_publish(open_engine, folder, tmp_path):
    rows = [{"id": n, "text": f"code {n}", "intent": "good", "pin": True} for n in range(3)]
    engine, snapshots = open_engine(), tmp_path / "registry" / "snapshots"
    publisher = Publisher(engine, folder, guard_of(rows))
    engine.learn_many(rows)
    snapshots.touch()
    with pytest.raises(StateError, match="cannot be used"):
        publisher.publish()
    snapshots.unlink()
    engine.learn(rows[0] | {"intent": "bad"})
    score = publisher.publish().guard
    assert (score.right, score.best) == (2, 2)


def test_the_commands(sluice, s3_endpoint, use_s3, tmp_path):
    use_s3(s3_endpoint)
    address, good = "s3://models/commands", append(tmp_path / "good.jsonl", *labelled(30))
    sluice("learn", good, "--state", "state", "--publish", address)
    more = append(tmp_path / "more.jsonl", ZORBLAT)
    publishing = ("run", more, "--state", "state", "--publish", address, "--guard", good)
    assert "Published version 31 as snapshot 2" in sluice(*publishing).stderr
    append(more, *POISON)
    assert "held back" in sluice(*publishing).stderr
    assert "good.jsonl:1" in sluice("status", "state").stdout

    sluice("rollback", address)
    listed = from_lines(sluice("snapshots", address).stdout)
    assert [(s["number"], s["version"], s["served"]) for s in listed] == [
        (1, 30, True),
        (2, 31, False),
    ]
    assert json.loads(sluice("parse", address, "hi").stdout)["version"] == 30
    assert "no earlier snapshot" in sluice("rollback", address, status=1).stderr
    sluice("rollback", address, "--release")
    status = json.loads(sluice("status", address, "--json").stdout)
    assert (status["version"], status["examples"], status["rejected"]) == (31, 31, 0)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["--publish", "state"], "is the state folder"),
        (["--publish", "ftp://place"], "cannot hold a registry"),
        (["--publish", "registry", "--guard", "requests.jsonl"], "has no example to guard"),
        (["--publish", "registry", "--guard", "bad.jsonl"], "bad.jsonl:2: intent"),
    ],
)
def test_a_mistake_is_caught_before_anything_is_made(sluice, tmp_path, arguments, fault):
    append(tmp_path / "requests.jsonl", {"text": "hi"})
    append(tmp_path / "bad.jsonl", ZORBLAT, {"text": "hi", "intent": []})
    assert fault in sluice("run", "-", "--state", "state", *arguments, status=1).stderr
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]
