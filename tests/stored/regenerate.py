"""Store a small state folder and snapshot of the current formats, with their answers.

Run `python -m tests.stored.regenerate` after raising a format version. It writes only the current
formats' folder. Those of earlier releases stay as they are, to prove that they still open.
"""

import json
import shutil
from datetime import timedelta
from pathlib import Path

from sluice.engine import Engine
from sluice.state.database import JOURNAL_FORMAT
from sluice.state.documents import MODEL_FORMAT
from tests.support import PROBES, ZORBLAT, batch, lessons

CURRENT = Path(__file__).parent / f"journal-{JOURNAL_FORMAT}-model-{MODEL_FORMAT}"
HEARD = {"nbest": [{"text": "tie food", "p": 0.7}, {"text": "thai food", "p": 0.3}]}
MESSAGES = [
    {"values": {"food": {"thai": ["thai", "siamese"], "korean": []}}},
    *lessons(24),
    HEARD | {"context": ["request(food)"], "acts": ['inform(food="thai")']},
    {"text": "who are you", "out_of_scope": True, "pin": True},
    ZORBLAT,
    {"retract": "z"},
    {"remove_values": {"food": ["korean"]}},
    {"text": "a bad message", "slots": 3},
    {"id": "kept", "text": "play it again"},
]


def main():
    shutil.rmtree(CURRENT, ignore_errors=True)
    with Engine(CURRENT / "state", keep_requests=timedelta(days=36_500), schedule=None) as engine:
        engine.process(batch(*MESSAGES, stream=[1, 2]))
        engine.rebuild()
        engine.export(CURRENT / "model.sluice")
        snapshot = engine.snapshot()
    (CURRENT / "state" / "writer.lock").unlink()
    requests = [*PROBES, "who are you", HEARD]
    recorded = [{"request": r, "result": snapshot.parse(r).to_dict()} for r in requests]
    (CURRENT / "answers.jsonl").write_text("".join(json.dumps(row) + "\n" for row in recorded))


if __name__ == "__main__":
    main()
