"""Optional dependencies."""

from importlib.util import find_spec

from sluice.state.errors import SluiceError


def require(module: str, extra: str, place: object) -> None:
    if find_spec(module) is None:
        raise SluiceError(
            f"{place}: needs Sluice's {extra} extra; run: pip install 'sluice-slu[{extra}]'"
        )
