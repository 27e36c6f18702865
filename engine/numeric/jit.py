"""How Sluice's numeric code is compiled, and where the machine code is kept."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.experimental import structref
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_ENGINE = Path(__file__).parents[1]
# The layers that may hold kernels. Each imports only those before it, so their files hold every
# function and constant that is compiled in.
LAYERS = "numeric text schema features acts slots abstention pipeline training"


@cache
def cache_folder() -> Path | None:
    """A writable folder for exactly this machine code, or None in a read-only container.

    numba's own cache tells processors and Pythons apart. It misses a change to another file than
    the kernel's, to numpy, or to a setting such as NUMBA_BOUNDSCHECK.
    """
    names = os.environ.keys() - {"NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS"}  # which change no code
    settings = {name: os.environ[name] for name in sorted(names) if name.startswith("NUMBA_")}
    digest = hashlib.sha256(ascii((numba.__version__, np.__version__, _ENGINE, settings)).encode())
    for layer in LAYERS.split():
        for path in sorted((_ENGINE / layer).rglob("*.py")):
            digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("sluice")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def is_cached() -> bool:
    """False if the first parse will have to compile."""
    folder = cache_folder()
    return folder is not None and any(folder.glob("*/kernel.understand-*.nbc"))


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL."""
    folder = cache_folder()
    config: Any = numba.config
    users_folder = config.CACHE_DIR
    config.CACHE_DIR = str(folder or users_folder)
    try:
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return cast(F, numba.njit(cache=folder is not None, **options)(function))
    finally:
        config.CACHE_DIR = users_folder


def routine(function: F) -> F:
    """Compile a function into the kernels that call it. From Python it runs as plain Python."""
    return register_jitable(error_model="numpy", _nrt=True)(function)


def no_alloc(function: F) -> F:
    """A `routine` that allocates nothing, and so is spared numba's atomic reference counts.

    It must not return an array, or take one from a `routine`. A test counts the allocations.
    """
    return register_jitable(error_model="numpy", _nrt=False)(function)


def inline(function: F) -> F:
    """A `no_alloc` function so small that a call would cost more than its body."""
    return register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function)


@inline
def int64(constant: int) -> int:
    """For an argument, or numba would compile the callee once more for this very constant."""
    return np.int64(constant)  # type: ignore[return-value]


@inline
def boolean(constant: bool) -> bool:
    """See `int64`."""
    return np.bool_(constant)  # type: ignore[return-value]


@structref.register
class _BoxType(numba.types.StructRef):
    pass


class Box(structref.StructRefProxy):
    """`Box(contents)`, made in a kernel, passes to the next kernel as one pointer.

    Converting a model's arrays and parameters on each call would take a fifth of a parse.
    """

    contents: Any


structref.define_proxy(Box, _BoxType, ["contents"])  # type: ignore[no-untyped-call]
