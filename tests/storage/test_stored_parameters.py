"""A stored model answers by its own parameters, whatever the code's defaults have become."""

import copy
import json
import sqlite3
from contextlib import closing

import msgpack
import pytest

from sluice.engine import Snapshot, StateError
from sluice.engine.numeric.parameters import dump_parameters
from sluice.engine.pipeline.parameters import DEFAULTS
from sluice.engine.pipeline.parser import Parser
from sluice.engine.schema.validation import read_request
from sluice.engine.serving.feeds import PathFeed, RegistryFeed
from sluice.engine.serving.replica import Replica
from sluice.engine.storage import migrations
from sluice.state import container
from sluice.state import migrations as state_migrations
from sluice.state.registry import index
from sluice.state.registry.index import Entry, Registry
from tests.helpers import Pupil, household, marked
from tests.stored import (
    RELEASES,
    assert_answers_as_recorded,
    assert_no_less_accurate,
    copy_of,
    each_release,
)
from tests.support import ZORBLAT, answers, batch, labelled


def heard(row):
    """A row as a recogniser's list in a context, with acts beside its intent and slots."""
    text = row["text"]
    acts = [f'inform({s["slot"]}="{text[s["start"] : s["end"]]}")' for s in row["slots"]]
    swapped = text.replace("jazz", "soul").replace("hall", "attic").replace("six", "ten")
    nbest = [{"text": swapped, "p": 0.5}, {"text": text, "p": 0.499}, {"text": text[2:]}]
    return row | {"nbest": nbest, "context": ['confirm(room="hall")'], "acts": acts}


ROWS = [
    {"values": {"room": ["living room", "room", "hall", "attic"], "place": ["Leeds", "Oslo"]}},
    *household(100),
    *map(heard, household(60, seed=1)),
    {"text": "", "acts": ["silence()"], "intent": "silence"},
    {"text": "tell me a joke", "intent": "joke"},
    marked("wake me at [6:45](time)", "alarm"),
]
LATE = [
    marked("hold my [red parcel](item) and [the box](item)", "hold"),
    marked("hold [the key](item)", "hold", context=["request(item)"]),
    marked("hold it in the [hall](room)", "hold"),
    {"remove_values": {"genre": ["opera"], "item": ["crate"]}},
    {"values": {"genre": ["please please me", "Полька", "philharmonic", "bagpipe", "bagpipes"]}},
    {"remove_values": {"item": ["old sack"]}},
    *(marked(f"send it from [{a}](source) to [{b}](target)", "send") for a, b in ["ab", "cd"]),
    *(marked(f"tag it as [{name}](name)", "tag") for name in ["Jonathan", "Imogen", "Tobias"]),
    marked("hold a [cup and saucer](item)", "hold"),
    *[{"text": "play bagpipes", "intent": "music"}] * 9,
    marked("dim the porch and hold on", "lights"),
    {"text": "a joke now please me", "intent": "jest"},
    {"values": {"genre": ["marble", "marple"]}},
    *[{"text": "play marble", "intent": "music"}] * 9,
    *(
        marked(f"jot down [{n}](note)", "note")
        for n in ["oil the chain", "fix a gutter", "get more trays"]
    ),
    *({"text": text, "intent": "cheer"} for text in ["cheers", "cheers again", "hooray"]),
    {"text": "42", "intent": "number", "acts": ["number()"]},
    {"text": "thanks not now", "intent": "joke", "acts": ["thankyou()"]},
]
# These belong to features that are off in this model, or that are always zero.
IDLE = [
    "intents.features.long_sentence",
    "items.features.characters",
    "items.features.negation",
    "items.features.character_ngram",
    "reranker.weights.crf.none",
]
PROBES = [
    *household(40, seed=2),
    *map(heard, household(40, seed=3)),
    {"nbest": ["dim the hall", "dim the whole", "tim the attic porch garage", "play folk"]},
    {"nbest": [{"text": "dim the", "p": 0.6}, {"text": "dim the hall attic porch", "p": 0.4}]},
    *({"text": text} for text in ["", "tell a joke", "wake me at 7:15", "play " + "z" * 30]),
    *({"text": f"hold my {what}"} for what in ["big old blue crate", "cup and my red parcel"]),
    *({"text": text} for text in ["play some opera", "hold my crate", "play please please me"]),
    *(
        {"text": f"play {word}"}
        for word in ["jzaz", "jazzz", "tecno", "techmo", "dechno", "souls", "soulish"]
    ),
    *({"text": f"play {word}"} for word in ["польку", "filharmonik", "phalhirmonic", "bagpipez"]),
    *({"text": f"dim the {word}"} for word in ["hallside", "atticside", "Attic", "Big Attic"]),
    *(
        {"text": f"tag it as {name}"}
        for name in ["Jonathon", "Jonathann", "Kai", "thanks", "Imogem"]
    ),
    *(
        {"text": text}
        for text in ["77", "tell me 1 2 3", "hold my old sack", "send it from b to a"]
    ),
    *({"text": text} for text in ["hi, don't dim the hall", "thanks, not now", "hold my Cup"]),
    *({"text": f"dim the hall{joint} play some folk"} for joint in [" and", ".", " and soul and"]),
    *({"text": text} for text in ["play folk and tell me a joke", "hold my cup and start a timer"]),
    {"text": "put on jazz, turn on the lights in the hall for me"},
    *({"text": f"play {word}"} for word in ["agpipe", "hilharmonic", "techno", "folks", "полькой"]),
    *({"text": text} for text in ["hold my jug and saucer", "hold my tin and dim the hall"]),
    *({"text": text} for text in ["Dim the hall. Play folk.", "play jazz. hold it", "tell a jest"]),
    {"text": "hold my cup and saucer and play some folk"},
    *({"text": text} for text in ["a joke now", "play marale", "dim the hall and saucer timer on"]),
    *({"text": f"start a timer and {end}"} for end in ["hold it", "turn it up", "hold a cup"]),
    *(
        {"text": f"{start} and {end}"}
        for start in ["play some zydeco", "get me to Ulm", "set a timer for an hour"]
        for end in ["joke", "ten", "jazz", "two hours", "Leeds"]
    ),
    *({"text": text} for text in ["jot down turn on the lights in the hall", "cheers Jarvis"]),
    *({"text": text} for text in ["don't start a timer", "start a timer but never count down"]),
    {"text": "hold the cup", "context": ["request(item)"]},
    {"text": "put on jazz and blues and folk and soul in the hall and the attic for an hour"},
]


