"""The part of a rebuild that cannot be learnt online: the CRFs, from the held changes."""

import os
import random
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from sluice.engine.compiled import kernel
from sluice.engine.hashing import mix, mix3
from sluice.engine.lexicon import Lexicon, LexiconTables, find_matches
from sluice.engine.messages import Change, ValueChange
from sluice.engine.slots import crfsuite
from sluice.engine.slots.annotation import Annotation, Annotator, intent_key
from sluice.engine.slots.attributes import PAPER_WIDTH, intent_attribute, token_attributes
from sluice.engine.slots.crf import GROUP_OF_INTENT, LABEL_OF_SLOT, TRANSITIONS_FROM, Crf
from sluice.engine.slots.glossary import SPAN, Glossary, GlossaryTables
from sluice.engine.speech import decode
from sluice.engine.tables import Array, Document, Rows

K = lambda name, default: float(os.environ.get(name, default))
MOST_TEXTS = 30_000
OWN_CRF = K("OWN", 600)
MOST_SLOTS = K("MS", 64)
SCRAMBLED = K("SC", 0.3)
FAINTEST_WEIGHT = K("FW", 0.005)


class Text(NamedTuple):
    note: Annotation
    copies: int
    spans: list[tuple[int, int, int]]


def fit(
    changes: Iterable[Change],
    *,
    features: Literal["full", "paper"] = "full",
    scratch: Path | None = None,
) -> Document:
    lexicon, glossary = Lexicon(), Glossary()
    annotator = Annotator(lexicon, glossary)
    notes: dict[tuple[int, bytes, bytes], Annotation] = {}
    copies: Counter[tuple[int, bytes, bytes]] = Counter()
    for change in changes:
        if isinstance(change, ValueChange):
            annotator.change_values(change)
            continue
        note, _ = annotator.annotate(change, intent_key(change))
        annotator.count(note, 1)
        if note.spans is not None and note.words:
            name = (note.intent, note.text, note.spans)
            notes.setdefault(name, note)
            copies[name] += 1
    by_intent: dict[int, list[Text]] = {}
    for name, note in notes.items():
        text = Text(note, copies[name], np.frombuffer(name[2], SPAN).tolist())
        by_intent.setdefault(note.intent, []).append(text)

    weights, widest = Rows(), 1
    for group, intents in enumerate(_group(by_intent), 1):
        texts = [text for intent in intents for text in by_intent[intent]]
        slots = sorted({slot for text in texts for _, _, slot in text.spans})
        local = {slot: 2 * place for place, slot in enumerate(slots, 1)}
        widest = max(widest, 2 * len(slots) + 1)
        weights.add(_keys(GROUP_OF_INTENT, np.array(intents)), np.zeros(1, np.int64), group)
        if not slots:
            continue
        scope = _keys(LABEL_OF_SLOT, np.array([group]))[0]
        weights.add(
            _keys(scope, glossary.slots.table["key"][slots]), np.array(list(local.values())), 0
        )

        draw = random.Random(0).random
        rows, labels, scrambled = [], [], []
        for text in texts:
            note = text.note
            path = [0] * (len(note.words) // 8)
            for start, end, slot in text.spans:
                path[start:end] = [local[slot] - 1] + [local[slot]] * (end - start - 1)
            annotator.count(note, -text.copies)
            hidden = np.zeros(len(path), np.bool_)
            rows.append(
                _attributes(lexicon.tables, glossary.tables, note.text, note.intent, hidden)
            )
            labels.append(list(map(str, path)))
            scrambled += [False] * len(path)
            for start, end, slot in text.spans:
                hidden[start:end] = draw() < SCRAMBLED / len(text.spans) and features == "full"
            if hidden.any():
                rows.append(
                    _attributes(lexicon.tables, glossary.tables, note.text, note.intent, hidden)
                )
                labels.append(labels[-1])
                scrambled += [True] * len(path)
            annotator.count(note, text.copies)
        table = np.concatenate(rows)
        if features == "paper":
            table = table[:, :PAPER_WIDTH]
        keys = np.unique(table[~np.array(scrambled)])
        keys = keys[keys != 0]
        numbers = np.minimum(np.searchsorted(keys, table), len(keys) - 1)
        present = keys[numbers] == table
        names = np.array([b"%d" % number for number in range(len(keys))], object)[
            numbers[present]
        ].tolist()
        ends = np.cumsum(present.sum(axis=1)).tolist()
        tokens = (names[start:end] for start, end in zip([0, *ends], ends))
        sequences = (([next(tokens) for _ in path], path) for path in labels)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            state, moves = crfsuite.train(sequences, Path(folder, "crf"))
        kept = np.abs(state.weights) >= FAINTEST_WEIGHT
        weights.add(
            _keys(group, keys[state.sources[kept]]), state.targets[kept], state.weights[kept]
        )
        scope = _keys(TRANSITIONS_FROM, np.array([group]))[0]
        weights.add(_keys(scope, moves.sources), moves.targets, moves.weights)
    return Crf(weights, widest).dump()


def _group(by_intent: dict[int, list[Text]]) -> list[list[int]]:
    groups: list[tuple[list[int], set[int]]] = []
    alone = []
    for intent, texts in by_intent.items():
        slots = {slot for text in texts for _, _, slot in text.spans}
        if len(texts) >= OWN_CRF:
            alone.append([intent])
            continue
        fitting = [group for group in groups if len(group[1] | slots) <= MOST_SLOTS]
        if fitting:
            intents, shared = max(fitting, key=lambda group: len(group[1] & slots))
            intents.append(intent)
            shared |= slots
        else:
            groups.append(([intent], slots))
    return alone + [intents for intents, _ in groups]


@kernel
def _keys(scope: int, names: Array) -> Array:
    keys = np.empty(len(names), np.int64)
    for at in range(len(names)):
        keys[at] = mix(scope, names[at])
    return keys


@kernel
def _attributes(
    lexicon: LexiconTables, glossary: GlossaryTables, text: bytes, intent: int, hidden: Array
) -> Array:
    words, _, context, _ = decode(text, np.int64(0))
    for at in range(len(hidden)):
        if hidden[at]:
            words.tokens[at]["key"] = mix3(words.tokens[at]["key"], intent, at)
    attributes = token_attributes(
        glossary, words.tokens, words.characters, context, find_matches(lexicon, words)
    )
    for keys in attributes:
        keys[0] = intent_attribute(intent)
        for at in range(1, len(keys)):
            keys[at] = keys[at] if keys[at - 1] else 0
    return attributes
