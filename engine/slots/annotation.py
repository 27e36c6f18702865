"""From an example's labels to spans, and from spans to the gazetteer and the inventory.

The learner and the CRF's trainer both go through this, so they see the same spans and values.
"""

import struct
import zlib
from collections import defaultdict

import msgspec
import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from sluice.engine.features.encoding import read_glyphs, read_texts
from sluice.engine.features.gazetteer import Gazetteer, Mention, Use
from sluice.engine.features.utterance import CERTAIN, assemble, pack_context
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.vocabulary import OUT_OF_SCOPE, reserved_key
from sluice.engine.schema.messages import Example, ValueChange, said_text
from sluice.engine.slots.alignment import Aligned, align, labelled_ranges
from sluice.engine.slots.bio import SPAN
from sluice.engine.slots.inventory import FILLER, UNLABELLED, Inventory
from sluice.engine.slots.marks import Vote, votes_of
from sluice.engine.slots.siblings import Surroundings, surroundings
from sluice.engine.text.characters import DIGIT, to_labelled_glyphs

SOUNDS_ALIKE = 40  # per cent of characters that a mishearing shares with its value
MISHEARING = 0.5  # it counts as half an example, so it has to come twice to become a form


class Annotation(msgspec.Struct, array_like=True, gc=False):
    """What one example teaches about slots and values, in a form that can be counted or undone."""

    intent: int  # its key
    text: bytes  # encoded, with the context
    wording: int  # of the text in its context
    words: bytes  # the key of each token
    spans: bytes | None  # None if they are not all known, and so teach the slot model nothing
    uses: list[Use]
    listed: list[tuple[int, int]]  # a category that held one of the values, and the value's slot
    marks: list[Vote]
    numbers: bytes  # whether each token is one

    def in_span(self) -> bytes:
        """Whether each token is."""
        inside = bytearray(len(self.numbers))
        for start, end, _ in struct.iter_unpack("<iii", self.spans or b""):
            inside[start:end] = b"\1" * (end - start)
        return bytes(inside)

    def surroundings(self) -> list[Surroundings]:
        words, spans = np.frombuffer(self.words, np.int64), np.frombuffer(self.spans or b"", SPAN)
        return surroundings(
            self.intent, words.tolist(), list(map(bool, self.numbers)), spans.tolist()
        )


