"""Reading topics with no command around it."""

import time

from sluice.connectors.kafka.address import KafkaOptions
from sluice.connectors.kafka.topics import Topics
from sluice.engine.streaming.loop import Loop
from tests.support import ListSink


class Learning:
    """A learner in this process, which reads only while the test waits on it."""

    def __init__(self, engine, *urls, **options):
        self.engine, self._urls, self._options = engine, urls, KafkaOptions(**options)

    def until(self, condition, meanwhile=lambda: None, once=lambda status: True):
        """`meanwhile` is called between two polls, `once` the status allows."""
        topics = Topics(self._urls, "-", None, self._options)
        sources = [topics.source(url, self.engine, self.engine) for url in self._urls]
        loop, steps = Loop(self.engine, sources, ListSink()), [meanwhile]
        poll, deadline = sources[0].poll, time.monotonic() + 60

        def watched_poll(timeout):
            assert time.monotonic() < deadline, self.engine.status()
            if steps and self.engine.positions() and once(self.engine.status()):
                steps.pop()()
            if not steps and condition(self.engine.status()):
                loop.stop()
            return poll(timeout)

        sources[0].poll = watched_poll
        loop.run()
        return self.engine.status()

    def until_it_holds(self, count, *steps, **options):
        status = self.until(lambda status: status.examples >= count, *steps, **options)
        assert status.examples == count
        return status
