"""When DAICLR takes its steps: on a new example, on old ones, and after one is taken back."""

from sluice.engine.acts.update import Instance, Updater
from sluice.engine.features.encoding import affirmed, join
from sluice.engine.slots.annotation import Annotation
from sluice.engine.training.replay_buffer import ReplayBuffer

# Old examples are replayed after each new one, so that the order of the stream fades.
REPLAYS = 12
REPLAY_STEPS = 4  # replay stops early after this many of River's steps: noisy labels never settle
ONE_SIDED_EFFORT = 4  # times as much of both, while the stream gives one intent after itself
MOST_REHEARSALS = 8  # of a rare label, in turn with old examples, which keep it from spreading
# A written example is repeated until no error is above this, so that a correction holds.
TOLERABLE_ERROR, MOST_REPEATS = 0.4, 40
# One that the model got wrong is rehearsed in turn with the examples most like it, so that the
# weight goes to the words that tell them apart. They step only for this many times the usual error.
SURPRISE, NEIGHBOURS, NEIGHBOUR_SLACK, MOST_CONTRASTS = 0.6, 6, 5.0, 4
NEIGHBOURS_RELEARNT = 16  # after a retraction, as they may have relied on what it taught
MOST_WORK = 25_000  # features stepped for one example, after which it is not repeated
_SEED_STRIDE = 1 << 24  # keeps each rehearsal's seed clear of other examples' ranks


class Rehearsal:
    def __init__(self, updater: Updater, buffer: ReplayBuffer) -> None:
        self._updater, self._buffer = updater, buffer

    def learn(self, instance: Instance, note: Annotation, seed: int, has_rare_label: bool) -> None:
        """The instance is not yet in the buffer, and has the labels that win the vote."""
        update, replay, sample = self._updater.update, self._updater.replay, self._buffer.sample
        is_written, limit = instance.utterance == note.text, self._updater.work + MOST_WORK
        if not is_written:
            update(_transcript(instance, note))
        # A negation must not take over the sentence without it, so that keeps the answer it has.
        twin = affirmed(note.text) if is_written else None
        twins = [self._updater.as_decided(instance._replace(utterance=twin))] if twin else []
        errors = update(instance, is_new=True)
        effort = ONE_SIDED_EFFORT if self._buffer.ends_in_run_of(instance.intent) else 1
        replay(sample(seed, effort * REPLAYS), effort * REPLAY_STEPS)
        if is_written:
            self._learn_joined(instance, seed + 1)
        if has_rare_label:
            for turn in range(1, MOST_REHEARSALS + 1):
                replay(sample(seed + turn * _SEED_STRIDE, REPLAYS))
                if is_written:
                    self._learn_joined(instance, seed + 1 + turn * _SEED_STRIDE)
                if self._updater.work > limit or not update(instance):
                    break
        # A correction must hold, but a recogniser's noise must not be memorised.
        if not is_written:
            return
        is_surprise = max(errors, default=0.0) > SURPRISE
        neighbours = self._buffer.nearest(note.words, NEIGHBOURS) + twins if is_surprise else []
        for contrasts_left in reversed(range(MOST_CONTRASTS + 1)):
            for _ in range(MOST_REPEATS):
                if max(errors, default=0.0) < TOLERABLE_ERROR or self._updater.work > limit:
                    break
                errors = update(instance)
            if (
                not contrasts_left
                or self._updater.work > limit
                or not replay(neighbours, slack=NEIGHBOUR_SLACK)
            ):
                break
            errors = update(instance, slack=NEIGHBOUR_SLACK)

    def unlearn(self, instance: Instance, note: Annotation) -> bool:
        """Take back the example's own steps. Tells if it had taken any."""
        had_stepped = self._updater.unlearn(instance)
        return self._updater.unlearn(_transcript(instance, note)) or had_stepped

    def repair(self, note: Annotation, seed: int) -> None:
        """Relearn the examples around one that has left the buffer."""
        neighbours = self._buffer.nearest(note.words, NEIGHBOURS_RELEARNT)
        self._updater.replay(self._buffer.sample(seed, REPLAYS), REPLAY_STEPS)
        for _ in range(MOST_CONTRASTS):
            if not self._updater.replay(neighbours[::-1], slack=NEIGHBOUR_SLACK):
                break

    def _learn_joined(self, instance: Instance, seed: int) -> None:
        """Items are not exclusive, but items never seen together would learn that they are."""
        if instance.items:
            for other in self._buffer.sample(seed, 1):
                if other.items and (both := join(instance.utterance, other.utterance)):
                    self._updater.update(Instance(both, None, instance.items + other.items))


def _transcript(instance: Instance, note: Annotation) -> Instance:
    return instance._replace(utterance=note.text, key=-instance.key)
