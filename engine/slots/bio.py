"""BIO tags as numbers: 0 is outside every span, 2s - 1 begins slot s, and 2s is inside it."""

from sluice.engine.numeric.jit import inline, no_alloc
from sluice.engine.numeric.tables import Array, Struct, record

OUTSIDE = 0
SPAN = record(start="<i4", end="<i4", slot="<i4")  # in tokens


@inline
def begin_tag(slot: int) -> int:
    return 2 * slot - 1


@inline
def inside_tag(slot: int) -> int:
    return 2 * slot


@inline
def tag_count(slots: int) -> int:
    return 2 * slots + 1


@inline
def slot_of(tag: int) -> int:
    return (tag + 1) >> 1


@inline
def is_inside(tag: int) -> bool:
    return tag != OUTSIDE and tag & 1 == 0


@inline
def retag(tag: int, slot: int) -> int:
    """The same part of a span, under another number for its slot."""
    return 2 * slot - (tag & 1)


@inline
def may_follow(previous: int, tag: int) -> bool:
    return not is_inside(tag) or slot_of(previous) == slot_of(tag)


@no_alloc
def spans_of(tags: Array, spans: Array) -> int:
    """Fill `spans`, and return how many there are."""
    size = 0
    for at, tag in enumerate(tags):
        if tag != OUTSIDE:
            if not is_inside(tag):
                spans[size]["start"], spans[size]["slot"] = at, slot_of(tag)
                size += 1
            spans[size - 1]["end"] = at + 1
    return size


@no_alloc
def has_span(tags: Array, span: Struct) -> bool:
    start, end, inside = span["start"], span["end"], inside_tag(span["slot"])
    for at in range(start + 1, end):
        if tags[at] != inside:
            return False
    ends_there = end == len(tags) or tags[end] != inside
    return bool(tags[start] == begin_tag(span["slot"]) and ends_there)


@no_alloc
def put_span(tags: Array, span: Struct) -> None:
    """Tag a span, in place of any that it overlaps."""
    left, right = span["start"], span["end"]
    while left > 0 and is_inside(tags[left]):
        left -= 1
    while right < len(tags) and is_inside(tags[right]):
        right += 1
    tags[left:right] = OUTSIDE
    tags[span["start"] : span["end"]] = inside_tag(span["slot"])
    tags[span["start"]] = begin_tag(span["slot"])
