"""Recognisers' JSON and Rasa's events, as a record and as a file. All are model-written."""

import json

import pytest

from sluice.connectors.formats import decode, interpret, read_records
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Example, Hypothesis, Request, Skipped
from tests.formats.reading import write

A, B = "dim the hall", "dim the whole"
SILENCE = [Hypothesis("")]
RANKED = [Hypothesis(A), Hypothesis(B)]


def piece(*texts, confidence=None, **keys):
    first, *others = [{"transcript": text} for text in texts]
    return {"alternatives": [first | {"confidence": confidence}, *others], **keys}


def aws_live(*texts, partial=False):
    results = [
        {"IsPartial": partial, "ChannelId": f"ch_{n % 2}", "Alternatives": [{"Transcript": text}]}
        for n, text in enumerate(texts)
    ]
    return {"Transcript": {"Results": results}}


def aws_channels(*texts, **keys):
    def item(word):
        kind = "punctuation" if word == "." else "pronunciation"
        return {"type": kind, "alternatives": [{"content": word, "confidence": "0.9"}]}

    channels = [
        {"channel_label": f"ch_{n}", "items": list(map(item, text.split()))}
        for n, text in enumerate(texts)
    ]
    mixed = [{"transcript": " ".join(texts)}]
    return {"results": {"transcripts": mixed, "channel_labels": {"channels": channels}, **keys}}


def unscored(text, **keys):
    return {"alternatives": [{"transcript": text}], **keys}


def azure_batch(*texts):
    phrases = [{"channel": n % 2, "nBest": [{"itn": text}]} for n, text in enumerate(texts)]
    return {"recognizedPhrases": phrases}


def segment(text, avg_logprob=-0.3, no_speech_prob=0.0):
    return {"start": 0, "text": text, "avg_logprob": avg_logprob, "no_speech_prob": no_speech_prob}


