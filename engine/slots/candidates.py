"""Spans to try beside the CRF's paths, so that a new slot or value is found without a new CRF."""

from sluice.engine.numeric.jit import inline, step
from sluice.engine.numeric.tables import Array, Struct, lookup
from sluice.engine.slots.crf.lattice import Lattice, lattice_label
from sluice.engine.slots.inventory import FILLER, GlossaryTables, serves
from sluice.engine.slots.rerank_features import Scene
from sluice.engine.text.characters import SOFT

LONGEST_GUESS = 4  # tokens; a longer run of strange words is more likely another topic


@inline
def _append(spans: Array, size: int, start: int, end: int, slot: int) -> int:
    if size == len(spans):
        return size
    spans[size]["start"], spans[size]["end"], spans[size]["slot"] = start, end, slot
    return size + 1


@inline
def _is_strange(glossary: GlossaryTables, token: Struct) -> bool:
    return token["kind"] != SOFT and lookup(glossary.roles, token["key"], FILLER) <= 0


@step
def propose(
    glossary: GlossaryTables, scene: Scene, taken: Array, lattice: Lattice, spans: Array
) -> int:
    """Known values, and for slots that no CRF knows yet, the ends of each run of strange words."""
    size, start = 0, 0
    for match in scene.matches:
        for slot in taken:
            if serves(glossary, match["category"], slot):
                size = _append(spans, size, match["start"], match["end"], slot)
    if len(lattice.slots) > len(taken):
        return size
    for end in range(len(scene.tokens) + 1):
        if end < len(scene.tokens) and _is_strange(glossary, scene.tokens[end]):
            continue
        for slot in taken:
            if start < end and lattice_label(lattice, 2 * slot) < 0:
                for length in range(1, min(end - start, LONGEST_GUESS) + 1):
                    size = _append(spans, size, start, start + length, slot)
                    if length < end - start:
                        size = _append(spans, size, end - length, end, slot)
        start = end + 1
    return size


@step
def put_span(labels: Array, span: Struct) -> None:
    """Label a span, in place of any that it overlaps."""
    left, right = span["start"], span["end"]
    while left > 0 and labels[left] and not labels[left] & 1:
        left -= 1
    while right < len(labels) and labels[right] and not labels[right] & 1:
        right += 1
    labels[left:right] = 0
    labels[span["start"] : span["end"]] = 2 * span["slot"]
    labels[span["start"]] -= 1
