"""The root of Sluice's errors, and the errors for stored data."""


class SluiceError(Exception):
    """A fault that the user can act on. Its text names the place and the remedy."""


class StateError(SluiceError):
    """A state folder, snapshot or registry is missing, busy, damaged or too new."""


class FormatError(StateError):
    """The file is whole, as far as can be told, but a later Sluice wrote it."""


def check_format(name: str, kind: str, found: object, current: int) -> int:
    if not isinstance(found, int) or found < 1:
        raise StateError(f"{name}: is damaged (it has no format version); restore it from a backup")
    if found > current:
        raise FormatError(
            f"{name}: is a {kind} of format version {found}, and this Sluice reads "
            f"up to version {current}; upgrade Sluice"
        )
    return found
