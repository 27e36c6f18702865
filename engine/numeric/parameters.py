"""Parameters by name, as a snapshot stores them, so that no change of a default can reach it.

Each model declares a NamedTuple of its own, whose defaults are for new models alone. A parameter
that a stored model does not name is zero. That turns a feature off, and is refused where zero
would make no sense. The bounds keep compiled code within its arrays.
"""

from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec

from sluice.state.errors import FormatError

Weight = Annotated[float, msgspec.Meta(ge=-1e4, le=1e4)]
Positive = Annotated[float, msgspec.Meta(ge=1e-9, le=1e4)]
Share = Annotated[float, msgspec.Meta(ge=0, le=0.999)]
Count = Annotated[int, msgspec.Meta(ge=0, le=100)]
Size = Annotated[int, msgspec.Meta(ge=1, le=100)]

T = TypeVar("T")


def dump_parameters(parameters: Any) -> Any:
    if not hasattr(parameters, "_fields"):
        return parameters
    return {name: dump_parameters(value) for name, value in parameters._asdict().items()}


def load_parameters(kind: type[T], stored: Any) -> T:
    if not hasattr(kind, "_fields"):
        return msgspec.convert(0 if stored is None else stored, kind)
    named, kinds = dict(stored or {}), get_type_hints(kind, include_extras=True)
    # Ignoring a feature that the model was fitted with would give wrong answers silently.
    for name in named.keys() - kinds.keys():
        raise FormatError(f"the model uses {name!r}, which this Sluice lacks; upgrade Sluice")
    return kind(*[load_parameters(kinds[name], named.get(name)) for name in kinds])
