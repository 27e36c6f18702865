"""Rasa's training data, whichever files it came from, and what it means for Sluice."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sluice.connectors.formats.gazetteers import Gazetteers, words_of
from sluice.connectors.formats.markup import slot_of
from sluice.connectors.formats.rows import Row, Unused
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.fields import spelled

Value = str | bool | int | float


class RasaData:
    """Gathers every file first, because a synonym applies to the examples of all of them."""

    def __init__(self, unused: Unused) -> None:
        self.unused = unused
        self.gazetteers = Gazetteers()
        self._rows: list[Row] = []
        self._seen: set[str] = set()
        self._spans: list[tuple[str, str, dict[str, Any]]] = []  # entity, words and slot
        self._synonyms: list[tuple[Value, list[str], str]] = []  # value, forms and place

    def add_example(
        self, text: Any, intent: Any, entities: list[dict[str, Any]], place: str
    ) -> None:
        slots = [slot_of(entity) for entity in entities]
        if (spelling := repr((text, intent, slots))) in self._seen:
            self.unused["exact repeats of an example, which Rasa drops too"] += 1
            return
        self._seen.add(spelling)
        self._rows.append(Row(place, {"text": text, "intent": intent, "slots": slots}))
        for entity, slot in zip(entities, slots, strict=True):
            self.unused["entity groups"] += entity.get("group") is not None
            if isinstance(text, str) and (words := words_of(slot, text)):
                self._spans.append((str(entity.get("entity")).strip(), words, slot))

    def add_synonym(self, value: Value, forms: list[str], place: str) -> None:
        self._synonyms.append((value, forms, place))

    def add_lookup(self, entity: str, values: list[str], place: str) -> None:
        for value in values:
            self.gazetteers.add(entity, value, (), place)

    def reject(self, error: MessageError, place: str) -> None:
        self._rows.append(Row(place, error))

    def rows(self) -> Iterator[Row]:
        self._resolve_spans()
        self._list_synonyms()
        yield from self.gazetteers.rows()
        yield from self._rows

    def _resolve_spans(self) -> None:
        """Gives each span the value that Rasa would answer with.

        A value written on one span holds for the same words elsewhere, but unlike in Rasa only
        for that entity: `m` can be a size and a unit.
        """
        declared = {form.casefold(): value for value, forms, _ in self._synonyms for form in forms}
        inline: defaultdict[tuple[str, str], dict[str, Value]] = defaultdict(dict)
        for entity, words, slot in self._spans:
            if slot["value"] == words:
                slot["value"] = None
            elif isinstance(slot["value"], Value):
                # By its spelling, because to Python `true` and 1 are equal.
                inline[entity, words.casefold()][repr(slot["value"])] = slot["value"]
        for entity, words, slot in self._spans:
            if slot["value"] is None:
                written = list(inline[entity, words.casefold()].values())
                slot["value"] = written[0] if len(written) == 1 else declared.get(words.casefold())
            value = words if slot["value"] in (None, "") else _name(slot["value"])
            self.gazetteers.label(entity, str(slot["slot"]), value)

    def _list_synonyms(self) -> None:
        """Rasa's synonyms name no entity, so each joins the entities that hold its value.

        One that none holds joins them all, as it does in Rasa. It also becomes a category of its
        own, for the models to tie to a slot that is learnt later.
        """
        holders = self.gazetteers.entities_by_value() if self._synonyms else {}
        every = sorted(set().union(*holders.values()))
        for given, forms, place in self._synonyms:
            value = _name(given)
            entities = {e for form in (value, *forms) for e in holders.get(form.casefold(), ())}
            for entity in sorted(entities) or dict.fromkeys([*every, value]):
                # A lookup table may list a form that the synonym now says is this value.
                for form in set(forms) - {value}:
                    self.gazetteers.values.get(entity, {}).pop(form, None)
                self.gazetteers.add(entity, value, forms, place)


def _name(value: Any) -> str:
    """A value as a gazetteer's key, which is always a string."""
    return str(value).lower() if isinstance(value, bool) else spelled(value)
