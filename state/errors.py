"""The root of Sluice's errors, and the error for stored data."""


class SluiceError(Exception):
    """A fault that the user can act on. Its text names the place and the remedy."""


class StateError(SluiceError):
    """A state folder, snapshot or registry is missing, busy, damaged or too new."""
