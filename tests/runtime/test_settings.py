"""The `settings` message."""

import pytest

from sluice.engine import MessageError, Snapshot
from tests.helpers import household, marked
from tests.support import append, batch, from_lines

BUSES = [{"values": {"line": ["7", "21"]}}, marked("bus [7](line)", "bus")]


def line(model, text):
    return [slot.value for slot in model.parse(text).slots]


def test_min_confidence_acts_at_once_and_is_kept(open_engine, tmp_path):
    unsure = "set the hall"
    with open_engine(tmp_path) as engine:
        engine.learn_many(household(60))
        p = engine.parse(unsure).intent.p
        receipt = engine.learn({"settings": {"min_confidence": (1 + p) / 2}})
        engine.learn({"settings": {"language": "en"}})
        assert (receipt.effect, engine.parse(unsure).intent) == ("settings", None)
        assert engine.parse("dim the hall").intent.name == "lights"
        snapshot = Snapshot.from_bytes(engine.snapshot().to_bytes())
    (tmp_path / "checkpoint.msgpack").unlink()
    for model in (snapshot, Snapshot.load(tmp_path), engine := open_engine(tmp_path)):
        assert model.parse(unsure).intent is None
    engine.learn({"settings": {"min_confidence": 0}})
    assert engine.parse(unsure).intent is not None


def test_a_language_that_comes_late_is_taken_by_the_next_rebuild(open_engine, tmp_path):
    engine = open_engine(tmp_path)
    engine.learn_many([{"settings": {"language": "fr"}}, *BUSES])
    assert line(engine, "bus vingt et un") == ["21"]
    engine.rebuild()
    engine.learn({"settings": {"language": "DE"}})
    assert engine.status().relearn_pending
    engine.rebuild()
    assert not engine.status().relearn_pending
    assert (
        line(engine, "bus einundzwanzig")
        == line(Snapshot.load(tmp_path), "bus einundzwanzig")
        == ["21"]
    )


def test_the_commands_learn_print_and_export_settings(sluice, open_engine, tmp_path):
    settings = {"settings": {"language": "pt-BR"}}
    append(tmp_path / "a.jsonl", *BUSES, settings)
    assert "1 settings change applied" in sluice("learn", "a.jsonl", "--state", "s").stderr
    assert from_lines(sluice("examples", "s").stdout)[-1] == settings
    with open_engine(tmp_path / "s") as engine:
        engine.learn({"settings": {"language": "fr"}})
    sluice("export", "s", "m.sluice")
    assert line(Snapshot.load(tmp_path / "m.sluice"), "bus vingt et un") == ["21"]


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ("de", "settings"),
        ({"langauge": "de"}, "settings"),
        ({"language": "German"}, "settings.language"),
        ({"min_confidence": 70}, "settings.min_confidence"),
        ({"min_confidence": True}, "settings.min_confidence"),
    ],
)
def test_a_bad_setting_is_refused_by_name(open_engine, settings, field):
    with pytest.raises(MessageError) as refused:
        open_engine().learn({"settings": settings})
    assert refused.value.field == field


def test_an_utterance_may_have_settings_of_its_own(open_engine):
    engine, own = open_engine(), {"text": "hello", "settings": {"volume": 3}}
    assert engine.learn(own | {"intent": "greet"}).effect == "learnt"
    assert engine.parse(own).intent.name == "greet"


def test_another_edit_ignores_the_senders_settings_but_does_not_lose_sluices(open_engine):
    engine = open_engine()
    assert engine.learn(BUSES[0] | {"settings": {"volume": 3}}).effect == "values"
    assert engine.learn({"retract": "x", "settings": "loud"}).effect == "unchanged"
    with pytest.raises(MessageError, match="send two messages"):
        engine.learn(BUSES[0] | {"settings": {"language": "de"}})


def test_a_failed_batch_leaves_the_language_as_it_was(open_engine):
    def fail(outcomes):
        raise OSError

    engine = open_engine()
    with pytest.raises(OSError):
        engine.process(batch({"settings": {"language": "de"}}, {"text": "bus"}), fail)
    engine.learn_many(BUSES)
    assert line(engine, "bus twenty one") == ["21"]
    engine.learn_many({"settings": {"language": code}} for code in ("de", "fr"))
    engine.rebuild()
    with pytest.raises(OSError):
        engine.process(batch(BUSES[1], {"text": "bus"}), fail)
    assert line(engine, "bus vingt et un") == ["21"]