HEARD = {
    "vosk": (
        {"alternatives": [{"text": f" {A}", "confidence": 312.4}, {"text": B, "confidence": 310}]},
        [Hypothesis(A, logp=312.4), Hypothesis(B, logp=310.0)],
    ),
    "google": ({"results": [piece(A, B, confidence=0.8)]}, [Hypothesis(A, 0.8), Hypothesis(B)]),
    "google, zero for unset": ({"results": [piece(A, B, confidence=0.0)]}, RANKED),
    "google, in pieces": (
        {
            "results": [
                piece("dim", confidence=0.5),
                piece(" the hall", " the whole", confidence=0.5),
            ]
        },
        [Hypothesis(A, 0.25), Hypothesis(B)],
    ),
    "google, two channels": (
        {"results": [piece(A, channelTag=1), piece("hello", channelTag=2)]},
        [Hypothesis(A)],
    ),
    "google, an operation": ({"done": True, "response": {"results": [piece(A, B)]}}, RANKED),
    "google, a streaming result": (piece(A, B, isFinal=True), RANKED),
    "google, silence": ({"totalBilledTime": "2s"}, SILENCE),
    "google, two channels in snake_case": (
        {"results": [piece(t, channel_tag=n) for t, n in [("dim", 1), ("hi", 2), ("the hall", 1)]]},
        [Hypothesis(A)],
    ),
    "google, a silent first channel": (
        {"results": [piece("", channelTag=1), {"channelTag": 1}, piece(A, channelTag=2)]},
        [Hypothesis(A)],
    ),
    "google, no alternatives at first": (
        {"results": [{"resultEndTime": "1s"}, piece(A, confidence=0.5), piece("")]},
        [Hypothesis(A, 0.5)],
    ),
    "google, no alternatives at all": (
        {"results": [{"languageCode": "en-us"}], "total_billed_time": "2s"},
        SILENCE,
    ),
    "google, a final result with none": ({"results": [{"is_final": True}]}, SILENCE),
    "google, a final result and an interim one": (
        {"results": [unscored(A, isFinal=True), unscored(" and")]},
        [Hypothesis(A)],
    ),
    "google, a batch with no score": (
        {
            "results": [unscored(A, resultEndOffset="1s")],
            "metadata": {"totalBilledDuration": "2s"},
        },
        [Hypothesis(A)],
    ),
    "google, a silent operation": ({"response": {"totalBilledTime": "2s"}}, SILENCE),
    "aws, two channels": (aws_channels("", f"{A} .", "hello"), [Hypothesis(f"{A}.")]),
    "aws, two channels in segments": (
        aws_channels(
            A,
            "hello",
            segments=[piece(A, B, channel_label="ch_0"), piece("hello", channel_label="ch_1")],
        ),
        RANKED,
    ),
    "aws, two channels streaming": (aws_live("dim", "hello", "the hall"), [Hypothesis(A)]),
    "aws, a silent channel streaming": ({"TranscriptEvent": aws_live("", A)}, [Hypothesis(A)]),
    "azure, two channels": (azure_batch("dim", "hello", "the hall"), [Hypothesis(A)]),
    "azure, a silent first channel": (azure_batch("", A), [Hypothesis(A)]),
    "aws": ({"results": {"segments": [piece("dim"), piece("the hall", "the whole")]}}, RANKED),
    "aws, no alternatives": ({"results": {"transcripts": [{"transcript": A}]}}, [Hypothesis(A)]),
    "aws, streaming": (aws_live(A), [Hypothesis(A)]),
    "azure": (
        {"NBest": [{"Confidence": c, "ITN": t} for c, t in [(0.91, A), (0.95, B), (0.9, A)]]},
        RANKED,
    ),
    "azure, simple": ({"RecognitionStatus": "Success", "DisplayText": A}, [Hypothesis(A)]),
    "azure, batch": ({"recognizedPhrases": [{"nBest": [{"itn": A}, {"itn": B}]}]}, RANKED),
    "azure, no match": ({"RecognitionStatus": "NoMatch"}, SILENCE),
    "deepgram": (
        {"results": {"channels": [piece(""), piece(A, confidence=0.9), piece("hello")]}},
        [Hypothesis(A, 0.9)],
    ),
    "whisper": ({"text": A, "segments": [segment(" dim"), segment(" the hall")]}, [Hypothesis(A)]),
    "faster-whisper": (segment(f" {A}"), [Hypothesis(A)]),
    "whisper, made up over silence": (segment(" Thank you.", -1.4, 0.9), SILENCE),
}


@pytest.mark.parametrize(("data", "nbest"), HEARD.values(), ids=HEARD)
def test_each_recogniser_gives_the_same_list_as_a_record_and_as_a_file(data, nbest, tmp_path):
    assert list(decode(json.dumps(data).encode()).nbest) == nbest
    for indent in (None, 2):
        [record] = read_records(write(tmp_path / "heard.json", json.dumps(data, indent=indent)))
        assert list(record.message.nbest) == nbest


@pytest.mark.parametrize(
    "data",
    [
        {"partial": "dim"},
        {"results": [piece("dim", stability=0.1)]},
        {"results": [piece("dim", isFinal=False)]},
        aws_live(A, partial=True),
        {"type": "Results", "is_final": False, "channel": piece("dim")},
        {"type": "SpeechStarted", "channel": [0, 1], "timestamp": 0.5},
        {"results": [unscored("dim", resultEndTime="0.5s", languageCode="en-us")]},
        {"results": [unscored("dim")], "speechEventType": "SPEECH_EVENT_UNSPECIFIED"},
        {"results": [unscored("dim", stability=0.0)]},
        unscored("dim", result_end_offset="0.5s"),
        {"speechEventType": "END_OF_SINGLE_UTTERANCE"},
        {"results": [], "speech_event_type": 2, "speech_event_offset": "1s"},
        {"Id": "a1", "Text": "dim", "Offset": 100, "Duration": 900, "Channel": 0},
        {"Offset": 100},
        {"context": {"serviceTag": "a1"}},
        {"RecognitionStatus": "EndOfDictation"},
    ],
)
def test_interim_results_are_skipped(data):
    assert interpret(data) == Skipped()


