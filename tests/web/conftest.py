import pytest
from served import MENDED, WATCH, Receiver, Service, hosts


@pytest.fixture(scope="session")
def broken():
    """A service whose fleet is at its worst. Tests only ask it."""
    with Service(*WATCH, "--serve", 0) as service:
        service.post(hosts(0, MENDED))
        yield service


@pytest.fixture
def receiver():
    receiver = Receiver()
    yield receiver
    receiver.server.shutdown()
    receiver.server.server_close()