class Annotator:
    def __init__(self, gazetteer: Gazetteer, inventory: Inventory) -> None:
        self._gazetteer, self._inventory = gazetteer, inventory

    def change_values(self, change: ValueChange) -> None:
        """An edit to a category reaches what examples taught the slots that it serves."""
        removed = {category: list(values) for category, values in change.remove_values.items()}
        for category, values in change.remove_values.items():
            for slot in self._inventory.served_by(name_key(category)):
                removed.setdefault(slot, []).extend(values)
        for category, gone in removed.items():
            self._gazetteer.remove(category, gone)
        for category, supplied in change.values.items():
            self._gazetteer.supply(category, supplied)
            for slot in self._inventory.served_by(name_key(category)):
                self._gazetteer.readmit(slot, supplied)

    def annotate(self, example: Example) -> tuple[Annotation, list[Aligned], bytes]:
        """Also returns the spans, each with its value, and the text's glyphs."""
        text = said_text(example)
        glyphs = to_labelled_glyphs(text, labelled_ranges(example, text))
        codes, tokens, matches, _, wording = reading = read_glyphs(self._gazetteer, glyphs)
        spans, missing = align(example, text, reading, self._gazetteer, self._is_filler)
        context, words = pack_context(example.context), tokens["key"].tobytes()
        encoded, wording = assemble(codes, CERTAIN, context), wording ^ zlib.crc32(context)
        numbers = (tokens["kind"] == DIGIT).tobytes()
        note = Annotation(_intent_key(example), encoded, wording, words, None, [], [], [], numbers)
        known = defaultdict(list)
        for match in matches:
            known[match.start, match.end].append(match)
        packed, resolved = b"", []
        for span in spans:
            slot = self._inventory.slots.number(span.slot)
            first, last = int(tokens["start"][span.start]), int(tokens["end"][span.end - 1])
            if span.label is not None:
                note.marks += votes_of(text, (first, last), span.label)
                first, last = min(first, span.label[0]), max(last, span.label[1])
            form = text[first:last]
            value = self._add_value(note, span, slot, form, known[span.start, span.end])
            resolved.append(span._replace(value=value))
            packed += struct.pack("<iii", span.start, span.end, slot)
        if example.nbest and example.text is not None:
            self._add_mishearings(note, resolved, tokens["key"].tolist(), example.nbest[0].text)

        # An act's value that no text has ever been found to say is a code, and has no span.
        is_labelled = example.slots is not None or example.acts is not None
        if is_labelled and not any(example.slots or self.is_value(*pair) for pair in missing):
            note.spans = packed
        return note, resolved, glyphs

    def count(self, note: Annotation, amount: int) -> None:
        self._gazetteer.count(note.uses, amount)
        inventory = self._inventory
        if note.listed:
            categories, slots = np.array(note.listed).T.copy()
            inventory.by_category.add(categories, slots, amount)
        if note.spans is None:
            return
        words = np.frombuffer(note.words, np.int64).copy()
        roles, used = np.full(len(words), FILLER), []
        for start, end, slot in np.frombuffer(note.spans, SPAN).tolist():
            roles[start:end] = slot
            used.append(slot)
        inventory.by_word.add(words, roles, amount)
        if used:
            inventory.by_intent.add(np.full(len(used), note.intent), np.array(used), amount)
            inventory.slots.support(used, amount)

    def is_value(self, slot: str, value: str) -> bool:
        return self._gazetteer.values.get(value, name_key(slot)) is not None

    def _is_filler(self, word: int) -> bool:
        roles = self._inventory.by_word.row(word).tolist()
        return any(slot == FILLER and uses > 0 for slot, uses in roles)

    def _add_value(
        self, note: Annotation, span: Aligned, slot: int, form: str, known: list[Mention]
    ) -> str:
        """A span with no value of its own takes the one that its words already have."""
        own, names = name_key(span.slot), self._gazetteer.values.names
        here = [
            (m.category == own, m.is_supplied, m.uses, m.category, names[m.value_number])
            for m in known
            if m.is_supplied or (m.category == own and m.p == 1)
        ]
        value = span.value
        if value is None:
            fitting = [m for m in here if m[0] or span.slot in self._inventory.served_by(m[3])]
            value = max(fitting)[-1] if fitting else form
        holders = {category for _, _, _, category, name in here if span.value in (None, name)}
        note.listed += [(category, slot) for category in sorted(holders - {own})]
        amount = MISHEARING if span.found_by == "elimination" else 1.0
        number = self._gazetteer.number(span.slot, value)
        note.uses.append(Use(form, number, amount, span.found_by != "label"))
        return value

    def _add_mishearings(
        self, note: Annotation, spans: list[Aligned], said: list[int], heard: str
    ) -> None:
        """Count like-sounding words that the recogniser put in a value's place.

        A form that it offers when the value was not meant loses as much, so only a mishearing
        that is mostly right stays in the gazetteer.
        """
        _, tokens, matches, _, _ = read_texts(self._gazetteer, heard)
        keys, starts, ends = (tokens[field].tolist() for field in ("key", "start", "end"))
        meant = {name_key(span.value or "") for span in spans}
        for match in matches:
            was_said = set(keys[match.start : match.end]).issubset(said)
            if not (match.is_supplied or match.value_key in meant or was_said):
                form = heard[starts[match.start] : ends[match.end - 1]]
                note.uses.append(Use(form, match.value_number, -MISHEARING, False))
        by_place = {span[:2]: span for span in spans}
        for edit in Levenshtein.opcodes(said, keys):
            span = by_place.get((edit.src_start, edit.src_end))
            if span is None or span.value is None or edit.tag != "replace":
                continue
            form = heard[starts[edit.dest_start] : ends[edit.dest_end - 1]]
            misheard = keys[edit.dest_start : edit.dest_end]
            is_new = not any(len(self._inventory.by_word.row(word)) for word in misheard)
            if is_new and fuzz.ratio(form.casefold(), span.value.casefold()) >= SOUNDS_ALIKE:
                number = self._gazetteer.number(span.slot, span.value)
                note.uses.append(Use(form, number, MISHEARING, True))


def _intent_key(example: Example) -> int:
    if example.intent is not None:
        return name_key(example.intent)
    return reserved_key(OUT_OF_SCOPE) if example.out_of_scope else UNLABELLED
