"""Snips NLU's JSON datasets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from sluice.connectors.formats.files import check_rows, read_json
from sluice.connectors.formats.gazetteers import Gazetteers
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.formats.shapes import Scalar, shaped, shaped_file
from sluice.connectors.lines import input_name
from sluice.engine.schema.errors import MessageError, shown


class _Chunk(Struct):
    text: str
    entity: Scalar | None = None
    slot_name: Scalar | None = None


class _Utterance(Struct):
    data: list[_Chunk]


class _Intent(Struct):
    utterances: list[Any]


class _Value(Struct):
    value: Scalar
    synonyms: list[Scalar] = []


class _Entity(Struct):
    data: list[_Value] = []
    use_synonyms: bool = True
    automatically_extensible: bool = True


class _Dataset(Struct):
    intents: dict[str, _Intent]
    entities: dict[str, _Entity] = {}


def read_snips(path: Path, unused: Unused) -> Iterator[Row]:
    name = input_name(path)
    dataset = shaped_file(read_json(path), _Dataset, "Snips", name)
    check_rows(name, sum(len(intent.utterances) for intent in dataset.intents.values()))
    gazetteers = _gazetteers(dataset, name, unused)
    canonical = {
        (entity, form.casefold()): value
        for entity, values in gazetteers.values.items()
        for value, forms in values.items()
        for form in forms
    }
    rows = []
    for label, intent in dataset.intents.items():
        for index, utterance in enumerate(intent.utterances):
            place = f"{name}:intents[{shown(label)}][{index}]"
            try:
                chunks = shaped(utterance, _Utterance, "Snips").data
                rows.append(Row(place, _example(chunks, canonical, gazetteers) | {"intent": label}))
            except MessageError as error:
                rows.append(Row(place, error))
    yield from gazetteers.rows()
    yield from rows


def _gazetteers(dataset: _Dataset, name: str, unused: Unused) -> Gazetteers:
    gazetteers = Gazetteers()
    for label, entity in dataset.entities.items():
        if label.startswith("snips/"):
            unused[f"the built-in parser {shown(label)}: its slots are learnt as words"] = 1
        if not entity.automatically_extensible:
            unused[f"that the list of {shown(label)} is closed: new values are found too"] = 1
        for entry in entity.data:
            forms = [str(form) for form in entry.synonyms] if entity.use_synonyms else []
            unused["synonyms that use_synonyms turns off"] += len(entry.synonyms) - len(forms)
            gazetteers.add(label, str(entry.value), forms, f"{name}:entities[{shown(label)}]")
    return gazetteers


def _example(
    chunks: list[_Chunk], canonical: dict[tuple[str, str], str], gazetteers: Gazetteers
) -> dict[str, Any]:
    slots, end = [], 0
    for chunk in chunks:
        start, end = end, end + len(chunk.text)
        slot = chunk.entity if chunk.slot_name is None else chunk.slot_name
        if slot is not None:
            entity, words = str(chunk.entity), chunk.text.strip()
            value = canonical.get((entity, words.casefold()), words)
            gazetteers.label(entity, str(slot), value)
            resolved = None if value == words else value
            slots.append({"slot": slot, "start": start, "end": end, "value": resolved})
    return {"text": "".join(chunk.text for chunk in chunks), "slots": slots}
