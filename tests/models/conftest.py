import pytest


@pytest.fixture(params=["before a rebuild", "after a rebuild"])
def settle(request):
    """Whatever a test shows must hold both with and without a CRF."""
    return lambda pupil: pupil.rebuild() if request.param == "after a rebuild" else pupil
