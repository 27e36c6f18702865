from sluice.engine import Engine
from sluice.engine.evaluation import protocols
from sluice.engine.evaluation.scorecard import score
from sluice.engine.runtime.settle import settle
from sluice.engine.schema.messages import Example, Hypothesis, Request, ValueChange
from tests.support import batch

GAZETTEER = ValueChange({"food": {"thai": ("thai",)}})
# Each has an intent of its own, so only a model that has learnt one can get it right.
UNIQUE = [Example(f"word{n}", intent=f"intent{n}") for n in range(40)]


def held(*messages):
    changes, faults = settle(("", record) for record in batch(*messages).records)
    return changes, [place for place, _ in faults]


def parse_then_learn(changes):
    trials = protocols.trials_of_stream(changes)
    return [answer for trial in trials for answer in protocols.answer(*trial)]


def test_folds_score_each_example_once_and_keep_the_gazetteer_and_the_order():
    changes = [GAZETTEER, *UNIQUE]
    splits = protocols.folds(changes, 3)
    assert sorted(UNIQUE.index(row) for _, test in splits for row in test) == list(range(40))
    for train, test in splits:
        assert len(test) in (13, 14)
        assert train == [change for change in changes if change not in test]
    assert splits == protocols.folds(changes, 3) != protocols.folds(changes, 3, seed=1)


def test_larger_samples_hold_smaller_ones():
    small, large = (protocols.sample([GAZETTEER, *UNIQUE], size) for size in (5, 20))
    assert (len(small), len(large), small[0]) == (6, 21, GAZETTEER)
    assert small == [change for change in large if change in small]


def test_no_protocol_learns_an_example_before_scoring_it():
    assert score(protocols.held_out([(UNIQUE, UNIQUE)])).intents.accuracy == 1
    assert score(protocols.held_out(protocols.folds(UNIQUE, 2))).intents.accuracy == 0
    assert score(parse_then_learn(UNIQUE)).intents.accuracy == 0


def test_a_streams_curve_scores_each_stretch_by_itself():
    answers = list(parse_then_learn(UNIQUE[:25] * 2))
    points = [(p.learnt, p.scores["intent accuracy"]) for p in protocols.curve_of_stream(answers)]
    assert points == [(25, 0), (50, 1)]


def test_the_transcript_cannot_help_when_there_is_an_nbest_list():
    misheard = Example("word1", (Hypothesis("word2"),), intent="intent1")
    [(_, held_out)] = protocols.held_out([(UNIQUE, [misheard])])
    *_, (_, streamed) = parse_then_learn([*UNIQUE, misheard])
    assert held_out.intents[0].name == streamed.intents[0].name == "intent2"


def test_unseen_ignores_case_and_spacing():
    rows = [Example("Play  Jazz"), Example(nbest=(Hypothesis("play jazz"),)), Example("play soul")]
    assert protocols.unseen([GAZETTEER, Example("play jazz")], rows) == rows[2:]


def test_the_model_evaluated_is_the_one_that_an_engine_ends_with():
    genre = [{"slot": "genre", "start": 5, "end": 9}]
    messages = [
        {"id": "a", "text": "play jazz", "intent": "stop", "slots": genre},
        {"id": "b", "text": "stop it", "intent": "stop", "slots": []},
        {"id": "c", "text": "play soul", "intent": "play", "slots": genre},
        {"id": "d", "text": "order tea", "intent": "order"},
        {"text": "be quiet", "intent": "stop"},
        {"text": "be quiet", "intent": "stop"},
        {"id": "a", "amend": True, "intent": "play"},
        {"id": "b", "text": "stop it", "intent": "stop", "slots": []},
        {"retract": "d"},
    ]
    changes, _ = held(*messages)
    with Engine() as engine:
        for message in messages:
            engine.learn(message)
        engine.rebuild()
        served = engine.parse("play funk")
        assert changes == engine.archive.search()[::-1]
    evaluated = protocols.train(changes).parse(Request("play funk"))
    assert (evaluated.intents, evaluated.slots) == (served.intents, served.slots)


def test_an_amendment_labels_its_request_in_either_order_or_is_named():
    request, amendment = {"id": 7, "text": "jazz"}, {"id": "7", "amend": True, "intent": "play"}
    joined = [Example("jazz", id="7", intent="play")], []
    assert held(request, amendment) == held(amendment, request) == joined
    assert held(request | {"id": 8}, amendment) == ([], ["test:2"])


def test_an_amendment_that_finds_nothing_is_reported_with_its_id():
    [record] = batch({"id": "late", "amend": True, "intent": "play"}).records
    _, [(_, error)] = settle([("", record)])
    assert "'late'" in str(error)
