"""Real servers on loopback: in this process where that is enough, and otherwise the command."""

import os
import re
import subprocess
from contextlib import ExitStack
from datetime import timedelta

import httpx
import pytest

from sluice.connectors.http.auth import Tokens
from sluice.connectors.http.server import address_of, reserve, serving
from tests.support import labelled


@pytest.fixture
def engine(open_engine):
    engine = open_engine(keep_requests=timedelta(hours=1))
    engine.learn_many(labelled(60))
    return engine


@pytest.fixture
def serve(open_engine):
    """Serves a learner or a replica, and gives a client of it. It stops before the engines do."""
    with ExitStack() as opened:

        def serve(processor, *tokens):
            listener = opened.enter_context(reserve("127.0.0.1", 0))
            opened.enter_context(serving(processor, Tokens(*tokens), listener, lambda: None))
            return opened.enter_context(_client(address_of(listener)))

        yield serve


@pytest.fixture
def client(serve, engine):
    return serve(engine)


@pytest.fixture
def start_server(start_sluice):
    """Starts `sluice serve`, and gives its process and a client."""
    with ExitStack() as opened:

        def start(*arguments, **env):
            options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | env}
            process = start_sluice("serve", "--port", 0, *arguments, **options)
            said = ""
            while not (address := re.search(r"http://\S+", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            return process, opened.enter_context(_client(address[0]))

        yield start


def _client(address):
    return httpx.Client(base_url=address, trust_env=False, verify=False, timeout=120)
