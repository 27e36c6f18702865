"""What counts as right: one result compared with one example's labels."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from sluice.engine.evaluation.metrics import Comparison, Guess, Tally
from sluice.engine.evaluation.report import Abstention, Accuracy, Decided, Report
from sluice.engine.schema.messages import Example, Request, Slot
from sluice.engine.schema.results import ITEM_THRESHOLD, Result, SlotValue
from sluice.engine.text.normalize import fold


def as_heard(example: Example) -> Request:
    """What a parser may see of an example: no label, and no transcript beside an N-best list."""
    text = example.text if example.nbest is None else None
    return Request(text, example.nbest, example.context, example.id)


def is_right(example: Example, result: Result) -> bool:
    """Whether what a user gets agrees with every label. To abstain on an intent is wrong."""
    has_intent_label = example.out_of_scope or example.intent is not None
    if has_intent_label and not _decides_intent(example, result):
        return False
    return all(comparison.is_exact for comparison in _compare(example, result).values())


def score(answers: Iterable[tuple[Example, Result]]) -> Report:
    """A label that an example leaves unknown is not scored."""
    tallies = {kind: Tally() for kind in ("intents", "slots", "items")}
    examples, frames, answered, abstained = 0, [], [], []
    decided_intents, decided_frames = [], []
    for example, result in answers:
        examples += 1
        if example.out_of_scope:
            abstained.append(result.intent is None)
        elif example.intent is not None:
            answered.append(result.intent is not None)
            decided_intents.append(_decides_intent(example, result))
        compared = _compare(example, result)
        for kind, comparison in compared.items():
            tallies[kind].add(comparison)
        if "intents" in compared and "slots" in compared:
            frames.append(compared["intents"].is_exact and compared["slots"].is_exact)
            decided_frames.append(_decides_intent(example, result) and compared["slots"].is_exact)
    abstention = Abstention(len(answered), _share(answered), len(abstained), _share(abstained))
    decided = None
    if intents := _accuracy(decided_intents + abstained):
        decided = Decided(intents, _accuracy(decided_frames + abstained) if frames else None)
    return Report(
        examples=examples,
        frames=_accuracy(frames),
        abstention=abstention if answered or abstained else None,
        decided=decided,
        **{kind: tally.section() for kind, tally in tallies.items()},
    )


def _decides_intent(example: Example, result: Result) -> bool:
    return (result.intent and result.intent.name) == example.intent


def _accuracy(hits: list[bool]) -> Accuracy | None:
    return Accuracy(fmean(hits), len(hits)) if hits else None


def _share(hits: list[bool]) -> float | None:
    return fmean(hits) if hits else None


def _compare(example: Example, result: Result) -> dict[str, Comparison]:
    """Each kind of label that the example gives. The top intent counts, even if abstained on."""
    compared = {}
    if example.intent is not None:
        top = [Guess(i.name, i.p, i.name == example.intent) for i in result.intents[:1]]
        compared["intents"] = Comparison([example.intent], top)
    if example.slots is not None:
        names = [label.slot for label in example.slots]
        compared["slots"] = Comparison(names, list(_slot_guesses(example, result)))
    if (acts := example.acts) is not None:
        items = [Guess(i.act, i.p, i.act in acts, i.p >= ITEM_THRESHOLD) for i in result.acts]
        compared["items"] = Comparison(list(set(acts)), items)
    return compared


def _slot_guesses(example: Example, result: Result) -> Iterator[Guess]:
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
    given = {fold(found.value), fold(result.text[found.start : found.end])}
    return not given.isdisjoint(map(fold, expected))