def test_the_contracts_keys_may_stand_beside_a_recognisers():
    example = interpret({"results": [piece(A, B)], "id": 4, "intent": "dim", "context": ["hi()"]})
    assert example == Example(None, tuple(RANKED), ("hi()",), "4", "dim")


@pytest.mark.parametrize("key", ["alternatives", "results", "partial", "segments", "event", "type"])
def test_an_unknown_key_does_not_make_a_message_foreign(key):
    assert interpret({"text": A, key: "x", "timestamp": 1}) == Request(A)
    assert interpret({"text": A, key: [1]}) == Request(A)


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ({"alternatives": [{"text": A, "confidence": "high"}]}, r"alternatives\[0\].confidence"),
        ({"RecognitionStatus": "Error"}, "reported 'Error'"),
        ({"results": [], "error": {"code": 11, "message": "Too long"}}, "reported 'Too long'"),
        ({"Text": A}, "text.*is missing"),
        ({"results": [{"score": 1}]}, "is missing"),
        ({"results": [piece(*map(str, range(500)))]}, "limit of 100"),
    ],
)
def test_a_bad_result_is_refused_as_a_request(data, says):
    with pytest.raises(MessageError, match=says) as caught:
        interpret(data | {"id": "u1"})
    assert (caught.value.id, caught.value.is_request) == ("u1", True)


def test_a_whisper_segments_number_is_no_id(open_engine):
    engine = open_engine()
    for text in (A, B):
        engine.learn(interpret(segment(text) | {"id": 1, "intent": "dim"}))
    assert engine.status().examples == 2
    request = interpret({"id": 1.0, "seek": 0, "start": 0, "end": 1, "text": A})
    assert (request.id, request.meta) == (None, {"segment": 1})
    assert interpret(segment(A) | {"id": "call-1"}).id == "call-1"
    assert interpret({"id": 1, "segments": [segment(A) | {"id": 0}]}).id == 1


def test_a_file_may_hold_a_run_of_indented_results(tmp_path):
    run = "".join(json.dumps(data, indent=2) for data in [{"partial": "dim"}, {"text": A}])
    records = read_records(write(tmp_path / "vosk.out", run))
    assert [record.message for record in records] == [Skipped(), Request(A)]


USER = {
    "event": "user",
    "sender_id": "call-9",
    "timestamp": 1.5,
    "message_id": "m1",
    "text": A,
    "parse_data": {"intent": {"name": "dim", "confidence": 1.0}, "entities": []},
    "metadata": {},
}


def test_what_a_rasa_user_said_is_a_request_whatever_rasa_made_of_it():
    assert interpret(USER) == Request(A, id="m1", meta={"sender_id": "call-9"})


@pytest.mark.parametrize("text", ["/ when do you open", "/when do you open", "/", "/what?"])
def test_a_slash_does_not_make_a_sentence_a_button(text):
    assert interpret(USER | {"text": text}).text == text


@pytest.mark.parametrize("as_request", [False, True])
@pytest.mark.parametrize(
    "event",
    [
        USER | {"text": '/pick{"seat": "12A"}'},
        USER | {"text": "/ dim"},
        USER | {"text": "/SetSlots(seat=row 12)"},
        USER | {"text": "EXTERNAL: remind"},
        USER | {"metadata": {"is_external": True}},
        USER | {"text": None},
        USER | {"event": "bot"},
        {"event": "action", "name": "action_listen"},
        {"event": "reminder", "timestamp": 1.5, "intent": "remind"},
        {"event": "session_started", "sender_id": "call-9"},
    ],
)
def test_rasas_other_events_are_skipped(event, as_request):
    assert interpret(event, as_request=as_request) == Skipped()


def test_as_requests_only_utterances_count():
    assert interpret({"text": A, "intent": []}, as_request=True) == Request(A)
    for edit in ({"values": {}}, {"retract": "u1"}, {"id": "u1", "amend": True, "intent": "x"}):
        assert interpret(edit, as_request=True) == Skipped()
