"""The one reranker: candidate taggings of a sentence under an intent, each with its score."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.gazetteer import GazetteerTables
from sluice.engine.features.utterance import Sentence
from sluice.engine.numeric.jit import inline, no_alloc, routine
from sluice.engine.numeric.ops import argmax, highest, top
from sluice.engine.numeric.parameters import Count, Positive, Size, Weight
from sluice.engine.numeric.tables import Array
from sluice.engine.slots.bio import OUTSIDE, SPAN, put_span, retag, slot_of
from sluice.engine.slots.candidates import propose_free_text, propose_guesses, propose_matches
from sluice.engine.slots.crf.lattice import CrfTables, Lattice, build_lattice, crf_loss, group_of
from sluice.engine.slots.crf.nbest import best_paths
from sluice.engine.slots.inventory import UNLABELLED, slots_of_intent
from sluice.engine.slots.model import SlotTables
from sluice.engine.slots.recall import recall, text_key
from sluice.engine.slots.rerank_features import COLUMN, RerankWeights, Scorer, Workspace, score

MOST_PROPOSALS = 256  # bounds the work on a long text that is full of known values
_DROPPED = -1


class Search(NamedTuple):
    """Which candidates are scored."""

    paths: Size = 16  # of the CRF's best; more add time, and hardly any accuracy
    beam: Positive = 16.0  # paths that the CRF scores this far below its best are left out
    edits: Count = 16  # candidates kept beside the CRF's; with none, the CRF alone proposes
    edit_beam: Weight = 32.0  # wider, since the CRF cannot know a value that came after it
    bases: Size = 3  # without a CRF, each proposed span is tried in this many of the best so far
    few_proposals: Count = 16  # with more than this, it is tried in the best alone
    longest_guess: Count = 4  # tokens; a longer run of unknown words is more likely another topic
    free_spans: Count = 6  # that are proposed for slots of free text
    recall_margin: Weight = 2.0  # by which a labelled text's own spans beat every other candidate


class RerankerParameters(NamedTuple):
    weights: RerankWeights = RerankWeights()
    search: Search = Search()


class Candidates(NamedTuple):
    """A row for each. A sentence uses the first columns of `tags`."""

    tags: Array
    features: Array
    scores: Array


@inline
def most_candidates(search: Search) -> int:
    return search.paths + search.edits + 2


@routine
def _weights_for(weights: RerankWeights, has_crf: bool, maturity: float) -> Array:
    """The more texts the CRF has seen, the less the generative models add to it."""
    blended = np.empty(len(COLUMN))
    for column, (none, immature, mature) in enumerate(weights):
        blended[column] = immature + maturity * (mature - immature) if has_crf else none
    return blended


@routine
def _decode_paths(lattice: Lattice, search: Search, out: Candidates) -> int:
    """The CRF's best paths, in the model's tags, each with its score less that of the best."""
    length, size, scores = len(lattice.emissions), 1, np.zeros(search.paths)
    if length:
        size = best_paths(lattice.emissions, lattice.transitions, search.beam, out.tags, scores)
    for row in range(size):
        for at in range(length):
            out.tags[row, at] = retag(out.tags[row, at], lattice.slots[slot_of(out.tags[row, at])])
        out.features[row, COLUMN.crf] = scores[row] - scores[0]
    return size


@no_alloc
def _copy(candidates: Candidates, source: int, target: int) -> None:
    for at in range(candidates.tags.shape[1]):
        candidates.tags[target, at] = candidates.tags[source, at]
    for column in range(len(COLUMN)):
        candidates.features[target, column] = candidates.features[source, column]
    candidates.scores[target] = candidates.scores[source]


@no_alloc
def _first_equal(tags: Array, length: int, last: int) -> int:
    for other in range(last):
        at = 0
        while at < length and tags[other, at] == tags[last, at]:
            at += 1
        if at == length:
            return other
    return last


@inline
def _admit(scorer: Scorer, out: Candidates, row: int, beam: float) -> int:
    """Score the tags in the first free row. Returns the first row that has them, or _DROPPED."""
    tags = out.tags[row, : len(scorer.sentence.tokens)]
    first = _first_equal(out.tags, len(tags), row)
    if first != row:
        return first
    out.features[row, COLUMN.crf] = crf_loss(scorer.lattice, tags, out.tags[0])
    if out.features[row, COLUMN.crf] < -beam:
        return _DROPPED
    out.scores[row] = score(scorer, tags, out.features[row])
    return row


@no_alloc
def _add_edits(
    scorer: Scorer, search: Search, proposals: Array, bases: Array, out: Candidates, paths: int
) -> int:
    """Put each proposed span into the best candidates so far. `bases` is scratch for those."""
    size = paths
    for span in proposals:
        for base in bases[: top(out.scores[:size], -np.inf, bases)]:
            _copy(out, base, size)
            put_span(out.tags[size, : len(scorer.sentence.tokens)], span)
            if _admit(scorer, out, size, search.edit_beam) != size:
                continue
            if size < paths + search.edits:
                size += 1
                continue
            worst = size  # There is no room, so this one takes the place of a worse edit.
            for other in range(paths, size):
                worst = other if out.scores[other] < out.scores[worst] else worst
            _copy(out, size, worst)
    return size


@no_alloc
def _add_fallbacks(scorer: Scorer, margin: float, spans: Array, out: Candidates, size: int) -> int:
    """No spans at all, as the way out of a barred one, and the spans as an example gave them."""
    model, tokens, scores = scorer.model, scorer.sentence.tokens, out.scores
    if out.features[argmax(scores[:size]), COLUMN.barred]:
        out.tags[size] = OUTSIDE
        size += _admit(scorer, out, size, np.inf) == size
    text = text_key(scorer.intent, tokens, scorer.sentence.context)
    recalled = recall(model.words.cells, text, len(model.inventory.slots), spans[: len(tokens)])
    if recalled >= 0:
        out.tags[size] = OUTSIDE
        for span in spans[:recalled]:
            put_span(out.tags[size, : len(tokens)], span)
        row = _admit(scorer, out, size, np.inf)
        size += row == size
        if not out.features[row, COLUMN.barred]:
            rival = max(highest(scores[:row]), highest(scores[row + 1 : size]))
            scores[row] = max(scores[row], rival + margin)
    return size


@routine
def rerank(
    model: SlotTables,
    gazetteer: GazetteerTables,
    crf: CrfTables,
    parameters: RerankerParameters,
    sentence: Sentence,
    work: Workspace,
    intent: int,
    out: Candidates,
) -> int:
    """Fill `out`, which has room for `most_candidates`. Returns how many there are."""
    inventory, tokens, search = model.inventory, sentence.tokens, parameters.search
    group = group_of(crf, intent) or group_of(crf, UNLABELLED)
    slots = slots_of_intent(inventory.by_intent, intent)
    lattice = build_lattice(crf, group, intent, inventory.slots, slots, work.attributes)
    weights = _weights_for(parameters.weights, group != 0, crf.maturity)
    scorer = Scorer(model, gazetteer, sentence, work, lattice, intent, weights)
    size = _decode_paths(lattice, search, out)
    for row in range(size):
        out.scores[row] = score(scorer, out.tags[row, : len(tokens)], out.features[row])
    if not search.edits:
        return size
    spans = np.empty(max(MOST_PROPOSALS, len(tokens)), SPAN)
    proposed = propose_matches(inventory, sentence.matches, slots, spans[:MOST_PROPOSALS])
    room = spans[proposed:MOST_PROPOSALS]
    proposed += propose_guesses(inventory, tokens, slots, lattice, search.longest_guess, room)
    room = spans[proposed : min(proposed + search.free_spans, MOST_PROPOSALS)]
    proposed += propose_free_text(model.words, inventory.slots, intent, tokens, slots, room)
    bases = np.empty(1 if group or proposed > search.few_proposals else search.bases, np.int64)
    size = _add_edits(scorer, search, spans[:proposed], bases, out, size)
    return _add_fallbacks(scorer, search.recall_margin, spans, out, size)
