"""From an example's labels to spans, and from spans to the gazetteer and the glossary.

The learner and the CRF's trainer both go through this, so they see the same spans and values.
"""

import struct
from collections import defaultdict

import msgspec
import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from sluice.engine.features.gazetteer import MISHEARING, Lexicon, Use
from sluice.engine.features.utterance import encode_text, heard_texts
from sluice.engine.numeric.hashing import name_key
from sluice.engine.schema.messages import Example, ValueChange
from sluice.engine.slots.alignment import Aligned, align
from sluice.engine.slots.inventory import FILLER, OFF_TOPIC, SPAN, UNLABELLED, Glossary
from sluice.engine.text.characters import to_glyphs

SOUNDS_ALIKE = 40  # per cent of characters that a mishearing shares with its value


class Annotation(msgspec.Struct, array_like=True, gc=False):
    """What one example teaches about slots and values, in a form that can be counted or undone."""

    intent: int  # its key
    text: bytes  # encoded, with the context
    words: bytes  # the key of each token
    spans: bytes | None  # None if they are not all known, and so teach the slot model nothing
    uses: list[Use]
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

    def annotate(self, example: Example) -> tuple[Annotation, list[Aligned]]:
        """Also returns the spans, each with its value."""
        text = heard_texts(example)[0] if example.text is None else example.text
        tokens, matches = self._lexicon.read(to_glyphs(text))
        spans, missing = align(example, text, tokens, matches, self._is_filler)
        encoded, words = encode_text(text, example.context), tokens["key"].tobytes()
        note = Annotation(_intent_key(example), encoded, words, None, [], [])
        known = defaultdict(list)
        for category, _, _, start, end, meaning, uses, supplied in matches.tolist():
            known[start, end].append((category, meaning, uses, supplied))
        packed, resolved = b"", []
        for span in spans:
            slot = self._glossary.slots.number(span.slot)
            form = text[tokens["start"][span.start] : tokens["end"][span.end - 1]]
            value = self._add_value(note, span, slot, form, known[span.start, span.end])
            resolved.append(span._replace(value=value))
            packed += struct.pack("<iii", span.start, span.end, slot)
        if example.nbest and example.text is not None:
            self._add_mishearings(note, resolved, tokens["key"].tolist(), example.nbest[0].text)

        # An act's value that no text has ever been found to say is a code, and has no span.
        is_labelled = example.slots is not None or example.acts is not None
        if is_labelled and not any(example.slots or self.is_value(*pair) for pair in missing):
            note.spans = packed
        return note, resolved

    def count(self, note: Annotation, amount: int) -> None:
        self._lexicon.count(note.uses, amount)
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
        self,
        note: Annotation,
        span: Aligned,
        slot: int,
        form: str,
        known: list[tuple[int, int, float, int]],
    ) -> str:
        """A span with no value of its own takes the one that its words already have."""
        own, names = name_key(span.slot), self._lexicon.meanings.names
        here = [
            (category == own, supplied, uses, category, names[meaning])
            for category, meaning, uses, supplied in known
            if supplied or category == own
        ]
        value = span.value
        if value is None:
            fitting = [m for m in here if m[0] or span.slot in self._glossary.served_by(m[3])]
            value = max(fitting)[-1] if fitting else form
        holders = {category for _, _, _, category, name in here if span.value in (None, name)}
        note.listed += [(category, slot) for category in sorted(holders - {own})]
        amount = MISHEARING if span.found_by == "elimination" else 1.0
        meaning = self._lexicon.meaning(span.slot, value)
        note.uses.append(Use(form, meaning, amount, span.found_by != "label"))
        return value

    def _add_mishearings(
        self, note: Annotation, spans: list[Aligned], said: list[int], heard: str
    ) -> None:
        """Count like-sounding words that the recogniser put in a value's place.

        A form that it offers when the value was not meant loses as much, so only a mishearing
        that is mostly right stays in the gazetteer.
        """
        tokens, matches = self._lexicon.read(to_glyphs(heard))
        keys, starts, ends = (tokens[field].tolist() for field in ("key", "start", "end"))
        meant = {name_key(span.value or "") for span in spans}
        for _, value, _, start, end, meaning, _, supplied in matches.tolist():
            if not (supplied or value in meant or set(keys[start:end]).issubset(said)):
                note.uses.append(
                    Use(heard[starts[start] : ends[end - 1]], meaning, -MISHEARING, False)
                )
        by_place = {span[:2]: span for span in spans}
        for edit in Levenshtein.opcodes(said, keys) if spans else ():
            span = by_place.get((edit.src_start, edit.src_end))
            if span is None or span.value is None or edit.tag != "replace":
                continue
            form = heard[starts[edit.dest_start] : ends[edit.dest_end - 1]]
            slip = keys[edit.dest_start : edit.dest_end]
            is_new = not any(len(self._glossary.roles.row(word)) for word in slip)
            if is_new and fuzz.ratio(form.casefold(), span.value.casefold()) >= SOUNDS_ALIKE:
                meaning = self._lexicon.meaning(span.slot, span.value)
                note.uses.append(Use(form, meaning, MISHEARING, True))


def _intent_key(example: Example) -> int:
    if example.intent is not None:
        return name_key(example.intent)
    return OFF_TOPIC if example.out_of_scope else UNLABELLED
