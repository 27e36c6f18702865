"""Requests in, results out: the thin Python shell around the compiled parse."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from operator import itemgetter
from typing import Self

import msgspec

from sluice.engine.abstention.threshold import LOWEST, Bar
from sluice.engine.features.utterance import encode, heard_texts
from sluice.engine.numeric.hashing import name_key
from sluice.engine.numeric.jit import entry_point
from sluice.engine.numeric.tables import Document, require
from sluice.engine.numeric.vocabulary import OUT_OF_SCOPE
from sluice.engine.pipeline.kernel import INTENTS_LISTED, understand
from sluice.engine.pipeline.model import Models, Tables, refusing_damage
from sluice.engine.pipeline.output import ABSENT, END, INTENT, ITEM, SLOT, Finding
from sluice.engine.pipeline.parameters import DEFAULT, Ranking, Weights, for_ranking
from sluice.engine.pipeline.pins import Pin
from sluice.engine.schema.dialogue_acts import read_item
from sluice.engine.schema.messages import Request
from sluice.engine.schema.results import ActScore, Alternative, IntentScore, Result, SlotValue

BATCH = 128  # requests for one call of the kernel: enough to outlast a thread's wake-up

_ANY_INTENT = -1
_BY_P = itemgetter(1)
_quote = msgspec.json.Encoder().encode


@cache
def _machine_code() -> Callable[[Tables, bytes, int], list[Finding]]:
    return entry_point(understand, Models().tables(DEFAULT), b"", _ANY_INTENT)


def warm_up() -> None:
    """Load or compile the kernels now, so that no request waits for it."""
    Parser().parse(Request(""))


def _slot_and_value(act: str) -> tuple[int, str | None]:
    _, slot, value = read_item(act)
    return name_key(slot), value


class Parser:
    def __init__(self, models: Models | None = None, weights: Weights = DEFAULT) -> None:
        self.models = models or Models()
        self.version = 0
        self.examples = 0
        self._weights = weights
        self._tables: Tables | None = None

    def refresh(self) -> None:
        """The learner calls this after each change to the models."""
        self._tables = None

    def parse(self, request: Request) -> Result:
        return self._result(request, iter(self._understand(encode(request))))

    def parse_many(self, requests: Sequence[Request]) -> list[Result]:
        """The kernel runs without the GIL, so other cores parse while this one builds results."""
        batches = [requests[at : at + BATCH] for at in range(0, len(requests), BATCH)]
        packed = (b"".join(map(encode, batch)) for batch in batches)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            run = pool.map if len(batches) > 1 else map
            found = map(iter, run(self._understand, packed))
            return [
                self._result(request, findings)
                for batch, findings in zip(batches, found, strict=True)
                for request in batch
            ]

    def scope_score(self, request: Request) -> float:
        """How like the examples a request is, on the scale of the bar for abstaining."""
        tables = self.models.tables(self._weights)._replace(bar=Bar(LOWEST, 0.0))
        return _machine_code()(tables, encode(request), _ANY_INTENT)[-1][-1] + LOWEST

    def labels(self) -> dict[str, list[str]]:
        """The intents, slots and items that held examples use. An abstract item has no value."""
        return {
            "intents": self.models.intents.labels.in_use(),
            "slots": self.models.slots.glossary.slots.in_use(),
            "acts": self.models.items.labels.in_use(),
        }

    def ranked_by(self, ranking: Ranking, candidates: int | None = None) -> "Parser":
        """A parser of the same models, as they are now, that ranks slots another way."""
        parser = Parser(self.models, for_ranking(ranking, candidates))
        parser.version, parser.examples = self.version, self.examples
        return parser

    def dump(self) -> Document:
        return {"version": self.version, "examples": self.examples, "models": self.models.dump()}

    @classmethod
    def load(cls, document: Document) -> Self:
        with refusing_damage():
            parser = cls(Models.load(document["models"]))
            parser.version, parser.examples = document["version"], document["examples"]
            require(type(parser.version) is type(parser.examples) is int, "bad version")
        return parser

    def _understand(self, packed: bytes, intent: int = _ANY_INTENT) -> list[Finding]:
        tables = self._tables
        if tables is None:
            tables = self._tables = self.models.tables(self._weights)
        return _machine_code()(tables, packed, intent)

    def _result(
        self, request: Request, findings: Iterator[Finding], pin: Pin | None = None
    ) -> Result:
        """Read one utterance's findings, up to their END."""
        models, texts = self.models, heard_texts(request)
        intent_names, values = models.intents.labels.names, models.lexicon.meanings.names
        intents: list[IntentScore] = []
        slots: list[SlotValue] = []
        acts: dict[str, float] = {}
        out_of_scope, removed = False, models.lexicon.removed
        for kind, label, meaning, hypothesis, start, end, p in findings:
            if kind == INTENT:
                if label != OUT_OF_SCOPE:
                    intents.append(IntentScore(intent_names[label], p))
                elif not intents:
                    out_of_scope = True
                continue
            if kind == END:
                break
            value = values[meaning] if meaning >= 0 else texts[hypothesis][start:end]
            if kind == SLOT:
                name = models.slots.glossary.slots.names[label]
                slots.append(SlotValue(name, value, start, end, p, []))
            elif kind == ITEM:
                act = models.items.labels.names[label]
                if hypothesis >= 0:  # reverse the abstraction
                    act = f"{act[:-1]}{_quote(value).decode()})"
                elif removed and _slot_and_value(act) in removed:
                    continue
                acts[act] = max(p, acts.get(act, 0.0))
            else:
                slots[-1].alternatives.append(Alternative(None if kind == ABSENT else value, p))

        if pin is None and label in models.pins.by_wording:
            pin = models.pins.find(label, request.context)
            if pin is not None:
                return self._pinned(request, pin)
        del intents[INTENTS_LISTED:]
        intent = intents[0] if intents and p >= 0 and not out_of_scope else None
        ranked = (
            [ActScore(*act) for act in sorted(acts.items(), key=_BY_P, reverse=True)]
            if acts
            else []
        )
        text = texts[hypothesis]
        return Result(request.id, self.version, text, intent, intents, slots, ranked, request.meta)

    def _pinned(self, request: Request, pin: Pin) -> Result:
        """The models fill in only what the pin leaves unsaid, under the pin's intent."""
        given = _ANY_INTENT if pin.intent in (None, OUT_OF_SCOPE) else pin.intent
        result = self._result(request, iter(self._understand(encode(request), given)), pin)
        changes: dict[str, object] = {}
        if pin.intent is not None:
            name = self.models.intents.labels.names[pin.intent]
            others = [
                IntentScore(other.name, 0.0) for other in result.intents if other.name != name
            ]
            intent = None if pin.intent == OUT_OF_SCOPE else IntentScore(name, 1.0)
            intents = [intent, *others][:INTENTS_LISTED] if intent else others
            changes.update(intent=intent, intents=intents)
        if pin.slots is not None:
            text = heard_texts(request)[0]
            changes.update(text=text, slots=pin.slot_values(text))
        if pin.acts is not None:
            changes.update(acts=pin.act_scores())
        return msgspec.structs.replace(result, **changes)
