"""The trainer's process: `python -m sluice.engine.runtime.worker PARENT SCRATCH NICENESS`.

It reads one job from standard input and writes the result to standard output.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def main(parent: int, scratch: Path, niceness: int) -> None:
    os.nice(niceness)
    _die_with(parent)
    result = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must stay out of the result.

    import msgspec

    from sluice.engine.runtime.trainer import Job
    from sluice.state.container import pack

    job = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Job)
    with result:
        result.writelines(pack("rebuild", {}, job.run(scratch)))
    os._exit(0)  # Tearing down the interpreter would only delay the swap.


def _die_with(parent: int) -> None:
    """End when the parent does, even after `kill -9`."""
    if sys.platform == "linux":
        # The kernel's way works even while crfsuite holds the interpreter's lock.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
