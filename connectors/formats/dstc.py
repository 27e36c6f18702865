"""The calls of DSTC2 and DSTC3, each a folder of `log.json` and `label.json`, and the ontology."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from sluice.connectors.formats.files import bare_name, beside, extension, files_under, read_json
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.formats.shapes import Scalar, shaped_file
from sluice.engine.schema.dialogue_acts import Item
from sluice.engine.schema.errors import MessageError
from sluice.state.errors import SluiceError

_LOG, _LABEL = "log.json", "label.json"


class _Act(Struct):
    act: str
    slots: list[tuple[str, Scalar | bool | None]] = []


class _Hypothesis(Struct, rename="kebab"):
    asr_hyp: str
    score: float | None = None


class _Recognition(Struct, rename="kebab"):
    asr_hyps: list[_Hypothesis] = []


class _Input(Struct):
    live: _Recognition
    batch: Any = None


class _Output(Struct, rename="kebab"):
    dialog_acts: list[_Act] = []


class _Turn(Struct, rename="kebab"):
    turn_index: int
    input: _Input
    output: _Output


class _Log(Struct, rename="kebab"):
    session_id: str
    turns: list[_Turn]


class _Semantics(Struct):
    json: list[_Act]


class _LabelledTurn(Struct, rename="kebab"):
    turn_index: int
    transcription: str | None = None
    semantics: _Semantics | None = None


class _Labels(Struct):
    turns: list[_LabelledTurn]


class _Ontology(Struct):
    informable: dict[str, list[Scalar | bool]]


def read_dstc(path: Path, unused: Unused) -> Iterator[Row]:
    """`path` is a folder with calls and ontologies at any depth, one log or one ontology."""
    if path.is_dir():
        files = [file for file in files_under(path) if extension(file) == ".json"]
        for file in files:
            if bare_name(file).startswith("ontology"):
                yield _ontology(file)
        for file in files:
            if bare_name(file) == _LOG:
                yield from _call_or_error(file, unused)
            elif bare_name(file) == _LABEL and not beside(file, _LOG):
                yield Row(str(file), MessageError("file", f"has no {_LOG} beside it; put it there"))
    elif isinstance(document := read_json(path), dict) and "turns" in document:
        yield from _call(path, unused)
    else:
        yield _ontology(path)


def _ontology(file: Path) -> Row:
    ontology = shaped_file(read_json(file), _Ontology, "DSTC2", str(file))
    return Row(str(file), {"values": ontology.informable})


def _call_or_error(log: Path, unused: Unused) -> Iterator[Row]:
    try:
        yield from _call(log, unused)
    except SluiceError as error:
        yield Row(str(log.parent), MessageError("file", str(error)))


def _call(log: Path, unused: Unused) -> Iterator[Row]:
    call = shaped_file(read_json(log), _Log, "DSTC2", str(log))
    labelled = {}
    if label := beside(log, _LABEL):
        turns = shaped_file(read_json(label), _Labels, "DSTC2", str(label)).turns
        labelled = {turn.turn_index: turn for turn in turns}
    unused["dialogue state labels, and the deployed parser's answers"] = 1
    for turn in call.turns:
        if turn.input.batch is not None:
            unused["the batch recogniser's lists: the live ones are read"] = 1
        data: dict[str, Any] = {
            "id": f"{call.session_id}:{turn.turn_index}",
            "nbest": [{"text": h.asr_hyp, "logp": h.score} for h in turn.input.live.asr_hyps],
            "context": _items(turn.output.dialog_acts),
        }
        if truth := labelled.get(turn.turn_index):
            data["text"] = truth.transcription
            data["acts"] = truth.semantics and _items(truth.semantics.json)
        yield Row(f"{log}:turns[{turn.turn_index}]", data)


def _items(acts: list[_Act]) -> list[str]:
    return [str(_item(act.act, *pair)) for act in acts for pair in act.slots or [("", None)]]


def _item(act: str, slot: str, value: Scalar | bool | None) -> Item:
    if slot == "slot":  # request(phone) is written as the slot "slot" with the value "phone".
        return Item(act, str(value))
    if isinstance(value, bool):
        return Item(act, slot, str(value).lower())
    return Item(act, slot, None if value is None else str(value))
