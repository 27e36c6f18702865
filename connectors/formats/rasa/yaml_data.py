"""Rasa's YAML training data."""

from collections.abc import Iterator
from pathlib import Path

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from sluice.connectors.formats.markup import NEAR_MISSES, has_near_miss, read_markup
from sluice.connectors.formats.rasa.data import RasaData
from sluice.connectors.formats.yaml_files import read_yaml
from sluice.connectors.lines import input_name
from sluice.engine.schema.errors import MessageError, shown
from sluice.state.errors import SluiceError

_KINDS = ("intent", "synonym", "lookup", "regex")
_LIST_REMEDY = 'write "examples: |", then each example on a line of its own after "- "'


def add_yaml(path: Path, data: RasaData) -> bool:
    """Adds the file's `nlu` sections, and tells whether it had any."""
    name, found = input_name(path), False
    for root in read_yaml(path):
        for key, section in _pairs(root):
            if key == "nlu":
                found = True
                _add_section(section, name, data)
            elif key == "utterances":
                raise SluiceError(
                    f"{name}: is Snips' YAML, whose markup is the reverse of Rasa's; "
                    "convert it to JSON with `snips-nlu generate-dataset`"
                )
            elif key != "version":
                data.unused[f"the section {shown(key)}"] = 1
    return found


def _pairs(node: Node) -> list[tuple[str, Node]]:
    pairs = node.value if isinstance(node, MappingNode) else []
    return [(_scalar(key), value) for key, value in pairs]


def _scalar(node: Node) -> str:
    return str(node.value).strip() if isinstance(node, ScalarNode) else ""


def _place(name: str, node: Node, lines_below: int = 0) -> str:
    return f"{name}:{node.start_mark.line + 1 + lines_below}"


def _add_section(section: Node, name: str, data: RasaData) -> None:
    items = section.value if isinstance(section, SequenceNode) else [section]
    for item in items:
        try:
            if item.value:
                _add_item(item, name, data)
        except MessageError as error:
            data.reject(error, _place(name, item))


def _add_item(item: Node, name: str, data: RasaData) -> None:
    pairs = _pairs(item)
    keys = dict(pairs)
    kinds = [kind for kind in _KINDS if kind in keys]
    if len(kinds) != 1 or len(keys) < len(pairs):
        fault = f'needs exactly one of {", ".join(_KINDS)}; start each with "- ", as "- intent: x"'
        raise MessageError("nlu", fault)
    kind, label = kinds[0], _scalar(keys[kinds[0]])
    if not label:
        raise MessageError(kind, "is blank; give it a name")
    if "examples" not in keys:
        raise MessageError("examples", f"is missing under {shown(label)}; {_LIST_REMEDY}")
    for key in sorted(keys.keys() - {kind, "examples"}):
        data.unused[f"the key {shown(key)}"] = 1
    if kind == "regex":
        data.unused["regular expressions"] += 1
        return
    examples = list(_examples(keys["examples"], name, data))
    if kind == "intent":
        for marked, place in examples:
            _add_example(marked, label, place, data)
    else:
        add = data.add_synonym if kind == "synonym" else data.add_lookup
        add(label, [line for line, _ in examples], _place(name, item))


def _examples(node: Node, name: str, data: RasaData) -> Iterator[tuple[str, str]]:
    """Each example, and its place."""
    if isinstance(node, SequenceNode):
        return _listed_examples(node, name, data)
    # A program that dumps YAML writes the block as a quoted string with line breaks in it.
    if isinstance(node, ScalarNode) and (node.style in ("|", "'", '"') or not node.value):
        return _block_examples(node, name, data)
    raise MessageError("examples", f"is not a list of lines; {_LIST_REMEDY}")


def _block_examples(block: ScalarNode, name: str, data: RasaData) -> Iterator[tuple[str, str]]:
    for index, padded in enumerate(block.value.split("\n"), 1):
        line, place = padded.strip(), _place(name, block, index if block.style == "|" else 0)
        if line.startswith("-"):
            if example := line[1:].strip():
                yield example, place
        elif line and not line.startswith("#"):
            fault = f'the line {shown(line)} does not start with "- "; add that, or indent it less'
            data.reject(MessageError("examples", fault), place)


def _listed_examples(entries: SequenceNode, name: str, data: RasaData) -> Iterator[tuple[str, str]]:
    for entry in entries.value:
        keys = dict(_pairs(entry))
        if "metadata" in keys:
            data.unused["the key 'metadata'"] = 1
        if example := _scalar(keys.get("text", entry)):
            yield example, _place(name, entry)
        elif entry.value:
            fault = f"an entry is neither words nor has a text; {_LIST_REMEDY}"
            data.reject(MessageError("examples", fault), _place(name, entry))


def _add_example(marked: str, intent: str, place: str, data: RasaData) -> None:
    try:
        text, entities = read_markup(marked)
    except MessageError as error:
        data.reject(error, place)
    else:
        data.unused[NEAR_MISSES] += has_near_miss(text)
        data.add_example(text, intent, entities, place)
