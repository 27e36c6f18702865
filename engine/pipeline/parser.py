"""Requests in, results out: the thin Python shell around the compiled parse."""

import copy
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Self

from numba import typeof

from sluice.engine.features.utterance import pack
from sluice.engine.numeric.jit import Box
from sluice.engine.numeric.tables import Document, require
from sluice.engine.numeric.vocabulary import OUT_OF_SCOPE
from sluice.engine.pipeline.joint import ANY_INTENT
from sluice.engine.pipeline.kernel import box_model, understand
from sluice.engine.pipeline.model import Model, Tables, refusing_damage
from sluice.engine.pipeline.output import Boundary, Evidence, Parse, result_of, typed
from sluice.engine.pipeline.parameters import DEFAULTS, Parameters, Ranking
from sluice.engine.pipeline.segments import Piece, with_segments
from sluice.engine.schema.messages import Request, heard_texts
from sluice.engine.schema.results import Result

BATCH = 128  # requests for one call of the kernel: enough to outlast a thread's wake-up


@cache
def _box_model() -> Callable[[Tables, Parameters], Box]:
    """Every model has the same types, and numba's check of them would slow learning by a tenth."""
    return box_model.compile((typeof(Model(language=None).tables), typeof(DEFAULTS)))  # type: ignore


def warm_up() -> None:
    """Load or compile the kernels now, so that no request waits for it."""
    Parser(Model(language=None)).parse(Request(""))


class Parser:
    def __init__(self, model: Model, version: int = 0, examples: int = 0) -> None:
        self.model, self.version, self.examples = model, version, examples
        self._boxed: Box | None = None

    def refresh(self) -> None:
        """The learner calls this after each change to the model."""
        self._boxed = None

    def parse(self, request: Request) -> Result:
        [parse] = self._understand(pack(request, self.model.parameters.nbest))
        return self._result(request, parse)

    def parse_many(self, requests: Sequence[Request]) -> list[Result]:
        """The kernel runs without the GIL, so other cores parse while this one builds results."""
        if len(requests) <= BATCH:
            return list(map(self._result, requests, self._understand(self._pack(requests))))
        batches = (self._pack(requests[at : at + BATCH]) for at in range(0, len(requests), BATCH))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            # Each batch has a box of its own, or the cores would contend for its reference counts.
            parses = pool.map(lambda packed: understand(self._box(), packed, ANY_INTENT), batches)
            return list(map(self._result, requests, (parse for batch in parses for parse in batch)))

    def parse_whole(self, request: Request) -> tuple[Result, Evidence, list[Boundary]]:
        """As one request, with the places where it might be several."""
        [parse] = self._understand(pack(request, self.model.parameters.nbest))
        return self._whole(request, parse)

    def scope_score(self, request: Request) -> float:
        """How like the examples a request is, on the scale of the threshold for abstaining."""
        [(_, (score, *_), _, _)] = self._understand(self._pack([request]))
        return score

    def spans(self, packed: bytes, intent: int) -> set[tuple[int, int, int]]:
        """The start, end and slot of each value under an intent, by the models alone."""
        [(*_, (_, _, _, slots, _))] = self._understand(packed, intent)
        return {(start, end, slot) for slot, (_, _, start, end, _), _ in slots}

    def labels(self) -> dict[str, list[str]]:
        """The intents, slots and items that held examples use. An item may have an open value."""
        return {
            "intents": self.model.intents.labels.in_use(),
            "slots": self.model.slots.inventory.slots.in_use(),
            "acts": self.model.items.labels.in_use(),
        }

    def ranked_by(self, ranking: Ranking, candidates: int | None = None) -> "Parser":
        """A parser of the same model, as it is now, that ranks slots another way."""
        model = copy.copy(self.model)
        model.parameters = model.parameters.ranked_by(ranking, candidates)
        return Parser(model, self.version, self.examples)

    def dump(self) -> Document:
        return {"version": self.version, "examples": self.examples, "model": self.model.dump()}

    @classmethod
    def load(cls, stored: Document) -> Self:
        with refusing_damage():
            require(type(stored["version"]) is type(stored["examples"]) is int, "bad version")
            return cls(Model.load(stored["model"]), stored["version"], stored["examples"])

    def _pack(self, requests: Sequence[Request]) -> bytes:
        return b"".join([pack(request, self.model.parameters.nbest) for request in requests])

    def _box(self) -> Box:
        return _box_model()(self.model.tables, self.model.parameters)

    def _understand(self, packed: bytes, intent: int = ANY_INTENT) -> list[Parse]:
        boxed = self._boxed = self._boxed or self._box()
        return understand(boxed, packed, intent)

    def _result(self, request: Request, parse: Parse) -> Result:
        result, evidence, boundaries = self._whole(request, parse)
        if not boundaries:
            return result

        def parse_piece(text: str) -> tuple[Result, Evidence]:
            return self.parse_whole(Request(text, context=request.context))[:2]

        weights = self.model.parameters.segments.weights
        return with_segments(Piece(0, result, evidence), boundaries, parse_piece, weights)

    def _whole(self, request: Request, parse: Parse) -> tuple[Result, Evidence, list[Boundary]]:
        ((wordings, words), evidence, boundaries, answer), model = parse, self.model
        if not model.pins.by_wording or not (pin := model.pins.find(wordings, request)):
            return (
                typed(result_of(answer, request, model, self.version), model),
                evidence,
                boundaries,
            )
        # The models fill in only what the pin leaves unsaid, under the pin's intent.
        if pin.intent is not None and pin.intent != OUT_OF_SCOPE:
            [(*_, answer)] = self._understand(self._pack([request]), pin.intent)
        result = result_of(answer, request, model, self.version)
        words = [model.widen(heard_texts(request)[0], *word) for word in words]
        return (
            typed(pin.overrule(result, request, words, model.intents.labels.names), model),
            evidence,
            [],
        )
