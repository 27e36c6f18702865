"""The ways that people and programs save a file give its clean result, or a named cause."""

import codecs
import csv
import gzip
import io
import json
import shutil
import tracemalloc

import pytest
import yaml

from sluice.connectors.formats import read_dataset
from sluice.engine.schema import limits
from sluice.engine.schema.errors import MessageError
from sluice.state.errors import SluiceError
from tests.formats.reading import FIXTURES, messages, write

JSON_FILES = ["rasa.json", "snips.json", "messages.json", "dstc/ontology_town.json"]
FILES = [
    *JSON_FILES,
    *["messages.jsonl", "nlu.yml", "trips.csv", "trips.tsv", "trips.conll", "requests.txt"],
    *["talk.sem", "talk.trn", "bio/seq.in", "bio/seq.out", "bio/label", "dstc/call-1/log.json"],
]


def text_of(name):
    return (FIXTURES / name).read_text(encoding="utf-8")


def assert_reads_as_clean(name, content, tmp_path, rename=str):
    path = shutil.copytree(FIXTURES, tmp_path / "saved") / name
    path.unlink()
    clean = messages(FIXTURES / name)
    assert clean
    assert not any(isinstance(message, MessageError) for message in clean)
    assert messages(write(path.with_name(rename(path.name)), content)) == clean


ANY_FILE = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "blank lines around": lambda text: f"\n\n{text}\n \n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("save", ANY_FILE.values(), ids=ANY_FILE)
@pytest.mark.parametrize("name", FILES)
def test_any_file(name, save, tmp_path):
    assert_reads_as_clean(name, save(text_of(name)), tmp_path)


@pytest.mark.parametrize("name", FILES)
def test_a_name_in_capitals_or_ending_in_gz(name, tmp_path):
    assert_reads_as_clean(name, text_of(name), tmp_path / "a", str.upper)
    packed = gzip.compress(text_of(name).encode())
    assert_reads_as_clean(name, packed, tmp_path / "b", "{}.gz".format)


