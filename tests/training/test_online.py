"""What must hold of every model, shown on a stream of intents, one of slots and one of acts."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from sluice.engine import Snapshot
from sluice.engine.pipeline.parser import BATCH, Parser
from sluice.engine.schema.validation import read_request
from sluice.engine.training.online import Learner
from tests.helpers import Pupil, household, marked


def as_intents(row):
    return {"text": row["text"], "intent": row["intent"]}


def as_slots(row):
    return {"text": row["text"], "slots": row["slots"]}


def as_acts(row):
    text = row["text"]
    values = [f'inform({s["slot"]}="{text[s["start"] : s["end"]]}")' for s in row["slots"]]
    return {
        "text": text,
        "nbest": [{"text": text, "p": 0.7}, {"text": text[:-1], "p": 0.3}],
        "context": ["hello()"],
        "acts": [f"{row['intent']}()", *values],
    }


LABELLED = {"intents": as_intents, "slots": as_slots, "acts": as_acts}
ODD = ["", "???", "qwv plorx", "jazz " * 200, {"nbest": ["", "dim the hall"]}]
REQUESTS = [read_request(row) for row in [*map(as_acts, household(2 * BATCH, seed=1)), *ODD]]


@pytest.fixture(params=list(LABELLED))
def kind(request):
    return request.param


@pytest.fixture
def stream(kind):
    return [LABELLED[kind](row) | {"id": str(at)} for at, row in enumerate(household(80))]


@pytest.fixture
def pupil(stream):
    """Halfway through its stream, with examples both before and after its CRF."""
    return Pupil(*stream[:30]).rebuild().learn(*stream[30:40])


def answers(parser):
    return [parser.parse(request) for request in REQUESTS]


def test_an_empty_learner_answers_with_nothing(settle):
    parser = settle(Pupil()).learner.parser
    assert not any(parser.labels().values())
    for result in answers(parser):
        assert (result.intent, result.intents, result.slots, result.acts) == (None, [], [], [])


def test_a_new_label_is_taken_at_once(kind, pupil):
    example = LABELLED[kind](marked("hold my [parcel](item)", "hold"))
    before = set(pupil.learner.parser.labels()[kind])
    pupil.learn(example)
    assert set(pupil.learner.parser.labels()[kind]) > before
    read, expected = {
        "intents": (pupil.intent, "hold"),
        "slots": (pupil.slots, [("item", "parcel")]),
        "acts": (pupil.acts, {"hold()", 'inform(item="parcel")'}),
    }[kind]
    assert read(example) == expected


def test_probabilities_are_valid(kind, pupil):
    results = answers(pupil.learner.parser)
    assert sum(bool(getattr(result, kind)) for result in results) > len(results) / 2
    for result in results:
        exclusive = [result.intents, *([slot, *slot.alternatives] for slot in result.slots)]
        for options in [*exclusive, *([act] for act in result.acts)]:
            assert all(option.p >= 0 for option in options)
            assert sum(option.p for option in options) <= 1 + 1e-6
        for ranked in (result.intents, result.acts):
            assert ranked == sorted(ranked, key=lambda option: -option.p)


def test_a_loaded_learner_goes_on_exactly_as_the_one_that_was_dumped(pupil, stream):
    pupil.learner.forget("3", 40)
    stored = msgspec.msgpack.encode(pupil.learner.dump())
    resumed = Pupil()
    resumed.learner = Learner.load(msgspec.msgpack.decode(stored))
    resumed.changes = list(pupil.changes)
    for each in (pupil, resumed):
        each.learner.forget("7", 40)
        each.learn(*stream[40:])
    assert answers(resumed.learner.parser) == answers(pupil.learner.parser)


def test_learning_leaves_an_earlier_dump_untouched(pupil, stream):
    dumped, before = pupil.learner.dump(), answers(pupil.learner.parser)
    kept, loaded = copy.deepcopy(dumped), Parser.load(dumped)
    for learner in (pupil.learner, Learner.load(dumped)):
        pupil.learner = learner
        learner.forget("0", 41)
        pupil.learn(*stream[40:], {"remove_values": {"genre": ["jazz"]}})
    assert dumped == kept
    assert answers(loaded) == before


def test_batches_and_threads_answer_as_single_parses_do(pupil):
    parser = pupil.learner.parser
    expected = answers(parser)
    assert parser.parse_many(REQUESTS) == expected
    assert parser.parse_many([]) == []
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answers, [parser] * 4)) == [expected] * 4


def test_parsing_changes_nothing(pupil):
    before = pupil.learner.dump()
    answers(pupil.learner.parser)
    assert pupil.learner.dump() == before


def test_a_snapshot_answers_without_river_or_crfsuite(tmp_path):
    rows = [row | as_acts(row) for row in household(30)]
    Snapshot(Pupil(*rows).rebuild().learner.parser).save(tmp_path / "model.sluice")
    script = (
        "import sys; from sluice.engine import Snapshot;"
        "result = Snapshot.load('model.sluice').parse('play some jazz');"
        "print(result.slots[0].value, *{'river', 'pycrfsuite'} & sys.modules.keys())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == ["jazz"]
