import pytest
from distributed import Client, LocalCluster

LOOPBACK = {
    "processes": True,
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "scheduler_port": 0,
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": None,
    "memory_limit": 0,
}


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
