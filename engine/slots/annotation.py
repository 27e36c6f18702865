"""From an example's labels to spans, and from spans to the gazetteer and the glossary.

The learner and the CRF's trainer both go through this, so they see the same spans and values.
"""

import struct

import msgspec
import numpy as np
from rapidfuzz.distance import Levenshtein

from sluice.engine.hashing import name_key
from sluice.engine.lexicon import MISHEARING, Lexicon
from sluice.engine.messages import Example, ValueChange
from sluice.engine.slots.alignment import Aligned, align
from sluice.engine.slots.glossary import FILLER, SPAN, Glossary
from sluice.engine.slots.readings import UNLABELLED
from sluice.engine.speech import encode_text, heard_texts
from sluice.engine.tables import Array
from sluice.engine.text import to_glyphs
from sluice.engine.tokens import tokens_of

LONGEST_MISHEARING = 3  # tokens


class Annotation(msgspec.Struct, array_like=True, gc=False):
    """What one example teaches about slots and values, in a form that can be counted or undone."""

    intent: int  # its key
    text: bytes  # encoded, with the context
    words: bytes  # the key of each token
    spans: bytes | None  # None if they are not all known, and so teach the slot model nothing
    forms: list[str]
    meanings: list[int]  # of each form
    amounts: list[float]  # of each form
    listed: list[tuple[int, int]]  # a category that held one of the values, and the value's slot


class Annotator:
    def __init__(self, lexicon: Lexicon, glossary: Glossary) -> None:
        self._lexicon, self._glossary = lexicon, glossary

    def change_values(self, change: ValueChange) -> None:
        """An edit to a category reaches what examples taught the slots that it serves."""
        removed = {category: list(values) for category, values in change.remove_values.items()}
        for category, values in change.remove_values.items():
            for slot in self._glossary.served_by(name_key(category)):
                removed.setdefault(slot, []).extend(values)
        for category, gone in removed.items():
            self._lexicon.remove(category, gone)
        for category, supplied in change.values.items():
            self._lexicon.supply(category, supplied)
            for slot in self._glossary.served_by(name_key(category)):
                self._lexicon.restore(slot, supplied)

    def annotate(self, example: Example, intent: int) -> tuple[Annotation, list[Aligned]]:
        """Also returns the spans, each with its value. `intent` is a key."""
        text = heard_texts(example)[0] if example.text is None else example.text
        tokens, matches = self._lexicon.read(to_glyphs(text))
        spans, missing = align(example, text, tokens, matches, self._is_filler)
        note = Annotation(
            intent,
            encode_text(text, example.context),
            tokens["key"].tobytes(),
            None,
            [],
            [],
            [],
            [],
        )
        packed, known, resolved = b"", matches.tolist(), []
        for span in spans:
            slot = self._glossary.slots.number(span.slot)
            form = text[tokens["start"][span.start] : tokens["end"][span.end - 1]]
            value = self._add_value(note, span, slot, form, known)
            resolved.append(span._replace(value=value))
            packed += struct.pack("<iii", span.start, span.end, slot)
        if example.nbest and example.text is not None:
            self._add_mishearings(note, resolved, tokens, example.nbest[0].text)

        # An act's value that no text has ever been found to say is a code, and has no span.
        is_labelled = example.slots is not None or example.acts is not None
        if is_labelled and not any(example.slots or self.is_value(*pair) for pair in missing):
            note.spans = packed
        return note, resolved

    def count(self, note: Annotation, amount: int) -> None:
        self._lexicon.count(note.forms, note.meanings, [amount * each for each in note.amounts])
        glossary = self._glossary
        if note.listed:
            categories, slots = np.array(note.listed).T.copy()
            glossary.listed.add(categories, slots, amount)
        if note.spans is None:
            return
        words = np.frombuffer(note.words, np.int64).copy()
        roles, used = np.full(len(words), FILLER), []
        for start, end, slot in np.frombuffer(note.spans, SPAN).tolist():
            roles[start:end] = slot
            used.append(slot)
        glossary.roles.add(words, roles, amount)
        if used:
            glossary.taken.add(np.full(len(used), note.intent), np.array(used), amount)
            glossary.slots.support(used, amount)

    def is_value(self, slot: str, value: str) -> bool:
        return self._lexicon.meanings.get(value, name_key(slot)) is not None

    def _is_filler(self, word: int) -> bool:
        roles = self._glossary.roles.row(word).tolist()
        return any(slot == FILLER and uses > 0 for slot, uses, _ in roles)

    def _add_value(
        self, note: Annotation, span: Aligned, slot: int, form: str, known: list[tuple[int, ...]]
    ) -> str:
        """A span with no value of its own takes the one that its words already have."""
        own, names = name_key(span.slot), self._lexicon.meanings.names
        here = [
            (category == own, supplied, uses, category, names[meaning])
            for category, _, _, start, end, meaning, uses, supplied in known
            if (start, end) == (span.start, span.end) and (supplied or category == own)
        ]
        value = span.value
        if value is None:
            fitting = [m for m in here if m[0] or span.slot in self._glossary.served_by(m[3])]
            value = max(fitting)[-1] if fitting else form
        holders = {category for _, _, _, category, name in here if span.value in (None, name)}
        note.listed += [(category, slot) for category in sorted(holders - {own})]
        self._add_form(note, form, span.slot, value, MISHEARING if span.guessed else 1.0)
        return value

    def _add_form(self, note: Annotation, form: str, slot: str, value: str, amount: float) -> None:
        note.forms.append(form)
        note.meanings.append(self._lexicon.meaning(slot, value))
        note.amounts.append(amount)

    def _add_mishearings(
        self, note: Annotation, spans: list[Aligned], said: Array, heard: str
    ) -> None:
        """Where the recogniser's best guess has other words just in a value's place."""
        if not spans:
            return
        tokens = tokens_of(heard).tokens
        keys, by_place = tokens["key"].tolist(), {span[:2]: span for span in spans}
        for edit in Levenshtein.opcodes(said["key"].tolist(), keys):
            span = by_place.get((edit.src_start, edit.src_end))
            slip = keys[edit.dest_start : edit.dest_end]
            if span is None or edit.tag != "replace" or len(slip) > LONGEST_MISHEARING:
                continue
            if not any(len(self._glossary.roles.row(word)) for word in slip):
                form = heard[tokens["start"][edit.dest_start] : tokens["end"][edit.dest_end - 1]]
                self._add_form(note, form, span.slot, span.value or "", MISHEARING)


def intent_key(example: Example) -> int:
    if example.out_of_scope:
        return UNLABELLED + 2
    return UNLABELLED if example.intent is None else name_key(example.intent)
