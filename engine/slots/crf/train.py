"""Training the CRFs on the held examples: which texts, in which groups, with which attributes."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sluice.engine.features.encoding import read_texts
from sluice.engine.features.gazetteer import Gazetteer
from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import kernel
from sluice.engine.numeric.majority import majority
from sluice.engine.numeric.namespaces import (
    GROUP_OF_INTENT,
    TAG_OF_SLOT,
    TRANSITIONS_FROM,
)
from sluice.engine.numeric.tables import Array, Rows
from sluice.engine.schema.messages import Change, Example, ValueChange
from sluice.engine.slots.annotation import Annotator
from sluice.engine.slots.bio import OUTSIDE, begin_tag, inside_tag, tag_count
from sluice.engine.slots.crf import crfsuite, features
from sluice.engine.slots.crf.augment import augment
from sluice.engine.slots.crf.lattice import ENTRY, Crf
from sluice.engine.slots.crf.texts import Text, attributes_of, text_key
from sluice.engine.slots.inventory import Inventory
from sluice.engine.slots.model import SlotParameters
from sluice.engine.slots.siblings import Siblings

MOST_TEXTS = 30_000  # past this the CRFs train on a sample; the counts still see every example
IMMATURE_TEXTS, MATURE_TEXTS = 30, 10_000  # the sizes that the reranker's weights were fitted over
OWN_CRF = 600  # texts, from which an intent gains more from its own CRF than from sharing one
CHEAP_TEXTS = 2000  # below this, one large CRF is cheap, so even unlike intents share it
SHARED_SLOTS = 24  # in a shared CRF at most, as its cost grows with their square
MOST_SLOTS = 80  # of one intent, for the same reason; the rarer are left to the other models
LONGEST_TEXT = 200  # tokens; a longer one is no request, and would cost as much as twenty
LEAST_WEIGHT = 0.005  # smaller ones are most of the table, and change hardly any path


def train_crfs(
    changes: Iterable[Change],
    gazetteer: Gazetteer,
    parameters: SlotParameters,
    model_file: Path,
    *,
    as_in_paper: bool,
) -> Crf:
    """`gazetteer` is an empty one, and `model_file` is where crfsuite may write.

    The paper's CRF sees only words and word pairs.
    """
    trainer = _Trainer(gazetteer, parameters, model_file, as_in_paper)
    groups = _group(_sample(_affordable(trainer.read(changes))))
    tokens = sum(text.length for texts in groups for text in texts)
    settings = crfsuite.PAPER if as_in_paper else crfsuite.settings(tokens)
    slots = [trainer.train(number, texts, settings) for number, texts in enumerate(groups, 1)]
    growth = max(sum(map(len, groups)), IMMATURE_TEXTS) / IMMATURE_TEXTS
    maturity = min(1.0, math.log(growth, MATURE_TEXTS / IMMATURE_TEXTS))
    return Crf(trainer.weights, tag_count(max(slots, default=0)), maturity)


def _affordable(texts: list[Text]) -> list[Text]:
    texts, uses = (
        [text for text in texts if text.length <= LONGEST_TEXT],
        defaultdict[int, Counter[int]](Counter),
    )
    for text in texts:
        uses[text.note.intent].update(sorted(text.slots))
    common = {intent: dict(own.most_common(MOST_SLOTS)).keys() for intent, own in uses.items()}
    return [text for text in texts if text.slots <= common[text.note.intent]]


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
    def __init__(
        self, gazetteer: Gazetteer, parameters: SlotParameters, model_file: Path, as_in_paper: bool
    ) -> None:
        self._parameters, self._model_file, self._as_in_paper = parameters, model_file, as_in_paper
        self._gazetteer = gazetteer
        self._inventory = Inventory(parameters.serving_share, parameters.removed_reach)
        self._annotator = Annotator(self._gazetteer, self._inventory)
        self._siblings = Siblings(self._inventory)
        self._everyday: list[Text] = []
        self.weights = Rows(ENTRY)

    def read(self, changes: Iterable[Change]) -> list[Text]:
        """The distinct labelled texts. A text counts once, or common ones would be memorised."""
        distinct: dict[tuple[int, bytes, bytes], Text] = {}
        votes = defaultdict[tuple[int, int], list[bytes]](list)
        for change in changes:
            if isinstance(change, ValueChange):
                self._annotator.change_values(change)
            elif isinstance(change, Example):
                note, _, _ = self._annotator.annotate(change)
                self._annotator.count(note, 1)
                if note.spans is not None and note.words:
                    name = (note.intent, note.text, note.spans)
                    distinct[name] = Text.of(
                        note, distinct[name].copies + 1 if name in distinct else 1
                    )
                    votes[note.intent, note.wording].append(note.spans)
        winners = {name: majority(reversed(spans)) for name, spans in votes.items()}
        texts = [
            t for t in distinct.values() if t.note.spans == winners[t.note.intent, t.note.wording]
        ]
        self._everyday = texts
        for text in texts:
            self._siblings.add(text.note.surroundings())
        return texts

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

        joiner, siblings = read_texts(self._gazetteer, "and").codes, self._siblings.of_slot
        variants = [] if self._as_in_paper else augment(texts, siblings, self._everyday, joiner)
        width = features.PAPER_WIDTH if self._as_in_paper else features.WIDTH
        rows = [self._attributes(text)[:, :width] for text in texts + variants]
        # A disguise's own attributes would never be seen again.
        visible = [
            own for own, text in zip(rows, texts + variants, strict=True) if not text.hidden[1]
        ]
        table, keys = np.concatenate(rows), np.unique(np.concatenate(visible))
        keys = keys[keys != 0]
        numbers = np.minimum(np.searchsorted(keys, table), len(keys) - 1)
        present, paths = keys[numbers] == table, [_path(text, places) for text in texts + variants]
        sequences = _sequences(paths, numbers[present], present.sum(axis=1))
        state, moves = crfsuite.train(sequences, self._model_file, settings)
        state = crfsuite.Links(*(part[np.abs(state.weights) >= LEAST_WEIGHT] for part in state))
        tags = np.concatenate(paths[: len(texts)])
        token, _ = real = np.nonzero(present[: len(tags)])
        found = self.weights.place(_scoped(group, keys[state.sources]), state.targets)
        self.weights.entries["weight"][found] = state.weights
        self.weights.entries["support"][found] = _support(state, numbers[real], tags[token])
        names, copies = np.array([(text_key(text.note), text.copies) for text in texts]).T.copy()
        self.weights.add(names, np.zeros(1, np.int64), copies, "support")
        self.weights.add(_scoped(moves_from, moves.sources), moves.targets, moves.weights, "weight")
        return len(slots)

    def _attributes(self, text: Text) -> Array:
        """A text must look as it would have before it was learnt, or every value would be known."""
        self._annotator.count(text.note, -text.copies)
        tables = self._gazetteer.tables, self._inventory.tables, self._parameters.crf
        rows = attributes_of(text, *tables)
        self._annotator.count(text.note, text.copies)
        return rows


def _path(text: Text, places: dict[int, int]) -> list[int]:
    path = [OUTSIDE] * text.length
    for start, end, slot in text.spans:
        path[start:end] = [inside_tag(places[slot])] * (end - start)
        path[start] = begin_tag(places[slot])
    return path


def _sequences(
    paths: list[list[int]], numbers: Array, sizes: Array
) -> Iterator[tuple[list[list[bytes]], list[str]]]:
    spellings = np.array([b"%d" % number for number in range(numbers.max() + 1)], object)
    names, ends = spellings[numbers].tolist(), np.cumsum(sizes).tolist()
    tokens = (names[start:end] for start, end in zip([0, *ends], ends, strict=False))
    for path in paths:
        yield [next(tokens) for _ in path], list(map(str, path))


def _support(links: crfsuite.Links, attributes: Array, tags: Array) -> Array:
    """How many of the pairs of an attribute and a tag each link has."""
    width = max(tags.max(), links.targets.max(initial=0)) + 1
    pairs, wanted = np.sort(attributes * width + tags), links.sources * width + links.targets
    support: Array = np.searchsorted(pairs, wanted, "right") - np.searchsorted(pairs, wanted)
    return support


@kernel
def _scoped(scope: int, names: Array) -> Array:
    keys = np.empty(len(names), np.int64)
    for at in range(len(names)):
        keys[at] = mix(scope, names[at])
    return keys
