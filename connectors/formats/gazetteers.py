"""A dataset's lists of values, joined to its examples and turned into `values` messages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from sluice.connectors.formats.rows import Row
from sluice.engine.schema.limits import message_sized


def words_of(slot: dict[str, Any], text: str) -> str:
    """What a slot that is not yet validated covers, or nothing."""
    start, end = slot.get("start"), slot.get("end")
    return text[start:end].strip() if isinstance(start, int) and isinstance(end, int) else ""


class Gazetteers:
    """Values and their surface forms by entity, and which slots each entity fills."""

    def __init__(self) -> None:
        self.values: dict[str, dict[str, list[str]]] = {}
        self._places: dict[str, str] = {}
        self._labelled: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def add(self, entity: str, value: str, forms: Iterable[str], place: str) -> None:
        self._places.setdefault(entity, place)
        self.values.setdefault(entity, {}).setdefault(value, [value]).extend(forms)

    def label(self, entity: str, slot: str, value: str) -> None:
        self._labelled[entity.strip(), slot.strip()].add(value.casefold())

    def entities_by_value(self) -> dict[str, set[str]]:
        """The entities that list, or are labelled with, each case-folded value."""
        entities = defaultdict(set)
        for entity, values in self.values.items():
            for value in values:
                entities[value.casefold()].add(entity)
        for (entity, _), labelled in self._labelled.items():
            for value in labelled:
                entities[value].add(entity)
        return dict(entities)

    def rows(self) -> Iterator[Row]:
        """Each list under its entity's name, and under that of each slot that it fills.

        The file says which slots those are. The models would see it only where the list happens
        to hold many of a slot's labelled values.
        """
        names = dict.fromkeys([*((entity, entity) for entity in self.values), *self._labelled])
        for entity, category in names:
            for values in message_sized(self.values.get(entity, {}).items()):
                yield Row(self._places[entity], {"values": {category: dict(values)}})
