"""How far behind a file's reader is."""

from contextlib import closing

import pytest

from sluice.connectors.cli.endpoints import Reading, open_source
from tests.support import append

LINES = 50_000


@pytest.mark.parametrize(("follow", "at_end"), [(False, None), (True, 0)])
def test_the_lag_counts_down_the_unread_lines(tmp_path, follow, at_end):
    path = append(tmp_path / "log.jsonl", *[{"text": "play some jazz"}] * LINES)
    lags, unread = [], LINES
    source = open_source(str(path), Reading(follow=follow), None, lambda _, lag: lags.append(lag))
    with closing(source):
        source.open({})
        while unread:
            batch = source.poll(0)
            source.commit(batch.positions)
            unread -= len(batch.records)
            assert (lags[-1] or 0) == pytest.approx(unread, rel=0.02)
    assert (lags[0] > LINES / 2, lags[-1]) == (True, at_end)
