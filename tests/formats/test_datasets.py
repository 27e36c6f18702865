"""What each dataset format means."""

import json
import shutil

import pytest

from sluice.connectors.formats import detect, read_dataset, read_records
from sluice.engine.schema.messages import Example, Hypothesis, Request
from sluice.state.errors import SluiceError
from tests.formats.reading import FIXTURES, examples, faults, frames, messages, spans, values, write

LONDON = {"London": ("London", "the smoke")}


def rasa(*lines, intent="book"):
    return f"nlu:\n- intent: {intent}\n  examples: |\n" + "".join(f"    {x}\n" for x in lines)


def test_rasa_yaml():
    path = FIXTURES / "nlu.yml"
    assert frames(path) == [
        ("a train to Plzeň", "book", [("city", "Plzeň")]),
        (
            "from Leeds to the smoke",
            "book",
            [("city:from", "Leeds"), ("city:to", "the smoke", "London")],
        ),
        ("two seats: by the window # if free", "book", [("seats", "two", "2")]),
        ("go ahead", "yes", []),
    ]
    cities = {"Leeds": ("Leeds",)} | LONDON
    assert values(path) == {"city": cities, "city:from": cities, "city:to": cities}
    assert read_dataset(path).notes == ["regular expressions"]


@pytest.mark.parametrize(
    ("marked", "text", "slots"),
    [
        ("🚕 to [Leeds](city)'s", "🚕 to Leeds's", [("city", "Leeds")]),
        ("at [noon](time:12:00)", "at noon", [("time", "noon", "12:00")]),
        ('[five]{"entity": "n", "value": 5, "group": "1"}', "five", [("n", "five", "5")]),
        ('[Ga][{"entity": "a"}, {"entity": "b"}]', "Ga", [("a", "Ga"), ("b", "Ga")]),
        ("a [b] (c) [] [d](e", "a [b] (c) [] [d](e", []),
    ],
)
def test_rasa_markup(marked, text, slots, tmp_path):
    assert frames(write(tmp_path / "nlu.yml", rasa(f"- {marked}"))) == [(text, "book", slots)]


def test_what_a_rasa_file_loses_is_said_once(tmp_path):
    content = rasa("- to [York] (city)", "- to [Hull] (city)", "- hi", "- hi") + "stories: []\n"
    assert read_dataset(write(tmp_path / "nlu.yml", content)).notes == [
        "brackets that are not quite [words](slot): they are read as text (2)",
        "exact repeats of an example, which Rasa drops too",
        "the section 'stories'",
    ]


def test_an_inline_value_holds_for_its_own_entity_only(tmp_path):
    path = write(tmp_path / "nlu.yml", rasa("- [m](size:medium)", "- a [M](size)", "- 2 [m](unit)"))
    assert [spans(example) for example in examples(path)] == [
        [("size", "m", "medium")],
        [("size", "M", "medium")],
        [("unit", "m")],
    ]


def test_a_bad_rasa_line_costs_no_other(tmp_path):
    content = rasa("- one", "two", "- [3]{entity: n}", "- four") + "- examples: |\n    - five\n"
    path = write(tmp_path / "nlu.yml", content)
    assert [example.text for example in examples(path)] == ["one", "four"]
    assert sorted(faults(path)) == ["nlu.yml:5", "nlu.yml:6", "nlu.yml:8"]


def test_a_rasa_project_is_its_data_folder(tmp_path):
    write(tmp_path / "data/nlu/trips.YML", rasa("- to [the smoke](city)"))
    write(
        tmp_path / "data/synonyms.yaml", "nlu:\n- synonym: London\n  examples: |\n    - the smoke"
    )
    write(tmp_path / "data/rules.yml", "rules: []")
    write(tmp_path / "data/._trips.yml", b"\0\5\26")
    write(tmp_path / "tests/held_out.yml", rasa("- never learnt"))
    for folder in (tmp_path, tmp_path / "data"):
        assert frames(folder) == [("to the smoke", "book", [("city", "the smoke", "London")])]
        assert values(folder) == {"city": LONDON}
    write(tmp_path / "data/broken.yml", "nlu: [")
    assert len(examples(tmp_path)) == 1
    assert "broken.yml:2: is not valid YAML" in faults(tmp_path)["data"]


def test_rasa_json():
    assert frames(FIXTURES / "rasa.json") == [
        ("a train to the smoke", "book", [("city", "the smoke", "London")]),
        ("děkuji", "thank", []),
    ]
    assert values(FIXTURES / "rasa.json") == {"city": {"Leeds": ("Leeds",)} | LONDON}


def test_a_lookup_table_may_name_a_file_under_the_dataset_only(tmp_path):
    write(tmp_path / "data/cities.txt", "Leeds\r\n\r\nYork\r\n")
    private = write(tmp_path / "private.txt", "not for the model")
    files = ["data/cities.txt", "../private.txt", "private.txt", str(private)]
    tables = [{"name": "city", "elements": file} for file in files]
    path = write(
        tmp_path / "data/nlu.json", json.dumps({"rasa_nlu_data": {"lookup_tables": tables}})
    )
    assert values(path) == {"city": {"Leeds": ("Leeds",), "York": ("York",)}}
    assert len(faults(path)) == 3


