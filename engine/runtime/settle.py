"""What a learner would hold at the end of some records, without learning them."""

import json
import math
from collections.abc import Iterable
from contextlib import ExitStack, closing

from msgspec.structs import replace

from sluice.engine.runtime.recorder import Recorder
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Change, Example, Request
from sluice.engine.streaming.protocols import Record
from sluice.state.journal import Journal


def settle(
    records: Iterable[tuple[str, Record]],
) -> tuple[list[Change], list[tuple[str, MessageError]]]:
    """Each record comes with the scope of its id. Returns the changes, and each fault's place."""
    recorders: dict[str, Recorder] = {}
    held: dict[tuple[str, object], Change] = {}
    with ExitStack() as opened:
        for scope, record in records:
            if (recorder := recorders.get(scope)) is None:
                journal = opened.enter_context(closing(Journal(None)))
                opened.enter_context(journal.transaction())
                recorder = recorders[scope] = Recorder(journal, now=0, keep_seconds=1)
            if isinstance(record.message, Request):
                recorder.keep([(replace(record.message, meta=None), 0.0)])
            else:
                recorder.record(record)
            for version, forget, change in recorder.steps:
                held.pop((scope, forget), None)
                if change is not None:
                    held[scope, change.id if isinstance(change, Example) else version] = change
            recorder.steps.clear()
        faults, unmatched = [], "names no example or request to amend"
        for recorder in recorders.values():
            faults += recorder.rejected
            for left in recorder.journal.waiting.take_expired(math.inf):
                faults += [(left.place, MessageError("id", unmatched, json.loads(left.body)["id"]))]
    return list(held.values()), faults
