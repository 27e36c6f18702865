"""When to rebuild and when to checkpoint. These rules read no clock: they are told the times."""

import math
from typing import NamedTuple

_TRICKLE = 12  # times the longest rest, for changes that already act without a rebuild


def rest_after(cost: float, multiple: float, least: float, most: float = math.inf) -> float:
    """Resting for a multiple of a job's cost holds it to a fixed share of the time."""
    return max(least, min(multiple * cost, most))


class Pending(NamedTuple):
    """What has happened since the last rebuild."""

    changes: int
    fitted: int  # changes that the last rebuild covered
    waited: float  # seconds since the first of them, or since the last attempt if that is later
    last_took: float
    urgent: bool = False  # a retraction, a replacement or drift
    failures: int = 0


class Schedule(NamedTuple):
    tick: float = 0.5  # seconds between looks
    least_wait: float = 2.0  # lets a burst of changes share one rebuild
    growth: float = 0.5  # Rebuilding at each such growth costs three times the last rebuild in all.
    urgent_rest: float = 2.0  # in multiples of the last rebuild's time, as is the next
    trickle_rest: float = 20.0  # so a slow stream costs a twentieth of a core at most
    longest_backoff: float = 300.0
    replay_seconds: float = 2.0  # the learning that a recovery may have to repeat
    checkpoint_seconds: float = 60.0
    checkpoint_rest: float = 10.0  # in multiples of the last checkpoint's time
    # No rest is longer, as a job that was paused seems to have taken hours.
    longest_rest: float = 300.0

    def rebuild_is_due(self, pending: Pending) -> bool:
        if not pending.changes:
            return False
        if pending.failures:
            backoff = self.least_wait * 2 ** min(pending.failures - 1, 20)
            return pending.waited >= min(backoff, self.longest_backoff)
        rest, most = self.trickle_rest, _TRICKLE * self.longest_rest
        if pending.changes >= self.growth * pending.fitted:
            rest = 0.0
        elif pending.urgent:
            rest, most = self.urgent_rest, self.longest_rest
        return pending.waited >= rest_after(pending.last_took, rest, self.least_wait, most)

    def checkpoint_is_due(self, replay: float, waited: float, last_took: float) -> bool:
        """`replay` is the time spent learning since the last one, which was `waited` ago."""
        wanted = replay >= self.replay_seconds or waited >= self.checkpoint_seconds
        return wanted and waited >= rest_after(
            last_took, self.checkpoint_rest, 0.0, self.longest_rest
        )
