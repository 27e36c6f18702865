"""YAML as nodes, which keep their line and their spelling: `yes` and `007` stay as written."""

from pathlib import Path

import yaml

from sluice.connectors.formats.files import past_limit, read_document, too_deep
from sluice.connectors.lines import input_name
from sluice.engine.schema.limits import MAX_DATASET_BYTES, MAX_DATASET_ROWS, MAX_NESTING
from sluice.state.errors import SluiceError

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


def read_yaml(path: Path) -> list[yaml.Node]:
    """The root of each document in the file."""
    name, text = input_name(path), read_document(path)
    try:
        _check_size(text, name)
        return list(yaml.compose_all(text, _LOADER))
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # The scanner reads ahead, to its own limit.
            raise too_deep(name) from None
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        fault = (
            f"{line}: is not valid YAML ({error.problem}); indent with plain spaces; check quotes"
        )
    except yaml.reader.ReaderError as error:
        fault = f": holds the control character {error.character:#x}, which YAML forbids; remove it"
    raise SluiceError(name + fault)


def _check_size(text: str, name: str) -> None:
    """Measures the file with its aliases expanded, before anything is built from it.

    Each line of a block counts as a node, because each becomes a row.
    """
    nodes = characters = 0
    opened: list[tuple[str | None, int, int]] = []
    sizes: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + event.value.count("\n"), len(event.value)
        if isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
            more_nodes, more_characters = sizes.get(event.anchor, (1, 0))
            nodes, characters = nodes + more_nodes, characters + more_characters
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes, characters))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, nodes_before, characters_before = opened.pop()
            sizes[anchor] = nodes - nodes_before, characters - characters_before
        if len(opened) > MAX_NESTING:
            raise too_deep(name)
        if nodes > MAX_DATASET_ROWS:
            raise past_limit(name, MAX_DATASET_ROWS, "nodes and lines, with aliases expanded,")
        if characters > MAX_DATASET_BYTES:
            raise past_limit(name, MAX_DATASET_BYTES, "bytes, with aliases expanded,")
