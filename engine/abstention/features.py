"""How like an intent's examples an utterance is, word by word. Abstention rests on this."""

from typing import NamedTuple

import numpy as np

from sluice.engine.features.encoding import decode
from sluice.engine.features.utterance import wordings
from sluice.engine.numeric import namespaces as ns
from sluice.engine.numeric.hashing import mix, mix3
from sluice.engine.numeric.jit import inline, kernel, no_alloc
from sluice.engine.numeric.ops import dot
from sluice.engine.numeric.parameters import Count, Positive, Share, Weight
from sluice.engine.numeric.tables import Array, add, count
from sluice.engine.numeric.witten_bell import count_distinct, smoothed, tally
from sluice.engine.text.characters import DIGIT, SOFT
from sluice.engine.text.flags import CLOSER, FUNCTION_WORD, ISOLATING, JOINER, NEGATED, OPENER
from sluice.engine.text.tokenizer import any_flagged, wording_key

KEYS_PER_TOKEN = 8  # that `count_words` may add
_LONGEST_REPLY = 3  # tokens


class ScopeFeatures(NamedTuple):
    """What tells an intent's speech from other topics. The defaults are the fitted weights."""

    logit: Weight = 0.68  # the intent's, from its regression
    pairs: Weight = 4.18  # the share of neighbouring words that some example has as a pair
    keyword: Weight = 0.22  # how much the most telling word says for this intent
    known_values: Weight = 1.67
    fillers: Weight = 0.09  # their log probability for each token
    reply: Weight = 3.0  # it is a bare value, in a form in which the intent takes new ones


class AbstentionParameters(NamedTuple):
    weights: ScopeFeatures = ScopeFeatures()
    unknown_word: Positive = 1e-5  # the probability of a word that no example has
    most_known_values: Weight = 3.0  # more would let a list of names pass for any request
    usual_fillers: Weight = -4.0  # stands in for `fillers` where an intent has no slot labels
    negated_share: Share = 0.7  # of what speaks for an intent, which no example of it negates
    open_reply: Count = 8  # wordings of one form that show it to take any, where no span does


@no_alloc
def _reply_form(intent: int, tokens: Array, context: Array) -> int:
    """The key of a short reply's context and kinds of token. Only a number needs no context."""
    key, previous, has_number = mix(ns.REPLY_FORM, intent), -1, False
    for token in tokens:
        key = key if token["kind"] == previous else mix(key, token["kind"])
        previous, has_number = token["kind"], has_number or token["kind"] == DIGIT
    for at in range(0, len(context), 2):
        key = mix(key, context[at])
    return key if 0 < len(tokens) <= _LONGEST_REPLY and (has_number or len(context)) else 0


@kernel
def count_words(
    cells: Array, intent: int, encoded: bytes, in_span: bytes, open_reply: int, amount: int
) -> None:
    """Count the first hypothesis, some of whose tokens may be `in_span`, under an intent's key."""
    words, asides, _, context, _ = decode(encoded, 0)
    add(cells, mix(ns.WORDINGS, wordings(words, asides)[0]), amount)
    tokens, previous = words.tokens[: words.bounds[1]], ns.EDGE
    is_courteous = len(asides.tokens) > 0 or any_flagged(tokens, OPENER | CLOSER)
    add(cells, mix(ns.COURTEOUS, intent), amount * is_courteous)
    in_spans = 0
    for at, token in enumerate(tokens[: len(in_span)]):
        token["flags"] &= ~(NEGATED * in_span[at])  # `without onions` does not refuse the order
        in_spans += in_span[at]
    add(cells, mix(ns.NEGATIVE, intent), amount * any_flagged(tokens, NEGATED))
    form = _reply_form(intent, tokens, context)
    if form:
        is_open = in_spans == len(tokens) or (len(tokens) == 1 and tokens[0]["kind"] == DIGIT)
        wording = mix3(form, is_open, wording_key(tokens))
        weight = open_reply if is_open else 1
        add(cells, form, weight * count_distinct(cells, wording, amount))
    for token in tokens:
        tally(cells, mix(ns.INTENT_WORDS, intent), token["key"], amount)
        tally(cells, ns.ANY_INTENT_WORDS, token["key"], amount)
        add(cells, mix3(ns.WORD_PAIRS, previous, token["key"]), amount)
        add(cells, mix3(ns.NUMBER_SIZES, intent, token["shape"]), amount * (token["kind"] == DIGIT))
        add(cells, mix(ns.ISOLATING, (token["flags"] & ISOLATING) != 0), amount)
        previous = token["key"]
    add(cells, mix3(ns.WORD_PAIRS, previous, ns.EDGE), amount)
    add(cells, mix3(ns.WORDINGS, intent, wording_key(tokens)), amount)


