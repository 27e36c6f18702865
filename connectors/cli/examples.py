import sys
from contextlib import closing

from sluice.connectors.cli import options


def examples(folder: options.Folder) -> None:
    """Print the held examples and values as JSON Lines.

    They come in the order of learning, so `sluice learn` reads them back to the same model.
    """
    import msgspec

    from sluice.engine.schema.messages import to_wire
    from sluice.engine.storage.changelog import Backlog
    from sluice.state.folder import StateFolder

    with closing(StateFolder(folder).read_journal()) as journal, journal.transaction():
        backlog = Backlog.after(0, journal)
    for change in backlog.changes():
        sys.stdout.buffer.write(msgspec.json.encode(to_wire(change)) + b"\n")
    sys.stdout.buffer.flush()
