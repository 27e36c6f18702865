"""Rasa's training data: a YAML or JSON file, or a folder of them."""

import re
from collections.abc import Iterator
from pathlib import Path

from sluice.connectors.formats.files import extension, files_under, read_head
from sluice.connectors.formats.rasa.data import RasaData
from sluice.connectors.formats.rasa.json_data import add_json
from sluice.connectors.formats.rasa.yaml_data import add_yaml
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.lines import input_name
from sluice.engine.schema.errors import MessageError, shown
from sluice.engine.schema.limits import MAX_DATASET_BYTES
from sluice.state.errors import SluiceError

_OTHER_SECTION = re.compile(
    rb"(?m)^[^\w\n]*(stories|rules|responses|flows|test_cases|intents|slots|forms|pipeline)\b"
)
_NLU_YAML = re.compile(rb"(?m)^[^\w\n#]*(nlu|examples|utterances)[\"' ]*:")
_NLU_JSON = re.compile(rb"rasa_nlu|_examples|entity_synonyms|lookup_tables")


def read_rasa(path: Path, unused: Unused) -> Iterator[Row]:
    data = RasaData(unused)
    if not (_add_folder(path, data) if path.is_dir() else _add_file(path, data)):
        raise SluiceError(
            f'{input_name(path)}: has no "nlu" or "rasa_nlu_data" section; '
            "name Rasa's NLU training data, such as data/nlu.yml"
        )
    return data.rows()


def _add_file(path: Path, data: RasaData) -> bool:
    return add_json(path, data) if extension(path) == ".json" else add_yaml(path, data)


def _add_folder(folder: Path, data: RasaData) -> bool:
    found = False
    for file in files_under(folder):
        if extension(file) not in (".yml", ".yaml", ".json"):
            data.unused[f"the file {shown(file.name)}"] = int(extension(file) != ".txt")
            continue
        try:
            found |= _add_file(file, data)
        except SluiceError as error:
            if _holds_no_nlu(file):
                data.unused[f"the file {shown(file.name)}, which is broken but has no NLU data"] = 1
                continue
            # One bad file costs no other, but counts as a bad row, so that nothing is pruned.
            data.reject(MessageError("file", str(error)), str(folder))
            found = True
    return found


def _holds_no_nlu(file: Path) -> bool:
    """Of a file that cannot be parsed. In any doubt it is NLU data, whose loss must be reported."""
    try:
        content = read_head(file, MAX_DATASET_BYTES).replace(b"\0", b"")  # as UTF-16 has
    except SluiceError:
        return False
    if extension(file) == ".json":
        return b'":' in content and _NLU_JSON.search(content) is None
    return _OTHER_SECTION.search(content) is not None and _NLU_YAML.search(content) is None
