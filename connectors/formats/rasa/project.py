"""Rasa's training data: a YAML or JSON file, or a folder of them."""

from collections.abc import Iterator
from pathlib import Path

from sluice.connectors.formats.files import extension, files_under
from sluice.connectors.formats.rasa.data import RasaData
from sluice.connectors.formats.rasa.json_data import add_json
from sluice.connectors.formats.rasa.yaml_data import add_yaml
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.lines import input_name
from sluice.engine.schema.errors import MessageError, shown
from sluice.state.errors import SluiceError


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
            # One bad file costs no other, but counts as a bad row, so that nothing is pruned.
            data.reject(MessageError("file", str(error)), str(folder))
            found = True
    return found
