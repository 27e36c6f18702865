"""No message, producer or stalled sink can take a learner's time or memory without bound."""

import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from sluice.engine import MessageError
from sluice.engine.runtime import transaction
from sluice.engine.schema import limits
from sluice.engine.slots import alignment
from sluice.engine.slots.crf.train import MOST_SLOTS
from sluice.engine.training.online import Learner
from tests.helpers import Pupil, marked
from tests.support import ZORBLAT, batch, labelled

TEAS = [f"tea {n}" for n in range(2000)]
FORKING = """
import os, sys
from sluice.engine import Engine, StateError
engine = Engine("state")
engine.learn({"text": "hello", "intent": "greet"})
snapshot, example = engine.snapshot(), {"text": "bye", "intent": "leave"}
def refusal(call):
    try:
        call()
    except StateError as error:
        return str(error)
if not os.fork():
    calls = [lambda: engine.learn(example), lambda: engine.parse("hi"), engine.archive.search]
    calls += [engine.rebuild, engine.status, engine.snapshot, engine.sync, engine.tick]
    assert all("forked" in refusal(call) for call in calls)
    assert {r.intent.name for r in snapshot.parse_many(["hello"] * 300)} == {"greet"}
    engine.close()
    sys.exit()
assert os.wait()[1] == 0
assert "another writer" in refusal(lambda: Engine("state"))
engine.learn(example)
engine.close()
"""


def words(count, seed=0):
    draw = random.Random(seed)
    return " ".join("".join(draw.choices("abcdefghij", k=6)) for _ in range(count))


def test_a_forked_child_is_refused_and_disturbs_nothing(open_engine, tmp_path):
    subprocess.run([sys.executable, "-c", FORKING], cwd=tmp_path, check=True, timeout=300)
    assert open_engine(tmp_path / "state").status().examples == 2


@pytest.mark.parametrize(
    "large", [{"values": {"tea": TEAS}}, {"text": words(1024), "intent": "a", "acts": ["b()"]}]
)
def test_a_parse_does_not_wait_for_a_large_change(open_engine, monkeypatch, large):
    engine, apply, versions = open_engine(), Learner.apply, []
    engine.learn(ZORBLAT)

    def apply_and_parse(*arguments):
        apply(*arguments)
        versions.append(pool.submit(engine.parse, "hello").result(timeout=60).version)

    monkeypatch.setattr(Learner, "apply", apply_and_parse)
    with ThreadPoolExecutor(1) as pool:
        engine.learn(large)
    assert (versions, engine.parse("hello").version) == ([1], 2)


def test_the_search_for_absent_values_is_bounded(kernels, monkeypatch):
    compared = []
    monkeypatch.setattr(
        alignment.fuzz, "ratio", lambda value, said: compared.append(len(value)) or 0
    )
    slots = [{"slot": f"s{n}", "value": words(1 + n % 2 * 500, n + 1)} for n in range(64)]
    Pupil({"text": words(1024), "slots": slots})
    assert 0 < sum(compared) <= alignment.MOST_COMPARED


def test_hypotheses_past_the_limit_are_not_read(kernels):
    pupil, long = Pupil(*labelled(30)), [words(1000, n) for n in range(2)]
    assert pupil.parse({"nbest": long}) == pupil.parse({"nbest": [*long, *[words(1000)] * 50]})


def test_a_crf_takes_only_an_intents_commonest_slots(kernels):
    rows = [marked(f"track [{n}](order{n})", "track") for n in range(3 * MOST_SLOTS)]
    pupil = Pupil(
        *rows, *(marked(f"track [{c}](city)", "track") for c in ("Oslo", "Rome"))
    ).rebuild()
    assert pupil.learner.model.fitted.crf.tables.tags == 2 * MOST_SLOTS + 1
    assert pupil.slots("track 230") == [("order230", "230")]


@pytest.mark.parametrize(
    ("kind", "field", "label"),
    [
        ("intents", "intent", lambda n: f"order{n}"),
        ("slots", "slots", lambda n: [{"slot": f"order{n}", "value": "it"}]),
        ("acts", "acts", lambda n: [f'track(order="{n}")']),
    ],
)
def test_names_past_the_limit_are_refused(open_engine, monkeypatch, kind, field, label):
    monkeypatch.setitem(limits.MAX_NAMES, kind, 5)
    engine, rows = open_engine(), [{"id": n, "text": "track it", field: label(n)} for n in range(7)]
    engine.learn_many(rows[:3])
    *learnt, sixth, seventh = engine.process(batch(*rows[3:]))
    assert [receipt.effect for receipt in learnt] == ["learnt"] * 2
    assert (sixth.field, seventh.field, "limit of 5" in sixth.message) == (field, field, True)
    with pytest.raises(MessageError):
        engine.learn(rows[5])
    engine.learn(rows[0] | {"id": "again"})
    engine.learn({"retract": 1})
    assert engine.learn(rows[5]).effect == "learnt"


def test_requests_do_not_pile_up_behind_a_stalled_sink(open_engine, monkeypatch):
    monkeypatch.setattr(transaction, "_MAX_UNSAVED_BYTES", 20_000)
    engine, stalled, freed = (
        open_engine(keep_requests=timedelta(1)),
        threading.Event(),
        threading.Event(),
    )
    with ThreadPoolExecutor(1) as pool:
        pool.submit(engine.process, batch(ZORBLAT), lambda _: stalled.set() or freed.wait())
        stalled.wait()
        for n in range(200):
            engine.process(batch({"text": f"call {n}"}))
        freed.set()
    kept = len(engine.archive.least_certain(999))
    assert 0 < kept < 50
    assert engine.status().notes["requests"].startswith(f"{200 - kept} were answered but not kept")


@pytest.mark.parametrize("teas", [TEAS[:3], TEAS])
def test_a_gazetteer_that_is_sent_again_is_not_journalled_again(open_engine, teas):
    engine, listed = open_engine(), {"values": {"tea": teas}}
    removal = {"remove_values": {"tea": ["tea 1"]}}
    sent = [listed, ZORBLAT, listed, removal, removal, listed, listed, removal]
    changed = [receipt.effect != "unchanged" for receipt in engine.learn_many(sent)]
    assert changed == [True, True, False, True, False, True, False, True]


def test_of_a_long_list_only_the_news_is_journalled(open_engine, sluice, tmp_path):
    engine = open_engine(tmp_path / "state")
    engine.learn_many([{"values": {"tea": TEAS}}, {"values": {"tea": [*TEAS, "sage"]}}])
    assert (
        sluice("examples", "state").stdout.splitlines()[1] == '{"values":{"tea":{"sage":["sage"]}}}'
    )
