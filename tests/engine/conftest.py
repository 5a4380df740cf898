import pytest
from fleets import BELLS, TIDES


@pytest.fixture(params=[TIDES, BELLS], ids=["trend", "density"], scope="session")
def world(request):
    """Runs a test once for each method, on streams that suit it."""
    return request.param
