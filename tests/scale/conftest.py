import pytest
from distributed import Client, LocalCluster

from benchmarks.scale import LOOPBACK


@pytest.fixture(scope="package")
def cluster():
    with LocalCluster(n_workers=1, **LOOPBACK) as started:
        yield started


@pytest.fixture
def workers():
    return 2


@pytest.fixture
def client(cluster, workers):
    """It is not the default one, which nothing may rely on."""
    with Client(cluster, set_as_default=False) as connected:
        cluster.scale(workers)
        cluster.sync(cluster._correct_state)
        connected.wait_for_workers(workers, 60)
        assert len(connected.nthreads()) == workers
        yield connected
