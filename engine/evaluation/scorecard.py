"""What counts as right: one result compared with one example's labels."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from sluice.engine.evaluation.metrics import Guess, Share, Tally
from sluice.engine.evaluation.report import Abstention, Accuracy, Report
from sluice.engine.schema.messages import Example, Request, Slot
from sluice.engine.schema.results import Result, SlotValue

ITEM_THRESHOLD = 0.5  # the contract's: items at or above it are the decision


def as_heard(example: Example) -> Request:
    """What a parser may see of an example: no label, and no transcript beside an N-best list."""
    text = example.text if example.nbest is None else None
    return Request(text, example.nbest, example.context, example.id)


def score(answers: Iterable[tuple[Example, Result]]) -> Report:
    scorecard = Scorecard()
    for example, result in answers:
        scorecard.add(example, result)
    return scorecard.report()


class Scorecard:
    """Running scores. A label that an example leaves unknown is not scored."""

    def __init__(self) -> None:
        self._examples = 0
        self._intents, self._slots, self._items = Tally(), Tally(), Tally()
        self._frames, self._answered, self._abstained = Share(), Share(), Share()

    def add(self, example: Example, result: Result) -> bool:
        """Count one answer, and say whether it was right in everything that is labelled."""
        self._examples += 1
        right = True
        if example.out_of_scope:
            right = result.intent is None
            self._abstained.add(right)
        elif example.intent is not None:
            self._answered.add(result.intent is not None)
            top = [Guess(i.name, i.p, i.name == example.intent) for i in result.intents[:1]]
            right = self._intents.add([example.intent], top)
        if example.slots is not None:
            names = [label.slot for label in example.slots]
            right &= self._slots.add(names, list(slot_guesses(example, result)))
            if example.intent is not None:
                self._frames.add(right)
        if example.acts is not None:
            items = [
                Guess(item.act, item.p, item.act in example.acts, item.p >= ITEM_THRESHOLD)
                for item in result.acts
            ]
            right &= self._items.add(list(set(example.acts)), items)
        return right

    def report(self) -> Report:
        frames = self._frames.get()
        abstention = Abstention(
            self._answered.total, self._answered.get(), self._abstained.total, self._abstained.get()
        )
        return Report(
            examples=self._examples,
            frames=None if frames is None else Accuracy(frames, self._frames.total),
            intents=self._intents.section(),
            slots=self._slots.section(),
            items=self._items.section(),
            abstention=abstention if abstention.in_scope or abstention.out_of_scope else None,
        )


def slot_guesses(example: Example, result: Result) -> Iterator[Guess]:
    """Each label makes at most one found slot right."""
    unmatched: Sequence[Slot] = example.slots or ()
    for found in result.slots:
        for index, label in enumerate(unmatched):
            if label.slot == found.slot and _agree(example, label, result, found):
                unmatched = [*unmatched[:index], *unmatched[index + 1 :]]
                yield Guess(found.slot, found.p, True)
                break
        else:
            yield Guess(found.slot, found.p, False)


def _agree(example: Example, label: Slot, result: Result, found: SlotValue) -> bool:
    """By the exact span where both index one text; otherwise by value or by surface form."""
    expected = [label.value or ""]
    if label.start is not None and example.text is not None:
        surface = example.text[label.start : label.end]
        if example.nbest is None:
            start = label.start + len(surface) - len(surface.lstrip())
            return (found.start, found.end) == (start, start + len(surface.strip()))
        expected.append(surface)
    given = {plain_words(found.value), plain_words(result.text[found.start : found.end])}
    return not given.isdisjoint(map(plain_words, expected))


def plain_words(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text.casefold()).split())