@pytest.fixture(scope="module")
def stored(kernels):
    return Pupil(*ROWS).rebuild().learn(*LATE).learner.parser.dump()


def behaviour(document):
    snapshot = Snapshot(Parser.load(document))
    requests = [snapshot.parse(probe) for probe in PROBES]
    return requests, [snapshot.parser.scope_score(read_request(probe)) for probe in PROBES]


def paths(parameters):
    for name, value in parameters.items():
        yield from ([name, *rest] for rest in (paths(value) if isinstance(value, dict) else [[]]))


def edited(stored, path, value):
    """With a parameter set, or with None, left out."""
    document = copy.deepcopy(stored)
    part = document["model"]["parameters"]
    for name in path[:-1]:
        part = part[name]
    part.pop(path[-1], None)
    if value is not None:
        part[path[-1]] = value
    return document


def test_a_parse_reads_each_parameter_from_the_stored_model(stored):
    """One that the code read from a default of its own would change nothing here."""
    # English examples turn off the search for endings and compounds.
    inflecting = edited(stored, ["reading", "correction", "isolating_share"], 0.9)
    models, unread = [(model, behaviour(model)) for model in (stored, inflecting)], []

    def changes_something(path, value):
        try:
            return any(behaviour(edited(model, path, value)) != before for model, before in models)
        except StateError:
            return False

    for path in paths(stored["model"]["parameters"]):
        if not any(changes_something(path, value) for value in (0, 0.9, 1, 2, 30, -1, 1e4)):
            unread.append(".".join(path))
    assert unread == IDLE


@pytest.mark.parametrize(
    "path",
    [
        ["reranker", "weights", "filler_words", "immature"],
        ["intents", "features", "characters"],
        ["item_values", "mass"],
        ["marginals", "weights", "is_known"],
        ["abstention", "weights", "pairs"],
    ],
    ids=".".join,
)
def test_a_feature_that_is_not_named_is_off(stored, path):
    unnamed = behaviour(edited(stored, path, None))
    assert unnamed == behaviour(edited(stored, path, 0.0)) != behaviour(stored)


def test_a_size_that_is_not_named_and_a_feature_that_is_not_known_are_refused(stored):
    with pytest.raises(StateError, match="damaged"):
        Parser.load(edited(stored, ["reranker", "search", "paths"], None))
    with pytest.raises(StateError, match=r"'phonemes'.*upgrade Sluice"):
        Parser.load(edited(stored, ["intents", "features", "phonemes"], 0.5))


def test_a_checkpoint_with_a_later_feature_is_refused_and_kept(open_engine, tmp_path):
    with open_engine(tmp_path) as engine:
        engine.learn_many(labelled(9))
    path = tmp_path / "checkpoint.msgpack"
    summary, model = migrations.read_model("checkpoint", path.read_bytes(), "")
    newer = edited(model, ["joint", "of_the_future"], 1.0)
    path.write_bytes(data := b"".join(container.pack("checkpoint", summary, newer)))
    for read in (Snapshot.load, open_engine):
        with pytest.raises(StateError, match=r"msgpack: .*upgrade Sluice, or delete this file"):
            read(tmp_path)
    assert path.read_bytes() == data


