"""Every parameter of a parse. A snapshot stores them all by name; the defaults are for new models.

One set serves every corpus and language. `python -m benchmarks.weights` fits the weights that join
the models' opinions, on held-out training rows.
"""

from typing import Literal, NamedTuple

from sluice.engine.abstention.features import AbstentionParameters
from sluice.engine.acts.classifier import FOR_INTENTS, ClassifierParameters
from sluice.engine.acts.delexicalize import ValueWeights
from sluice.engine.features.correction import CorrectionParameters
from sluice.engine.features.utterance import NbestParameters
from sluice.engine.numeric.parameters import Count, Positive, Share, Size, Weight
from sluice.engine.slots.model import SlotParameters
from sluice.engine.slots.rerank_features import ByCrf, RerankWeights
from sluice.engine.slots.reranker import RerankerParameters, Search

Ranking = Literal["full", "crf", "hdpsm"]
_BASELINES = {"crf": ["crf"], "hdpsm": ["content_hdpsm", "filler_hdpsm"]}
_BASELINE_SEARCH = Search(paths=5, beam=1e6, edits=0)  # the paper's N, and the CRF's paths alone


class ReadingParameters(NamedTuple):
    normalizes: Count = 1  # zero for a model that was trained on the tokeniser's own tokens
    correction: CorrectionParameters = CorrectionParameters()
    leading_share: Share = 0.6  # of a word's uses precede a value, if it cannot end a request
    courteous_share: Share = 0.3  # of its examples have courtesy, if that is an intent's point
    dictation_share: Share = 0.6  # of what follows a word is free text, if that word opens it
    loose: Share = 0.85  # multiplies the probability of a value that is not written as it is listed


class CutFeatures(NamedTuple):
    """What says that two pieces of an utterance are two requests. The defaults are fitted."""

    bias: Weight = -12.08
    weaker_logit: Weight = 0.86  # of the two pieces' intents
    stronger_logit: Weight = 0.63
    joined_logit: Weight = -0.91  # of the intent of both together
    probability: Weight = 1.1  # of the less sure piece's intent
    length: Weight = 3.67  # the log of the shorter piece's words
    fillers: Weight = 1.39  # the fewest words outside slots: a bare value is no request
    value_across: Weight = -2.24  # the probability of a slot that the cut would divide
    joining_word: Weight = 2.74  # and not only a pause
    new_sentence: Weight = 5.09  # a full stop or the like ends the first piece
    opens: Weight = 1.81  # some example starts as the second piece does
    refers_back: Weight = -3.22  # the second piece has a pronoun, as in `and save it`
    scope: Weight = -0.31  # the lower of the two scope scores
    has_slots: Weight = 0.92  # the pieces that have any
    seen_inside: Weight = -1.59  # the log of the examples that have the words at the cut


class SegmentParameters(NamedTuple):
    weights: CutFeatures = CutFeatures()
    boundaries: Count = 8  # that are tried; bounds the work on a long list


class JointParameters(NamedTuple):
    logit: Positive = 0.95  # fitted among the intents decoded it is 0.83; this calibrates better
    likelihood: Weight = 0.11  # of the fillers and values of an intent's best candidate
    known_values: Weight = 0.86  # in that candidate
    intents: Size = 3  # whose slots are decoded, as each costs as much as the first
    intent_margin: Positive = 4.0  # logits below the best, past which slots hardly ever decide
    hypotheses: Size = 3  # whose slots are decoded
    hypothesis_margin: Share = 0.2  # of the best one's share, below which it hardly ever wins
    known_value_odds: Positive = 3.0  # for a hypothesis, of each value that the best one lacks
    most_gained_values: Count = 2  # or a hypothesis full of names would always win


class CalibrationFeatures(NamedTuple):
    """What says whether a span is right. The defaults are the fitted weights.

    A span is less sure than its mass, as the truth may be none of the candidates.
    """

    bias: Weight = -0.19
    log_odds: Weight = 0.53  # of the mass of the candidates that have the value
    is_known: Weight = 1.05  # the value is in the gazetteer
    intent_doubt: Weight = -1.71  # one less the intent's probability
    crf_maturity: Weight = 1.37


class MarginalParameters(NamedTuple):
    weights: CalibrationFeatures = CalibrationFeatures()
    smoothing: Positive = 1e-3  # keeps the log odds finite
    negligible: Share = 1e-4  # a less likely candidate is not worth looking through
    doubtful: Share = 0.7  # multiplies a loose value's probability if it could well be another
    open_slot: Share = 0.7  # of whose values were new; a word like one of them is likely new too


class Parameters(NamedTuple):
    nbest: NbestParameters = NbestParameters()
    reading: ReadingParameters = ReadingParameters()
    intents: ClassifierParameters = FOR_INTENTS
    items: ClassifierParameters = ClassifierParameters()
    item_values: ValueWeights = ValueWeights()
    slots: SlotParameters = SlotParameters()
    reranker: RerankerParameters = RerankerParameters()
    joint: JointParameters = JointParameters()
    marginals: MarginalParameters = MarginalParameters()
    abstention: AbstentionParameters = AbstentionParameters()
    segments: SegmentParameters = SegmentParameters()

    def ranked_by(self, ranking: Ranking, candidates: int | None) -> "Parameters":
        """The baselines rank only the CRF's N best paths, by its score or by equation 3."""
        weights, search = self.reranker
        if ranking != "full":
            on = (float(name in _BASELINES[ranking]) for name in RerankWeights._fields)
            weights, search = RerankWeights(*(ByCrf(w, w, w) for w in on)), _BASELINE_SEARCH
        search = search._replace(paths=max(1, candidates or search.paths))
        return self._replace(reranker=RerankerParameters(weights, search))


DEFAULTS = Parameters()