@no_alloc
def scope_score(
    cells: Array,
    parameters: AbstentionParameters,
    intent: int,
    tokens: Array,
    context: Array,
    logit: float,
    known_values: float,
    fillers: float,
) -> tuple[float, ScopeFeatures]:
    """Infinite for an example's own words, and minus infinity if nothing speaks for any topic.

    That takes a known value, a bare reply, a known word of content, a number as long as one of
    the intent's, or known pairs of other words.
    """
    history, previous = mix(ns.INTENT_WORDS, intent), ns.EDGE
    words, known_words, content_words, pairs, inner_pairs, keyword = 0, 0, 0, 0, 0, 0.0
    telling = negated = 0.0
    for token in tokens:
        if token["kind"] == SOFT:
            continue
        word = token["key"]
        uses = count(cells, mix(history, word))
        if uses > 0:
            anywhere = smoothed(cells, ns.ANY_INTENT_WORDS, word, parameters.unknown_word)
            lift = np.log(smoothed(cells, history, word, anywhere) / anywhere)
            keyword = max(keyword, lift * np.log1p(uses))
            if lift > 0 and not token["flags"] & FUNCTION_WORD:
                telling += lift * np.log1p(uses)
                negated += lift * np.log1p(uses) * (token["flags"] & NEGATED != 0)
        is_known = count(cells, mix(ns.ANY_INTENT_WORDS, word)) > 0
        is_pair = pair_count(cells, previous, word) > 0
        known_words += is_known and token["kind"] != DIGIT
        content_words += is_known and not token["flags"] & (FUNCTION_WORD | JOINER)
        content_words += count(cells, mix3(ns.NUMBER_SIZES, intent, token["shape"])) > 0
        pairs, inner_pairs = (
            pairs + is_pair,
            inner_pairs + (is_pair and words > 0 and word != previous),
        )
        words, previous = words + 1, word
    can_end = pair_count(cells, previous, ns.EDGE) > 0
    pairs += can_end
    values = min(known_values, parameters.most_known_values)
    form = _reply_form(intent, tokens, context)
    is_reply = not known_words and form != 0 and count(cells, form) >= max(parameters.open_reply, 1)
    features = ScopeFeatures(logit, pairs / (words + 1), keyword, values, fillers, 1.0 * is_reply)
    if count(cells, mix3(ns.WORDINGS, intent, wording_key(tokens))) > 0:
        return np.inf, features
    if negated > parameters.negated_share * telling and not count(cells, mix(ns.NEGATIVE, intent)):
        return -np.inf, features  # To do what was just refused is worse than to ask again.
    has_topic = (
        content_words or known_values or is_reply or (inner_pairs and can_end and 2 * pairs > words)
    )
    return dot(parameters.weights, features) if has_topic else -np.inf, features


@inline
def is_example(cells: Array, wording: int) -> bool:
    """Whether an example with an intent has these words and this courtesy."""
    return count(cells, mix(ns.WORDINGS, wording)) > 0


@inline
def courteous_examples(cells: Array, intent: int) -> int:
    return count(cells, mix(ns.COURTEOUS, intent))


@inline
def word_uses(cells: Array, intent: int, word: int) -> tuple[int, int]:
    """In the examples of one intent, and in those of any."""
    return count(cells, mix3(ns.INTENT_WORDS, intent, word)), count(
        cells, mix(ns.ANY_INTENT_WORDS, word)
    )


@inline
def isolating_share(cells: Array) -> float:
    """Of the examples' words."""
    own = count(cells, mix(ns.ISOLATING, True))
    return own / max(own + count(cells, mix(ns.ISOLATING, False)), 1)


@inline
def pair_count(cells: Array, first: int, second: int) -> int:
    """How often the examples have two words side by side. Either may be EDGE."""
    return count(cells, mix3(ns.WORD_PAIRS, first, second))
