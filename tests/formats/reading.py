"""Short ways to read a file, and to say what it should give."""

from pathlib import Path

from sluice.connectors.formats import read_dataset
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Example, ValueChange

FIXTURES = Path(__file__).parent / "fixtures"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def messages(path, format=None):
    return [record.message for record in read_dataset(path, format).records]


def examples(path):
    return [message for message in messages(path) if isinstance(message, Example)]


def spans(example):
    """Each slot as its name and words, and its value if it has one."""
    return [
        (slot.slot, example.text[slot.start : slot.end], *filter(None, [slot.value]))
        for slot in example.slots
    ]


def frames(path):
    return [(example.text, example.intent, spans(example)) for example in examples(path)]


def values(path):
    changes = [message for message in messages(path) if isinstance(message, ValueChange)]
    return {name: listed for change in changes for name, listed in change.values.items()}


def faults(path):
    """Each bad row's error, by its place without the folder."""
    return {
        Path(record.place).name: str(record.message)
        for record in read_dataset(path, None).records
        if isinstance(record.message, MessageError)
    }