def saved(rows, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue()


TABLES = {
    "semicolons": lambda rows: saved(rows, delimiter=";"),
    "tabs": lambda rows: saved(rows, delimiter="\t"),
    "all quoted": lambda rows: saved(rows, quoting=csv.QUOTE_ALL),
    "Excel's hint": lambda rows: "sep=;\n" + saved(rows, delimiter=";"),
    "a title": lambda rows: saved([["Text", "", ""], ["Saved on 1, May"], [], *rows]),
    "empty rows": lambda rows: saved([x for row in rows for x in (row, [], [""] * 3)]),
    "empty columns": lambda rows: saved([["", *row, "", ""] for row in rows]),
    "an index column": lambda rows: saved([[n or "", *row] for n, row in enumerate(rows)]),
    "columns reversed": lambda rows: saved([row[::-1] for row in rows]),
    "header case": lambda rows: saved([[f" {c.upper()}\xa0" for c in rows[0]], *rows[1:]]),
    "padded cells": lambda rows: saved([[f" {cell} " for cell in row] for row in rows]),
    "header repeated": lambda rows: saved([*rows[:2], rows[0], *rows[2:]]),
}


@pytest.mark.parametrize("save", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(("name", "delimiter"), [("trips.csv", ","), ("trips.tsv", "\t")])
def test_tables(name, delimiter, save, tmp_path):
    rows = list(csv.reader(text_of(name).splitlines(), delimiter=delimiter))
    assert_reads_as_clean(name, save(rows), tmp_path)


@pytest.mark.parametrize("layout", [{}, {"indent": "\t", "sort_keys": True}])
@pytest.mark.parametrize("name", JSON_FILES[2:] + JSON_FILES[:1])
def test_json_layouts(name, layout, tmp_path):
    assert_reads_as_clean(name, json.dumps(json.loads(text_of(name)), **layout), tmp_path)


OTHER_WAYS = {
    "yaml, document marker": ("nlu.yml", lambda text: f"# trips\n---\n{text}"),
    "yaml, indented list": (
        "nlu.yml",
        lambda text: text.replace("\n", "\n  ").replace("  nlu", "nlu"),
    ),
    "yaml, files joined": ("nlu.yml", lambda text: text.replace("- synonym", "nlu:\n- synonym")),
    "yaml, dumped": ("nlu.yml", lambda text: yaml.dump(yaml.load(text, yaml.BaseLoader))),
    "yaml, no bar": (
        "nlu.yml",
        lambda text: text.replace("|\n    - the smoke", "\n    - the smoke"),
    ),
    "json, offsets quoted": ("rasa.json", lambda text: text.replace(": 11,", ': "11",')),
    "snips, one line": ("snips.json", lambda text: json.dumps(json.loads(text))),
    "conll, spaces": ("trips.conll", lambda text: text.replace("\t", "   ")),
    "conll, a title": ("trips.conll", lambda text: f"# Trips\n\n{text}"),
    "bio, wide spaces": ("bio/seq.in", lambda text: text.replace(" ", " \t")),
    "bio, blank rows": ("bio/label", lambda text: text.replace("\n", "\n\n")),
    "alex, spaced": ("talk.sem", lambda text: text.replace(")&", ") & ").replace(" => ", "=>")),
}


@pytest.mark.parametrize(("name", "save"), OTHER_WAYS.values(), ids=OTHER_WAYS)
def test_other_formats(name, save, tmp_path):
    assert save(text_of(name)) != text_of(name)
    assert_reads_as_clean(name, save(text_of(name)), tmp_path)


def complaint(path):
    try:
        return " ".join(
            str(message) for message in messages(path) if isinstance(message, Exception)
        )
    except SluiceError as error:
        return str(error)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1250"])
@pytest.mark.parametrize("name", [name for name in FILES if not text_of(name).isascii()])
def test_another_encoding_is_named_as_the_cause(name, encoding, tmp_path):
    folder = shutil.copytree(FIXTURES, tmp_path / "saved")
    assert "as UTF-8" in complaint(write(folder / name, text_of(name).encode(encoding)))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "utterance,intent\nhi,greet", 'no column named "text"'),
        ("a.csv", "text,intent,Intent\nhi,greet,bye", "two columns named 'intent'"),
        ("a.csv", '"text,intent"\n"hi,greet"', "split them into columns"),
        ("a.xlsx", codecs.BOM, "save the sheet as CSV"),
        ("a.yml", "nlu:\n\t- intent: x", "a.yml:2: is not valid YAML"),
        ("a.yml", "nlu: \x07", "control character 0x7"),
        ("a.yml", "nlu:\n- intent: a\n  examples: >\n    - b\n    - c", '"examples: |"'),
        ("a.yml", "nlu:\n- intent: a\n  examples: []\n  intent: b", "exactly one of"),
        ("a.yml", "intents: [greet]", 'no "nlu"'),
        ("a.yml", "type: intent\nutterances:\n- to [to:city](York)", "Snips' YAML"),
        ("a.json", '{\n"intents": {},\n}', "a.json:3: is not valid JSON"),
        ("a.json", '{"intents": {"book": []}}', "write it as Snips does"),
        ("a.sem", "1 => bye()", "no .trn file"),
        ("a.csv.gz", gzip.compress(b"text\n" * 50, mtime=0)[:-9], "cut short"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(name, content, cause, tmp_path):
    assert cause in complaint(write(tmp_path / name, content))


def aliases(leaf, levels):
    rows = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(levels))
    return f"a0: &a0 {leaf}\n" + "\n".join(rows) + f"\nnlu: *a{levels}"


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        ("a.yml", aliases("x", 12), limits.MAX_DATASET_ROWS),
        ("a.yml", aliases("x" * 100_000, 4), limits.MAX_DATASET_BYTES),
        ("a.yml", "[" * 100_000, limits.MAX_NESTING),
        ("a.json", "[" * 100_000, limits.MAX_NESTING),
        ("a.csv", "text\n" + "a\n" * 2 * limits.MAX_DATASET_ROWS, limits.MAX_DATASET_ROWS),
        ("a.csv", "text\n" + "a" * 1_000_000, limits.MAX_ROW_CHARACTERS),
        ("a.csv", "text\n" + "[a](" * 15_000, limits.MAX_CHARACTERS),
        ("a.conll", "a O\n" * 20_000, limits.MAX_CHARACTERS),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_past_a_limit_names_it(name, content, limit, tmp_path):
    assert f"limit of {limit:,}" in complaint(write(tmp_path / name, content))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.yml.gz", "a.json.gz", "a.conll.gz"])
def test_a_file_that_expands_hugely_is_refused_in_capped_memory(name, tmp_path):
    path = write(tmp_path / name, gzip.compress(b"a" * 2**20) * 4096)
    tracemalloc.start()
    try:
        with pytest.raises(SluiceError, match=f"limit of {limits.MAX_DATASET_BYTES:,} bytes"):
            read_dataset(path)
        assert tracemalloc.get_traced_memory()[1] < 3 * limits.MAX_DATASET_BYTES
    finally:
        tracemalloc.stop()