def test_a_learner_serves_a_model_of_other_parameters_until_it_has_relearnt_it(
    open_engine, tmp_path
):
    with open_engine(tmp_path) as engine:
        engine.learn_many(labelled(30))
        engine.rebuild()
        current = answers(engine)
    path = tmp_path / "checkpoint.msgpack"
    _, summary, model = container.unpack("checkpoint", path.read_bytes(), "")
    model = edited(model, ["marginals", "weights", "bias"], -3.0)
    container.write_atomically(path, container.pack("checkpoint", summary, model))

    engine = open_engine(tmp_path)
    assert answers(engine) == answers(Snapshot.load(tmp_path)) != current
    assert engine.status().relearn_pending
    engine.rebuild()
    assert (answers(engine), engine.status().relearn_pending) == (current, False)
    assert engine.snapshot().parser.dump()["model"]["parameters"] == dump_parameters(DEFAULTS)
    assert answers(Snapshot.load(tmp_path)) == current

    container.write_atomically(path, container.pack("checkpoint", summary, model))
    with pytest.raises(ZeroDivisionError):
        engine.process(batch(ZORBLAT, {"text": "hi"}), lambda outcomes: 1 / 0)
    assert answers(engine) == current


def test_every_format_has_a_step_and_a_step_changes_no_input():
    assert len(migrations.MODEL) + 1 == container.MODEL_FORMAT
    for kind, name in [("snapshot", "model.sluice"), ("checkpoint", "state/checkpoint.msgpack")]:
        format, _, model = container.unpack(kind, (RELEASES[0] / name).read_bytes(), name)
        untouched = copy.deepcopy(model)
        first = state_migrations.migrate(model, format, migrations.MODEL)
        assert state_migrations.migrate(model, format, migrations.MODEL) == first
        assert model == untouched


@each_release
def test_a_migrated_snapshot_is_saved_in_the_current_format(kernels, release):
    data = Snapshot.load(release / "model.sluice").to_bytes()
    assert msgpack.unpackb(data)["format"] == container.MODEL_FORMAT
    assert_answers_as_recorded(Snapshot.from_bytes(data), release / "model-answers.jsonl")


@each_release
@pytest.mark.parametrize("lost", [["checkpoint.msgpack"], ["checkpoint.msgpack", "activity.json"]])
def test_a_released_journal_alone_gives_the_model_with_its_crf(kernels, tmp_path, release, lost):
    state = copy_of(release, tmp_path) / "state"
    for name in lost:
        (state / name).unlink()
    assert_no_less_accurate(Snapshot.load(state), release / "model-answers.jsonl")


def test_a_checkpoint_whose_learner_cannot_be_migrated_is_relearnt_quietly(
    open_engine, tmp_path, caplog
):
    state = copy_of(RELEASES[0], tmp_path) / "state"
    assert_no_less_accurate(open_engine(state), RELEASES[0] / "model-answers.jsonl")
    assert not caplog.records


def test_a_registry_of_an_earlier_format_goes_through_each_step(tmp_path, monkeypatch):
    def renamed(document):
        entries = [entry | {"learner": "renamed"} for entry in document.get("snapshots", [])]
        return document | {"snapshots": entries, "learner": "renamed"}

    monkeypatch.setattr(state_migrations, "REGISTRY", [*state_migrations.REGISTRY, renamed])
    monkeypatch.setattr(index, "REGISTRY_FORMAT", index.REGISTRY_FORMAT + 1)
    listing = Registry(str(copy_of(RELEASES[0], tmp_path) / "registry")).listing()
    assert [entry.learner for entry in listing.snapshots] == ["renamed"] * 3
    assert listing.rolled_back


@pytest.mark.parametrize("newer", ["snapshot", "feature", "registry", "journal"])
def test_a_replica_serves_on_when_it_meets_what_a_later_sluice_wrote(open_engine, tmp_path, newer):
    engine, registry = open_engine(tmp_path / "state"), Registry(str(tmp_path / "registry"))
    engine.learn_many(labelled(9))
    entry = Entry(version=9, crf_version=0, examples=9, learner="")
    registry.publish(engine.snapshot().to_bytes(), entry)
    feed = PathFeed(tmp_path / "state") if newer == "journal" else RegistryFeed(registry)
    replica = Replica(feed, every=None)
    before = replica.snapshot()

    engine.learn(ZORBLAT)
    model = edited(engine.snapshot().parser.dump(), ["joint", "of_the_future"], 1.0)
    data = b"".join(container.pack("snapshot", {}, model))
    if newer == "snapshot":
        data = msgpack.packb(msgpack.unpackb(data) | {"format": container.MODEL_FORMAT + 1})
    registry.publish(data, entry)
    if newer == "registry":
        (tmp_path / "registry" / "registry.json").write_text(json.dumps({"format": 99}))
    with closing(sqlite3.connect(tmp_path / "state" / "journal.sqlite")) as journal:
        journal.execute("PRAGMA user_version = 99")
    replica.refresh()
    assert replica.snapshot() is before
    assert "upgrade Sluice. Still answering from version 9" in replica.status().notes["model"]