def test_snips():
    path = FIXTURES / "snips.json"
    assert frames(path) == [
        ("a train to the smoke's centre", "book", [("to", "the smoke", "London")]),
        ("leave Plzeň today", "book", [("from", "Plzeň"), ("when", "today")]),
    ]
    assert values(path) == {"city": LONDON, "to": LONDON, "from": LONDON}


def test_snips_synonyms_can_be_turned_off(tmp_path):
    content = (
        (FIXTURES / "snips.json").read_bytes().replace(b'synonyms": true', b'synonyms": false')
    )
    path = write(tmp_path / "snips.json", content)
    assert spans(examples(path)[0]) == [("to", "the smoke")]
    assert values(path)["city"] == {"London": ("London",)}


def test_conll_with_comments():
    assert frames(FIXTURES / "trips.conll") == [
        ("to New York, please", "book", [("city", "New York")]),
        ("drop Plzeň", "cancel", [("city", "Plzeň")]),
    ]


@pytest.mark.parametrize(
    "tags",
    ["O B-n I-n B-n O", "O I-n I-n B-n O", "O B-n E-n S-n O", "O B-n L-n U-n O", "O B-n E-n I-n O"],
)
def test_every_tagging_scheme_gives_the_same_spans(tags, tmp_path):
    pairs = zip(["#", "20", "1", "3", "#now"], tags.split(), strict=True)
    content = "-DOCSTART- -X- O\n\n" + "".join(f"{token} NN {tag}\n" for token, tag in pairs)
    expected = [("# 20 1 3 #now", None, [("n", "20 1"), ("n", "3")])]
    assert frames(write(tmp_path / "train.txt", content)) == expected


def test_a_bad_conll_sentence_costs_no_other(tmp_path):
    path = write(tmp_path / "a.conll", "to O\nYork city\n\nto\nHull B-city\n\nhi O\n")
    assert frames(path) == [("hi", None, [])]
    assert "'York' has the tag 'city'" in faults(path)["a.conll:1"]
    assert "lacks its token or its tag" in faults(path)["a.conll:4"]


@pytest.mark.parametrize("name", ["bio", "bio/seq.in", "bio/label"])
def test_bio_folders(name):
    assert frames(FIXTURES / name) == [
        ("to new york please", "book", [("city", "new york")]),
        ("drop plzeň", "cancel", [("city", "plzeň")]),
    ]


def test_bio_files_must_line_up(tmp_path):
    folder = shutil.copytree(FIXTURES / "bio", tmp_path / "train")
    write(folder / "label", "\ncancel\n")
    assert [example.intent for example in examples(folder)] == [None, "cancel"]
    write(folder / "seq.out", "O O\nO O\n")
    assert "2 tags for 4 words" in faults(folder)["seq.in:1"]
    write(folder / "label", "cancel\n")
    with pytest.raises(SluiceError, match=r"has 1 lines where seq\.in has 2"):
        messages(folder)
    with pytest.raises(SluiceError, match=r"name one of .*train"):
        messages(tmp_path)


@pytest.mark.parametrize("name", ["talk.sem", "talk.trn"])
def test_alex_pairs_lines_by_key(name):
    assert messages(FIXTURES / name) == [
        Example("fish & chips", id="a.wav", acts=('inform(food="fish & chips")',)),
        Example("děkuji", id="b.wav", acts=("thankyou()", "bye()")),
    ]


def test_alex_lines_without_a_partner(tmp_path):
    write(tmp_path / "a.trn", "1 => hello\nstray\n")
    path = write(tmp_path / "a.sem", "2 => bye()\n")
    assert messages(path)[0] == Request("hello", id="1")
    assert sorted(faults(path)) == ["a.sem:1", "a.trn:2"]


def test_dstc():
    heard = (Hypothesis("tie food", logp=-0.4), Hypothesis("thai food", logp=-1.2))
    apology = ('canthelp(food="thai")', 'canthelp(count="0")')
    acts = ('inform(food="thai")', "hello()")
    assert examples(FIXTURES / "dstc") == [
        Example("thai food", heard, ("request(food)",), "call-1:0", acts=acts),
        Example("noise", (Hypothesis(""),), apology, "call-1:1", acts=()),
    ]
    assert values(FIXTURES / "dstc") == {"food": {"thai": ("thai",), "greek": ("greek",)}}
    assert values(FIXTURES / "dstc/ontology_town.json") == values(FIXTURES / "dstc")
    assert examples(FIXTURES / "dstc/call-1/label.json") == examples(FIXTURES / "dstc")


def test_csv():
    assert frames(FIXTURES / "trips.csv") == [
        ("a train to Plzeň please", "book", [("city", "Plzeň")]),
        ('well, cancel my "early" ticket', "cancel", []),
        ("from Leeds to York", "book", [("city", "Leeds", "leeds"), ("city", "York")]),
        ("yes", "yes", []),
        ("the number seven", "7", []),
    ]


