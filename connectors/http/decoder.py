"""Large bodies are decoded and checked in a process of their own.

A thread would not do: the decoders hold the interpreter's lock until they have finished, and
with it the event loop. Unpickling lets go of that lock at each read from the pipe.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, cast

import msgspec

from sluice.connectors.http.contents import Body, Contents, contents_of
from sluice.connectors.http.replies import HttpError
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Message, Request
from sluice.state.errors import SluiceError

LARGE_BODY_BYTES = 128 * 1024  # The densest JSON of this size takes some 5 ms to decode.


class Decoder:
    """Its process starts with the first large body, and ends when its pipe closes."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def contents(self, body: Body, *, as_request: bool) -> Contents:
        """As `contents_of`, for any thread but the event loop's."""
        if len(body.content) <= LARGE_BODY_BYTES:
            return contents_of(body, as_request)
        with self._lock:
            try:
                answer = self._ask(body, as_request)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                self.close()
                fault = "the process that decodes large bodies ended, perhaps for lack of memory"
                raise SluiceError(f"{fault}; try again, or send less at a time") from None
        if isinstance(answer, HttpError):
            raise answer
        return answer

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()

    def _ask(self, body: Body, as_request: bool) -> Contents | HttpError:
        if (process := self._process) is None or process.poll() is not None:
            self.close()
            # In a session of its own, it outlasts a Ctrl-C while the requests in hand finish.
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,
            )
        _send((body, as_request), cast(IO[bytes], process.stdin))
        return cast(Contents | HttpError, pickle.load(cast(IO[bytes], process.stdout)))


def _send(value: object, pipe: IO[bytes]) -> None:
    pickler = pickle.Pickler(pipe, pickle.HIGHEST_PROTOCOL)
    pickler.fast = True  # The reader would keep a note of each object, and free them all at once.
    pickler.dump(value)
    pipe.flush()


def _answer(body: Body, as_request: bool) -> Contents | HttpError:
    try:
        contents = contents_of(body, as_request)
    except HttpError as error:
        return error
    return contents._replace(messages=list(map(_with_encoded_meta, contents.messages)))


def _with_encoded_meta(message: Message | MessageError) -> Message | MessageError:
    """`meta` is only ever echoed, and may hold millions of objects."""
    if not isinstance(message, Request) or message.meta is None:
        return message
    return msgspec.structs.replace(message, meta=msgspec.Raw(msgspec.json.encode(message.meta)))


if __name__ == "__main__":
    gc.disable()  # Collecting while millions of objects are made would take most of the time.
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            _send(_answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            gc.collect()
