"""Real files from other projects, which are kept beside the public corpora."""

import pytest

from benchmarks.corpora import FOLDER
from tests.formats.reading import examples, faults, messages, values

SAMPLES = FOLDER.parent / "samples"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"no sample files in {SAMPLES}")


@pytest.mark.parametrize(
    ("name", "rows", "spans"),
    [
        ("rasa/financial-demo-nlu.yml", 574, 258),  # as Rasa 3.6 loads these two
        ("rasa/demo-rasa.json", 42, 14),
        ("snips/beverage_dataset.json", 7, 10),
        ("snips/flights_dataset.json", 8, 16),
        ("conll/xsid-ja.valid.conll", 150, 195),
        ("bio", 700, 1794),
        ("alex/pti-cs-bootstrap.sem", 306, 0),
        ("alex/towninfo-train.sem", 96, 0),
        ("dstc2", 3, 0),
    ],
)
def test_datasets(name, rows, spans):
    read = examples(SAMPLES / name)
    assert not faults(SAMPLES / name)
    assert len({example.id for example in read}) == rows
    assert sum(len(example.slots or ()) for example in read) == spans


def test_the_dstc2_ontology():
    assert set(values(SAMPLES / "dstc2")) == {"area", "food", "name", "pricerange"}


@pytest.mark.parametrize(
    ("name", "hypotheses", "scored"),
    [
        ("aws-transcribe-alternatives.json", 10, False),
        ("google-stt.json", 1, True),
        ("deepgram.json", 1, True),
        ("whisper-timestamped.json", 1, False),
    ],
)
def test_recognisers(name, hypotheses, scored):
    [request] = messages(SAMPLES / "asr" / name)
    assert (len(request.nbest), request.nbest[0].p is not None) == (hypotheses, scored)
    assert len(request.nbest[0].text.split()) > 40