def test_tsv_with_acts():
    assert [(e.acts, e.context, e.slots) for e in messages(FIXTURES / "trips.tsv")] == [
        (('inform(food="thai")', "request(phone)"), ("request(food)",), None),
        (('inform(="dontcare")',), ("request(area)",), None),
        (("thankyou()",), None, None),
    ]


def test_a_blank_cell_is_unknown(tmp_path):
    content = "text,intent,acts,Out of scope,by\na,x,,,me\nb,,[],,\nc,,,TRUE,\nd,,,,\n"
    path = write(tmp_path / "a.csv", content)
    assert [record.message for record in read_records(path)] == [
        Example("a", intent="x"),
        Example("b", acts=()),
        Example("c", out_of_scope=True),
        Request("d"),
    ]
    assert read_dataset(path).notes == ["the column 'by'"]


def test_a_bad_csv_row_costs_no_other(tmp_path):
    content = 'text,intent\n"open,x\none,x\n"two\nlines",x\nwell, no,x\n,x\nlast,x\n'
    path = write(tmp_path / "a.csv", content)
    assert [example.text for example in examples(path)] == ["one", "two\nlines", "last"]
    found = faults(path)
    assert "never closed" in found["a.csv:2"]
    assert "in double quotes" in found["a.csv:6"]
    assert "is blank" in found["a.csv:7"]


def test_tsv_need_not_quote_its_quotes(tmp_path):
    texts = ['"so it goes', 'a screen of 12"', '"yes" he said']
    path = write(tmp_path / "a.tsv", "text\tintent\n" + "".join(f"{t}\tx\n" for t in texts))
    assert [example.text for example in examples(path)] == texts


def test_a_table_of_one_column_keeps_its_commas(tmp_path):
    path = write(tmp_path / "a.csv", 'text\nwell, no\n"yes, do"\n')
    assert messages(path) == [Request("well, no"), Request("yes, do")]


def test_plain_text_is_a_request_a_line(tmp_path):
    assert messages(FIXTURES / "requests.txt") == [
        Request("a train to Plzeň"),
        Request("cancel it, please"),
    ]
    assert list(faults(write(tmp_path / "a.txt", b"one\ncaf\xe9\n"))) == ["a.txt:2"]


def test_as_requests_a_dataset_loses_its_labels_even_bad_ones(tmp_path):
    path = write(tmp_path / "a.csv", "id,text,acts\n4,to [York](city),oops\n")
    assert [r.message for r in read_records(path, as_request=True)] == [Request("to York", id="4")]


@pytest.mark.parametrize(
    "names",
    [["bio", "bio/label"], ["talk.sem", "talk.trn"], ["dstc/call-1", "dstc/call-1/log.json"]],
)
def test_a_dataset_has_one_origin_whichever_file_is_named(names):
    assert {read_dataset(FIXTURES / name).origin for name in names} == {FIXTURES / names[0]}


def ids(tmp_path, rows, header="text,intent"):
    return [e.id for e in examples(write(tmp_path / "a.csv", "\n".join([header, *rows])))]


def test_ids_survive_edits_to_labels_and_to_other_rows(tmp_path):
    york, hello = ids(tmp_path, ["to York,book", "hello,greet"])
    edited = ids(tmp_path, ["new,greet", "hello,greet", "to  [York](city),travel"])
    assert edited[1:] == [hello, york]
    assert "York" not in york


def test_rows_that_share_words_or_an_id_are_all_kept(tmp_path):
    assert len(set(ids(tmp_path, ["yes,affirm"] * 3))) == 3
    shared = ids(tmp_path, ["7,a,x", "7,b,x", "7,b,y"], header="id,text,intent")
    assert (shared[0], len(set(shared))) == ("7", 3)


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("a.json", '{"text": "a"}\n{"text": "b"}\n', "jsonl"),
        ("a.json", '{"text": "cut\n{"text": "b"}\n', "jsonl"),
        ("a.json", '[\n{"text": "a"}\n]', "json"),
        ("a.json", '{"intents": {}, "entities": {}}', "snips"),
        ("a.json", '{"kind": "result", "text": "a", "intents": []}', "jsonl"),
        ("a.txt", 'noise\n{"text": "b"}\n', "jsonl"),
        ("a.txt", "text\tintent\nhi\tgreet\n", "csv"),
        ("a.txt", "text\nplan B-52\n{name} is here\n", "text"),
        ("bot.log.1", "", "jsonl"),
        ("training", "version: '3.1'\nnlu:\n", "rasa"),
    ],
)
def test_the_shape_settles_what_the_name_does_not(name, content, format, tmp_path):
    assert detect(write(tmp_path / name, content), None) == format


def test_a_given_format_overrides_the_name(tmp_path):
    assert messages(write(tmp_path / "a.csv", "text"), "text") == [Request("text")]
    with pytest.raises(SluiceError, match="choose from jsonl"):
        detect(tmp_path, "excel")
