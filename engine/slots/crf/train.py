"""Training the CRFs on the held examples: which texts, in which groups, with which attributes."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sluice.engine.features.gazetteer import Gazetteer, GazetteerTables, find_matches
from sluice.engine.features.utterance import Sentence, unpack
from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.namespaces import GROUP_OF_INTENT, TAG_OF_SLOT, TRANSITIONS_FROM
from sluice.engine.numeric.tables import Array, Rows
from sluice.engine.schema.messages import Change, ValueChange
from sluice.engine.slots.annotation import Annotation, Annotator
from sluice.engine.slots.bio import OUTSIDE, SPAN, begin_tag, inside_tag, tag_count
from sluice.engine.slots.crf import crfsuite, features
from sluice.engine.slots.crf.lattice import ENTRY, Crf
from sluice.engine.slots.inventory import Inventory, InventoryTables
from sluice.engine.slots.model import SlotParameters

MOST_TEXTS = 30_000  # past this the CRFs train on a sample; the counts still see every example
IMMATURE_TEXTS, MATURE_TEXTS = 30, 10_000  # the sizes that the reranker's weights were fitted over
OWN_CRF = 600  # texts, from which an intent gains more from its own CRF than from sharing one
CHEAP_TEXTS = 2000  # below this, one large CRF is cheap, so even unlike intents share it
SHARED_SLOTS = 24  # in a shared CRF at most, as its cost grows with their square
LEAST_WEIGHT = 0.005  # smaller ones are most of the table, and change hardly any path
# The share of a slot's spans that should look new in training: more for a slot with more values.
NOVEL_SHARE, NOVEL_PER_VALUE = 0.3, 0.005


class Text(NamedTuple):
    note: Annotation
    copies: int
    spans: list[tuple[int, int, int]]
    hidden: tuple[int, int] = (0, 0)  # tokens that are to look as if they had never been seen

    def value(self, start: int, end: int) -> bytes:
        return self.note.words[8 * start : 8 * end]

    @property
    def slots(self) -> set[int]:
        return {slot for _, _, slot in self.spans}


def train_crfs(
    changes: Iterable[Change], parameters: SlotParameters, model_file: Path, *, as_in_paper: bool
) -> Crf:
    """`model_file` is where crfsuite may write. The paper's CRF sees only words and word pairs."""
    trainer = _Trainer(parameters, model_file, as_in_paper)
    groups = _group(_sample(trainer.read(changes)))
    tokens = sum(len(text.note.words) // 8 for texts in groups for text in texts)
    settings = crfsuite.PAPER if as_in_paper else crfsuite.settings(tokens)
    slots = [trainer.train(number, texts, settings) for number, texts in enumerate(groups, 1)]
    growth = max(sum(map(len, groups)), IMMATURE_TEXTS) / IMMATURE_TEXTS
    maturity = min(1.0, math.log(growth, MATURE_TEXTS / IMMATURE_TEXTS))
    return Crf(trainer.weights, tag_count(max(slots, default=0)), maturity)


def _sample(texts: list[Text]) -> list[Text]:
    """Take from each pair of intent and slot in turn, so that the rarest keep all they have."""
    if len(texts) <= MOST_TEXTS:
        return texts
    sizes = Counter((text.note.intent, slot) for text in texts for slot in text.slots or {0})
    shuffled, taken = random.Random(0).sample(texts, len(texts)), Counter[tuple[int, int]]()

    def turn(text: Text) -> int:
        labels = sorted((text.note.intent, slot) for slot in text.slots or {0})
        rarest = min(labels, key=sizes.__getitem__)
        taken[rarest] += 1
        return taken[rarest]

    return sorted(shuffled, key=turn)[:MOST_TEXTS]


def _slots_of(texts: list[Text]) -> set[int]:
    return {slot for text in texts for slot in text.slots}


def _group(texts: list[Text]) -> list[list[Text]]:
    """Intents with few texts share a CRF with those that take the same slots."""
    by_intent = defaultdict(list)
    for text in texts:
        by_intent[text.note.intent].append(text)
    alone: list[list[Text]] = []
    shared: list[tuple[list[Text], set[int]]] = []
    for _, own in sorted(by_intent.items(), key=lambda pair: (-len(_slots_of(pair[1])), pair[0])):
        slots = _slots_of(own)
        least_shared = 0 if len(texts) < CHEAP_TEXTS else len(slots) / 2
        fitting = [
            group
            for group in shared
            if len(group[1] | slots) <= SHARED_SLOTS and len(group[1] & slots) >= least_shared
        ]
        if len(own) >= OWN_CRF:
            alone.append(own)
        elif fitting:
            members, their_slots = max(fitting, key=lambda group: len(group[1] & slots))
            members += own
            their_slots |= slots
        else:
            shared.append((own, slots))
    return alone + [members for members, _ in shared]


class _Trainer:
    def __init__(self, parameters: SlotParameters, model_file: Path, as_in_paper: bool) -> None:
        self._parameters, self._model_file, self._as_in_paper = parameters, model_file, as_in_paper
        self._gazetteer, self._inventory = Gazetteer(), Inventory(parameters.serving_share)
        self._annotator = Annotator(self._gazetteer, self._inventory)
        self.weights = Rows(ENTRY)

    def read(self, changes: Iterable[Change]) -> list[Text]:
        """The distinct labelled texts. A text counts once, or common ones would be memorised."""
        texts: dict[tuple[int, bytes, bytes], Text] = {}
        for change in changes:
            if isinstance(change, ValueChange):
                self._annotator.change_values(change)
                continue
            note, _ = self._annotator.annotate(change)
            self._annotator.count(note, 1)
            if note.spans is not None and note.words:
                name = (note.intent, note.text, note.spans)
                copies = texts[name].copies + 1 if name in texts else 1
                texts[name] = Text(note, copies, np.frombuffer(note.spans, SPAN).tolist())
        return list(texts.values())

    def train(self, group: int, texts: list[Text], settings: crfsuite.Settings) -> int:
        """Add one CRF to the weights. Returns its number of slots."""
        intents = np.array(sorted({text.note.intent for text in texts}))
        self.weights.add(_scoped(GROUP_OF_INTENT, intents), np.zeros(1, np.int64), group, "group")
        slots = sorted(_slots_of(texts))
        if not slots:
            return 0
        places = {slot: place for place, slot in enumerate(slots, 1)}
        [of_slot] = _scoped(TAG_OF_SLOT, np.array([group]))
        [moves_from] = _scoped(TRANSITIONS_FROM, np.array([group]))
        slot_keys = _scoped(of_slot, self._inventory.slots.table["key"][slots])
        self.weights.place(slot_keys, np.array([*map(inside_tag, places.values())]))

        disguised = [] if self._as_in_paper else self._disguise(texts)
        width = features.PAPER_WIDTH if self._as_in_paper else features.WIDTH
        plain = np.concatenate([self._attributes(text) for text in texts])[:, :width]
        table = np.concatenate([plain, *(self._attributes(text) for text in disguised)])
        keys = np.unique(plain[plain != 0])
        numbers = np.minimum(np.searchsorted(keys, table), len(keys) - 1)
        present = keys[numbers] == table  # a disguise's own attributes would never be seen again
        sequences = _sequences(texts + disguised, places, numbers[present], present.sum(axis=1))
        state, moves = crfsuite.train(sequences, self._model_file, settings)
        kept = np.abs(state.weights) >= LEAST_WEIGHT
        sources = _scoped(group, keys[state.sources[kept]])
        self.weights.add(sources, state.targets[kept], state.weights[kept], "weight")
        self.weights.add(_scoped(moves_from, moves.sources), moves.targets, moves.weights, "weight")
        return len(slots)

    def _disguise(self, texts: list[Text]) -> list[Text]:
        """Copies with one value made unknown, for slots whose values all recur.

        Such a slot would otherwise learn that a word it does not know is never its value.
        """
        uses = Counter(
            (slot, text.value(start, end)) for text in texts for start, end, slot in text.spans
        )
        spans, distinct, once = Counter[int](), Counter[int](), Counter[int]()
        for (slot, _), times in uses.items():
            spans[slot] += times
            distinct[slot] += 1
            once[slot] += times == 1
        wanted = {slot: min(NOVEL_SHARE, distinct[slot] * NOVEL_PER_VALUE) for slot in spans}
        draw = random.Random(0).random
        return [
            text._replace(hidden=(start, end))
            for text in texts
            for start, end, slot in text.spans
            if draw() < wanted[slot] - once[slot] / spans[slot]
        ]

    def _attributes(self, text: Text) -> Array:
        """A text must look as it would have before it was learnt, or every value would be known."""
        note = text.note
        self._annotator.count(note, -text.copies)
        tables = self._gazetteer.tables, self._inventory.tables, self._parameters.crf
        rows = _attributes(*tables, note.text, note.intent, text.hidden)
        self._annotator.count(note, text.copies)
        return rows


def _sequences(
    texts: list[Text], places: dict[int, int], numbers: Array, sizes: Array
) -> Iterator[tuple[list[list[bytes]], list[str]]]:
    spellings = np.array([b"%d" % number for number in range(numbers.max() + 1)], object)
    names, ends = spellings[numbers].tolist(), np.cumsum(sizes).tolist()
    tokens = (names[start:end] for start, end in zip([0, *ends], ends, strict=False))
    for text in texts:
        path = [OUTSIDE] * (len(text.note.words) // 8)
        for start, end, slot in text.spans:
            path[start:end] = [inside_tag(places[slot])] * (end - start)
            path[start] = begin_tag(places[slot])
        yield [next(tokens) for _ in path], list(map(str, path))


@kernel
def _scoped(scope: int, names: Array) -> Array:
    keys = np.empty(len(names), np.int64)
    for at in range(len(names)):
        keys[at] = mix(scope, names[at])
    return keys


@kernel
def _attributes(
    gazetteer: GazetteerTables,
    inventory: InventoryTables,
    parameters: features.CrfParameters,
    text: bytes,
    intent: int,
    hidden: tuple[int, int],
) -> Array:
    words, _, context, _ = unpack(text, 0)
    for at in range(*hidden):
        words.tokens[at]["key"] = mix(words.tokens[at]["key"], at)
    sentence = Sentence(words.tokens, words.characters, context, find_matches(gazetteer, words))
    attributes = features.token_attributes(inventory, parameters, sentence)
    for keys in attributes:
        keys[0] = features.intent_attribute(intent)
        for at in range(1, len(keys)):
            keys[at] = keys[at] if keys[at - 1] else 0
    return attributes
