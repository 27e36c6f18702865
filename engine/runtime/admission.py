"""Refusing an example whose labels would take a model past its limits."""

from collections.abc import Iterator

from sluice.engine.numeric.vocabulary import Vocabulary
from sluice.engine.pipeline.model import Model
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.errors import MessageError, shown
from sluice.engine.schema.limits import MAX_NAMES
from sluice.engine.schema.messages import Example, said_text

_FIELDS = {"intents": "intent", "slots": "slots", "acts": "acts"}


class Admission:
    """For one transaction, in which the model may lag behind the journal."""

    def __init__(self, model: Model) -> None:
        self._known: dict[str, Vocabulary] = {
            "intents": model.intents.labels,
            "slots": model.slots.inventory.slots,
            "acts": model.items.labels,
        }
        self._new: dict[str, set[str]] = {kind: set() for kind in MAX_NAMES}
        self._room: dict[str, int] = {}

    def __call__(self, example: Example) -> None:
        new = [(kind, name) for kind, name in set(_names(example)) if self._is_new(kind, name)]
        for kind, name in sorted(new):
            if kind not in self._room:
                self._room[kind] = MAX_NAMES[kind] - self._known[kind].count_in_use()
            if len(self._new[kind]) + sum(its == kind for its, _ in new) > self._room[kind]:
                fault = (
                    f"{shown(name)} would pass the limit of {MAX_NAMES[kind]:,} {kind} in a model"
                )
                remedy = "keep ids and values out of names, and retract the examples that have them"
                raise MessageError(_FIELDS[kind], f"{fault}; {remedy}", example.id)
        for kind, name in new:
            self._new[kind].add(name)

    def _is_new(self, kind: str, name: str) -> bool:
        known = self._known[kind]
        number = known.get(name)
        return name not in self._new[kind] and not (
            number is not None and known.table["support"][number]
        )


def _names(example: Example) -> Iterator[tuple[str, str]]:
    if example.intent is not None:
        yield "intents", example.intent
    yield from (("slots", slot.slot) for slot in example.slots or ())
    said = said_text(example).casefold() if example.acts else ""
    for act in example.acts or ():
        kind, slot, value = read_item(act)
        if slot and value and example.slots is None:
            yield "slots", slot
        # Items whose values are said share one classifier.
        yield "acts", f"{kind}({slot}=)" if value and value.casefold() in said else act
