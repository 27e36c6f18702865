"""Rasa's older JSON training data."""

from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from sluice.connectors.formats.files import check_rows, read_json, read_text_rows
from sluice.connectors.formats.rasa.data import RasaData
from sluice.connectors.formats.shapes import Scalar, shaped, shaped_file
from sluice.connectors.lines import input_name
from sluice.engine.schema.errors import MessageError, shown


class _Entity(Struct):
    entity: Any = None
    role: Any = None
    group: Any = None
    value: Any = None
    start: int | None = None
    end: int | None = None


class _Example(Struct):
    text: Any = None
    intent: Any = None
    entities: list[_Entity] | None = None


class _Synonym(Struct):
    value: Scalar | bool
    synonyms: list[Scalar] = []


class _Lookup(Struct):
    name: Scalar
    elements: list[Scalar] | str


def add_json(path: Path, data: RasaData) -> bool:
    """Adds the file's `rasa_nlu_data`, and tells whether it had any."""
    document, name = read_json(path), input_name(path)
    if not isinstance(document, dict) or "rasa_nlu_data" not in document:
        return False
    sections = shaped_file(document["rasa_nlu_data"], dict[str, list[Any] | None], "Rasa", name)
    check_rows(name, sum(len(entries or ()) for entries in sections.values()))
    for section, entries in sections.items():
        for index, entry in enumerate(entries or ()):
            place = f"{name}:{section}[{index}]"
            try:
                _add_entry(section, entry, path, place, data)
            except MessageError as error:
                data.reject(error, place)
    return True


def _add_entry(section: str, entry: Any, path: Path, place: str, data: RasaData) -> None:
    if section in ("common_examples", "intent_examples", "entity_examples"):
        example = shaped(entry, _Example, "Rasa")
        intent = None if example.intent == "" else example.intent
        entities = [structs.asdict(entity) for entity in example.entities or ()]
        data.add_example(example.text, intent, entities, place)
    elif section == "entity_synonyms":
        synonym = shaped(entry, _Synonym, "Rasa")
        data.add_synonym(synonym.value, [str(form) for form in synonym.synonyms], place)
    elif section == "lookup_tables":
        table = shaped(entry, _Lookup, "Rasa")
        values = (
            _listed(table.elements, path) if isinstance(table.elements, str) else table.elements
        )
        data.add_lookup(str(table.name), [str(value) for value in values], place)
    elif section == "regex_features":
        data.unused["regular expressions"] += 1
    else:
        data.unused[f"the section {shown(section)}"] = 1


def _listed(elements: str, dataset: Path) -> list[str]:
    """The lines of a lookup table's file, which Rasa names from the project's root.

    It must lie under the dataset's own folder: a dataset may not have any other file learnt.
    """
    folder = dataset.resolve().parent
    for root in (folder, *folder.parents):
        try:
            file = (root / elements).resolve()
            found = file.suffix == ".txt" and file.is_relative_to(folder) and file.is_file()
        except (OSError, ValueError):
            break
        if found:
            return list(read_text_rows(file).values())
    fault = f"{shown(elements)} is no .txt file under {folder}; put it there, or list the values"
    raise MessageError("elements", fault)
