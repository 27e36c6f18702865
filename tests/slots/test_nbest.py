"""The N best paths against brute force, and against crfsuite on a model that it trained."""

import itertools
import random

import numpy as np
import pycrfsuite
import pytest

from sluice.engine.numeric.jit import kernel
from sluice.engine.slots.crf import crfsuite
from sluice.engine.slots.crf.nbest import IMPOSSIBLE, best_paths

compiled_best_paths = kernel(best_paths)
NO_BEAM = 1e6
LABELS, ATTRIBUTES = 4, 30


def decoded(emissions, transitions, wanted, beam=NO_BEAM):
    paths, scores = np.full((wanted, len(emissions)), -1, np.int32), np.empty(wanted)
    found = compiled_best_paths(emissions, transitions, beam, paths, scores)
    return [tuple(path) for path in paths[:found].tolist()], scores[:found].tolist()


def every_path(emissions, transitions):
    length, labels = emissions.shape
    return {
        path: sum(float(emissions[at, label]) for at, label in enumerate(path))
        + sum(float(transitions[move]) for move in itertools.pairwise(path))
        for path in itertools.product(range(labels), repeat=length)
    }


def lattices(length, labels, *, tied):
    draw = np.random.default_rng(0)
    for _ in range(10):
        scores = draw.normal(size=(length + labels, labels))
        scores = (scores.round() if tied else scores).astype(np.float32)
        yield scores[:length], scores[length:]


def assert_best(paths, scores, truth, expected):
    assert len(set(paths)) == len(paths)
    assert scores == pytest.approx(expected, abs=1e-4)
    assert [truth[path] for path in paths] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("tied", [False, True], ids=["distinct", "tied"])
@pytest.mark.parametrize(("length", "labels"), [(1, 1), (1, 4), (4, 1), (2, 3), (5, 3), (7, 2)])
def test_the_n_best_are_the_head_of_all_paths_sorted(length, labels, tied):
    for lattice in lattices(length, labels, tied=tied):
        truth = every_path(*lattice)
        ranked = sorted(truth.values(), reverse=True)
        for wanted in (1, 2, 12, len(truth), len(truth) + 5):
            assert_best(*decoded(*lattice, wanted), truth, ranked[:wanted])


@pytest.mark.parametrize("beam", [0.5, 1.5, 3.5])
@pytest.mark.parametrize("wanted", [5, 100])
def test_a_beam_drops_only_the_paths_that_far_below_the_best(beam, wanted):
    for lattice in lattices(4, 3, tied=True):
        truth = every_path(*lattice)
        ranked = sorted(truth.values(), reverse=True)
        near = [score for score in ranked if score > ranked[0] - beam]
        assert_best(*decoded(*lattice, wanted, beam), truth, near[:wanted])


def test_an_impossible_move_is_never_taken():
    for emissions, transitions in lattices(4, 3, tied=False):
        emissions[0, 2] = transitions[0, 2] = IMPOSSIBLE
        truth = every_path(emissions, transitions)
        legal = [
            score
            for path, score in truth.items()
            if path[0] != 2 and (0, 2) not in itertools.pairwise(path)
        ]
        assert_best(*decoded(emissions, transitions, 100), truth, sorted(legal, reverse=True))


def noisy_sequences(count, seed):
    draw = random.Random(seed)
    for _ in range(count):
        tokens = [draw.sample(range(ATTRIBUTES), 3) for _ in range(draw.randint(1, 6))]
        labels = [draw.choice([token[0], token[0], at]) % LABELS for at, token in enumerate(tokens)]
        yield [[b"%d" % name for name in token] for token in tokens], list(map(str, labels))


@pytest.fixture(scope="module", params=[False, True], ids=["default", "as in the paper"])
def trained(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("crf") / "model"
    links = crfsuite.train(
        noisy_sequences(200, seed=0),
        path,
        crfsuite.PAPER if request.param else crfsuite.settings(0),
    )
    tagger = pycrfsuite.Tagger()
    with tagger.open(str(path)):
        yield tagger, *links


def test_the_weights_read_are_those_that_crfsuite_reports(trained):
    tagger, state, moves = trained
    info = tagger.info()
    for links, reported in [(state, info.state_features), (moves, info.transitions)]:
        read = {(str(a), str(b)): weight for a, b, weight in zip(*links, strict=True)}
        assert len(read) >= LABELS**2
        assert read == pytest.approx(reported, abs=1e-6)


def test_paths_and_their_odds_are_crfsuites_own(trained):
    tagger, state, moves = trained
    weights, transitions = np.zeros((ATTRIBUTES, LABELS)), np.zeros((LABELS, LABELS), np.float32)
    weights[state.sources, state.targets] = state.weights
    transitions[moves.sources, moves.targets] = moves.weights
    for tokens, _ in noisy_sequences(50, seed=1):
        emissions = np.float32([weights[list(map(int, token))].sum(axis=0) for token in tokens])
        paths, scores = decoded(emissions, transitions, 5)
        spelt = [list(map(str, path)) for path in paths]
        assert spelt[0] == tagger.tag(tokens)
        log_p = np.log([tagger.probability(path) for path in spelt])
        assert np.subtract(scores, scores[0]) == pytest.approx(log_p - log_p[0], abs=1e-4)
